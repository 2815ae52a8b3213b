//! Which functions live with their only caller, and which a shard may copy in order to inline them.
//!
//! These are guesses at what LLVM's inliner will do. A wrong one costs size or time, no more.

use ltod_jobs::{Manner, Stage, Traits};
use rustc_hash::FxHashMap;

use crate::{
    Settings,
    graph::{Edge, Graph, Id, KEPT, Residence, Users},
    groups::Groups,
};

/// What any symbol costs, in instructions: its prologue, labels and tables.
const SYMBOL_OVERHEAD: u64 = 4;

// LLVM's thresholds, in its units of cost.
const THRESHOLD: u32 = 225;
const HINTED_THRESHOLD: u32 = 325;
const HOT_THRESHOLD: u32 = 3000;
const SMALL_THRESHOLD: u32 = 50;
const SMALLEST_THRESHOLD: u32 = 5;

// The inliner counts only what is left once it has simplified the callee for one call, which a
// summary cannot know. So a shard imports up to this percentage of the threshold: more for inline
// functions and where the call has a constant argument, and with some slack for the lowest thresholds.
const MARGIN: u32 = 130;
const HINTED_MARGIN: u32 = 220;
const CONSTANT_MARGIN: u32 = 400;
const SLACK: u32 = 30;
/// Guesses multiply along a chain of imports, so each margin ends at some depth, and then all do.
const PLAIN_MARGIN_DEPTH: u32 = 0;
const WIDER_MARGINS_DEPTH: u32 = 2;
const GREATEST_DEPTH: u32 = 6;

pub struct Inlining {
    /// The functions that only this one calls. They stay internal beside it, so that LLVM treats
    /// them as in the merged module.
    branches: FxHashMap<Id, Vec<Edge>>,
    is_branch: Vec<bool>,
    /// For a root that can be imported: what inlining it costs, with its branches.
    costs: Vec<Option<u32>>,
    /// Every call may be inlined, so that it need not be compiled at all.
    is_optional: Vec<bool>,
}

pub fn weight(graph: &Graph, id: Id) -> u64 {
    u64::from(graph[id].global.weight) + SYMBOL_OVERHEAD
}

impl Inlining {
    pub fn new(graph: &Graph, groups: &Groups, settings: &Settings) -> Self {
        let mut inlining = Self {
            branches: FxHashMap::default(),
            is_branch: vec![false; graph.len()],
            costs: vec![None; graph.len()],
            is_optional: vec![false; graph.len()],
        };
        if settings.stage == Stage::Head {
            inlining.grow_trees(graph, groups, settings.limit());
            inlining.prune_imported_trees(graph);
            inlining.find_optional(graph, groups);
        }
        inlining
    }

    pub fn is_branch(&self, id: Id) -> bool {
        self.is_branch[id as usize]
    }

    pub fn is_optional(&self, id: Id) -> bool {
        self.is_optional[id as usize]
    }

    pub fn can_be_imported(&self, id: Id) -> bool {
        self.costs[id as usize].is_some() && !self.is_branch(id)
    }

    /// A symbol, and all that live with it.
    pub fn tree(&self, root: Id) -> Vec<Id> {
        let (mut tree, mut next) = (vec![root], 0);
        while let Some(member) = tree.get(next) {
            let branches = self.branches.get(member).into_iter().flatten();
            tree.extend(branches.map(|edge| edge.to));
            next += 1;
        }
        tree
    }

    /// Whether a shard imports the callee. The caller is `depth` imports away from its own code.
    pub fn imports(&self, graph: &Graph, caller: Id, edge: &Edge, depth: u32) -> bool {
        self.is_cheap(graph, caller, edge, depth) && !self.is_branch(edge.to)
    }

    fn is_cheap(&self, graph: &Graph, caller: Id, edge: &Edge, depth: u32) -> bool {
        let cost = self.costs[edge.to as usize].filter(|_| edge.calls > 0);
        cost.is_some_and(|cost| Some(cost) <= allowance(graph, caller, edge, depth))
    }

    fn grow_trees(&mut self, graph: &Graph, groups: &Groups, limit: u64) {
        let mut weights = vec![0; graph.len()];
        for &id in graph
            .bottom_up
            .iter()
            .filter(|id| graph[**id].is_function())
        {
            let is_branch = |edge: &Edge| {
                let is_alone = graph[id].is_owned() && graph[edge.to].users == Users::One(id);
                is_alone && edge.to != id && is_only_called(graph, groups, edge.to)
            };
            let mut branches: Vec<_> = graph.uses(id).filter(is_branch).collect();
            // A tree that is too heavy sheds its largest branches.
            branches.sort_by_key(|edge| weights[edge.to as usize]);
            let mut total = weight(graph, id);
            // A giant is a shard of its own anyway, which a few more functions hardly slow.
            let limit = limit.max(total + total / 4);
            branches.retain(|edge| {
                let fits = total + weights[edge.to as usize] <= limit;
                total += if fits { weights[edge.to as usize] } else { 0 };
                fits
            });
            weights[id as usize] = total;
            self.costs[id as usize] = self.cost(graph, groups, id, &branches);
            for edge in &branches {
                self.is_branch[edge.to as usize] = true;
            }
            if !branches.is_empty() {
                self.branches.insert(id, branches);
            }
        }
    }

    /// A shard that imports a root copies its tree, and would emit whatever the root does not
    /// swallow. So that part is cut off.
    fn prune_imported_trees(&mut self, graph: &Graph) {
        let mut is_imported = vec![false; graph.len()];
        for &caller in &graph.live {
            if graph[caller].residence != Residence::Outside {
                for edge in graph.uses(caller) {
                    is_imported[edge.to as usize] |= self.is_cheap(graph, caller, &edge, 0);
                }
            }
        }
        let mut travels = vec![false; graph.len()];
        for &id in graph.bottom_up.iter().rev() {
            travels[id as usize] |= is_imported[id as usize] && !self.is_branch(id);
            let Some(branches) = self.branches.get_mut(&id).filter(|_| travels[id as usize]) else {
                continue;
            };
            branches.retain(|edge| {
                let stays = is_swallowed(graph, edge);
                (self.is_branch[edge.to as usize], travels[edge.to as usize]) = (stays, stays);
                stays
            });
        }
    }

    /// `None` if no caller would inline it, or if a copy could change what the program does.
    fn cost(&self, graph: &Graph, groups: &Groups, id: Id, branches: &[Edge]) -> Option<u32> {
        let function = &graph[id];
        if !function.has(Traits::INLINABLE) || !function.is_definitive() || groups.is_tied(id) {
            return None;
        }
        let mut cost = function.global.size;
        for edge in branches.iter().filter(|edge| is_swallowed(graph, edge)) {
            cost = cost.saturating_add(self.costs[edge.to as usize]?);
        }
        // The inliner works from the bottom up, so a function grows before its own turn comes.
        for edge in graph.uses(id) {
            let is_plain = !(edge.manner).intersects(Manner::CONSTANT_ARGUMENT | Manner::COLD);
            let is_sure = |callee: &u32| *callee <= threshold(graph, id, &edge);
            if is_plain && !branches.iter().any(|branch| branch.to == edge.to) {
                let callee = self.costs[edge.to as usize].filter(is_sure).unwrap_or(0);
                cost = cost.saturating_add(callee.saturating_mul(edge.calls));
            }
        }
        let threshold = match function.has(Traits::HOT) {
            true => HOT_THRESHOLD,
            false => HINTED_THRESHOLD,
        };
        let most = (threshold + SLACK) * CONSTANT_MARGIN / 100;
        (cost <= most || function.has(Traits::ALWAYS_INLINE)).then_some(cost)
    }

    fn find_optional(&mut self, graph: &Graph, groups: &Groups) {
        for &id in &graph.live {
            self.is_optional[id as usize] =
                self.can_be_imported(id) && is_only_called(graph, groups, id);
        }
        for &caller in &graph.live {
            if graph[caller].residence != Residence::Outside {
                for edge in graph.uses(caller) {
                    self.is_optional[edge.to as usize] &= self.imports(graph, caller, &edge, 0);
                }
            }
        }
    }
}

fn threshold(graph: &Graph, caller: Id, edge: &Edge) -> u32 {
    let (caller, callee) = (&graph[caller], &graph[edge.to]);
    if caller.has(Traits::MINSIZE) {
        SMALLEST_THRESHOLD
    } else if caller.has(Traits::OPTIMIZED_FOR_SIZE) {
        SMALL_THRESHOLD
    } else if callee.has(Traits::HOT) {
        HOT_THRESHOLD
    } else if callee.has(Traits::INLINE_HINT) {
        HINTED_THRESHOLD
    } else {
        THRESHOLD
    }
}

fn allowance(graph: &Graph, caller: Id, edge: &Edge, depth: u32) -> Option<u32> {
    let (callee, threshold) = (&graph[edge.to], threshold(graph, caller, edge));
    let is_near = depth <= WIDER_MARGINS_DEPTH;
    let margin = if callee.has(Traits::ALWAYS_INLINE) {
        return Some(u32::MAX);
    } else if is_near && edge.manner.contains(Manner::CONSTANT_ARGUMENT) {
        CONSTANT_MARGIN
    } else if is_near && callee.has(Traits::INLINE_HINT) {
        HINTED_MARGIN
    } else if depth == PLAIN_MARGIN_DEPTH {
        MARGIN
    } else {
        return (depth <= GREATEST_DEPTH).then_some(threshold);
    };
    Some((threshold + SLACK) * margin / 100)
}

/// Whether nothing but the bitcode's own calls can tell that the function exists.
fn is_only_called(graph: &Graph, groups: &Groups, id: Id) -> bool {
    let function = &graph[id];
    function.is_function()
        && function.is_owned()
        && function.linkage.is_local()
        && !function.is_address_taken
        && !function.is_pinned
        && !function.has(KEPT)
        && !groups.is_tied(id)
}

/// Whether the inliner takes a branch for its last call, whatever its size.
fn is_swallowed(graph: &Graph, branch: &Edge) -> bool {
    let is_inlinable = graph[branch.to].has(Traits::INLINABLE);
    is_inlinable && branch.calls == 1 && !branch.manner.contains(Manner::COLD)
}
