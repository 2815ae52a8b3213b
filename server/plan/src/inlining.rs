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

fn tune(name: &str, default: u32) -> u32 {
    std::fs::read_to_string(format!("/tmp/tune/{name}")).map_or(default, |it| it.trim().parse().unwrap())
}

pub struct Inlining {
    /// The functions that only this one calls. They stay internal beside it, so that LLVM treats
    /// them as in the merged module.
    branches: FxHashMap<Id, Vec<Id>>,
    is_branch: Vec<bool>,
    /// For a root that can be imported: what inlining it costs, with its branches.
    costs: Vec<Option<u32>>,
    /// Every call may be inlined, so that it need not be compiled at all.
    is_optional: Vec<bool>,
    tuning: [u32; 4],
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
            tuning: [tune("plain", 130), tune("const", 250), tune("slack", 30), tune("tree", 1)],
        };
        if settings.stage == Stage::Head {
            inlining.grow_trees(graph, groups, settings.limit() * u64::from(inlining.tuning[3]));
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
            tree.extend(self.branches.get(member).into_iter().flatten());
            next += 1;
        }
        tree
    }

    /// Whether the caller's shard imports the callee.
    pub fn imports(&self, graph: &Graph, caller: Id, edge: &Edge) -> bool {
        let cost = self.costs[edge.to as usize].filter(|_| edge.calls > 0);
        cost.is_some_and(|cost| cost <= self.allowance(graph, caller, edge))
            && !self.is_branch(edge.to)
    }

    /// The inliner counts only what is left once it has simplified the callee for one call.
    fn allowance(&self, graph: &Graph, caller: Id, edge: &Edge) -> u32 {
        let (caller, callee) = (&graph[caller], &graph[edge.to]);
        let threshold = if callee.has(Traits::ALWAYS_INLINE) {
            return u32::MAX;
        } else if caller.has(Traits::MINSIZE) {
            SMALLEST_THRESHOLD
        } else if caller.has(Traits::OPTIMIZED_FOR_SIZE) {
            SMALL_THRESHOLD
        } else if callee.has(Traits::HOT) {
            HOT_THRESHOLD
        } else if callee.has(Traits::INLINE_HINT) {
            HINTED_THRESHOLD
        } else {
            THRESHOLD
        };
        let percent = match edge.manner.contains(Manner::CONSTANT_ARGUMENT) {
            true => self.tuning[1],
            false => self.tuning[0],
        };
        (threshold + self.tuning[2]) * percent / 100
    }

    fn grow_trees(&mut self, graph: &Graph, groups: &Groups, limit: u64) {
        let mut weights = vec![0; graph.len()];
        for &id in graph.bottom_up.iter().filter(|id| graph[**id].is_function()) {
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

            let cost = self.cost(graph, groups, id, &branches);
            let has_callers = graph[id].users != Users::None;
            if cost.is_some() && has_callers && !lives_with_its_caller(graph, groups, id) {
                // Copies of a tree hold only what its root is sure to swallow.
                branches.retain(|edge| self.is_swallowed(edge));
            }
            self.costs[id as usize] = cost;
            weights[id as usize] = weight(graph, id);
            for edge in &branches {
                self.is_branch[edge.to as usize] = true;
                weights[id as usize] += weights[edge.to as usize];
            }
            if !branches.is_empty() {
                let branches = branches.iter().map(|edge| edge.to).collect();
                self.branches.insert(id, branches);
            }
        }
        // A tree that was shed, or whose caller is copied, may hold what must not be.
        for &id in &graph.live {
            let is_copyable = |member: &Id| self.costs[*member as usize].is_some();
            if self.can_be_imported(id) && !self.tree(id).iter().all(is_copyable) {
                self.costs[id as usize] = None;
            }
        }
    }

    fn is_swallowed(&self, branch: &Edge) -> bool {
        branch.calls == 1 && self.costs[branch.to as usize].is_some()
    }

    /// `None` if no caller would inline it, or if a copy could change what the program does.
    fn cost(&self, graph: &Graph, groups: &Groups, id: Id, branches: &[Edge]) -> Option<u32> {
        let function = &graph[id];
        if !function.has(Traits::INLINABLE) || !function.is_definitive() || groups.is_tied(id) {
            return None;
        }
        let mut cost = function.global.size;
        for edge in branches.iter().filter(|edge| edge.calls == 1) {
            let callee = &graph[edge.to];
            if callee.has(Traits::INLINABLE) {
                cost = cost.saturating_add(self.costs[edge.to as usize]?);
            }
        }
        let threshold = match function.has(Traits::HOT) {
            true => HOT_THRESHOLD,
            false => HINTED_THRESHOLD,
        };
        let most = (threshold + self.tuning[2]) * self.tuning[1] / 100;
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
                    self.is_optional[edge.to as usize] &= self.imports(graph, caller, &edge);
                }
            }
        }
    }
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

fn lives_with_its_caller(graph: &Graph, groups: &Groups, id: Id) -> bool {
    matches!(graph[id].users, Users::One(_)) && is_only_called(graph, groups, id)
}
