//! Decides which shard defines each symbol.

use ltod_jobs::{Initializer, Traits};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::{
    cut::{Item, cut, name_of},
    debug::Share,
    graph::{Graph, Id, Residence},
    groups::is_ordered,
    inlining::weight,
    names::Names,
    view::{Analysis, Role, View},
};

/// A shard, before it is spelled out.
#[derive(Default)]
pub struct Outline {
    pub name: String,
    /// In link order.
    pub owned: Vec<Id>,
    /// Being in a used list makes a declaration a reference, which one shard must keep.
    pub references: Vec<Id>,
    pub initializers: Vec<Initializer>,
    pub initializers_before: Option<Id>,
    pub is_whole: bool,
    pub has_module_assembly: bool,
    pub has_named_metadata: bool,
    pub debug: Share,
}

impl Outline {
    pub fn view(&self, program: &Analysis) -> View {
        let functions = self.initializers.iter().map(|entry| entry.function);
        let mentioned: Vec<_> = functions.chain(self.references.iter().copied()).collect();
        View::new(program, &self.owned, &mentioned)
    }
}

pub struct Partition {
    /// In link order.
    pub outlines: Vec<Outline>,
    /// An index into those. An optional function may have none.
    pub owners: Vec<Option<u32>>,
    /// Whether a shard other than its own may refer to a symbol.
    pub is_shared: Vec<bool>,
    /// The roots that are compiled only if an object turns out to call them.
    pub on_demand: Vec<Id>,
}

struct Cutter<'a> {
    program: &'a Analysis<'a>,
    names: &'a Names,
    leaders: Vec<Id>,
    /// By leader, for the groups that are yet to be placed.
    members: FxHashMap<Id, Vec<Id>>,
    outlines: Vec<Outline>,
    owners: Vec<Option<u32>>,
}

impl Partition {
    pub fn new(program: &mut Analysis, names: &Names) -> Self {
        let ids = 0..=program.groups.module_assembly;
        let leaders = ids.map(|id| program.groups.leader(id)).collect();
        let mut cutter = Cutter::new(program, names, leaders);
        cutter.place_code();
        cutter.adopt_optional();
        let is_whole = cutter.outlines.len() == 1 && cutter.unplaced_optional().is_empty();
        cutter.place_data(is_whole);
        cutter.place_module_state(is_whole);
        cutter.finish()
    }
}

impl<'a> Cutter<'a> {
    fn new(program: &'a Analysis<'a>, names: &'a Names, leaders: Vec<Id>) -> Self {
        let (graph, inlining) = (&program.graph, &program.inlining);
        let mut members = FxHashMap::<_, Vec<_>>::default();
        for &id in &graph.live {
            if graph[id].is_owned() && !inlining.is_branch(id) {
                let group = members.entry(leaders[id as usize]).or_default();
                group.extend(inlining.tree(id));
            }
        }
        Self {
            program,
            names,
            leaders,
            members,
            outlines: Vec::new(),
            owners: vec![None; graph.len()],
        }
    }

    fn graph(&self) -> &'a Graph<'a> {
        &self.program.graph
    }

    fn ordered_groups(&self) -> Vec<Id> {
        let ordered = self.program.groups.ordered.iter();
        ordered.map(|id| self.leaders[*id as usize]).collect()
    }

    /// The leaders of the groups that are yet to be placed, in link order.
    fn unplaced(&self) -> Vec<Id> {
        let live = self.graph().live.iter().copied();
        live.filter(|id| self.members.contains_key(id)).collect()
    }

    fn unplaced_optional(&self) -> Vec<Id> {
        let mut unplaced = self.unplaced();
        unplaced.retain(|id| self.program.inlining.is_optional(*id));
        unplaced
    }

    fn has_code(&self, leader: Id) -> bool {
        let mut members = self.members[&leader].iter();
        members.any(|id| self.graph()[*id].is_function())
    }

    fn place_code(&mut self) {
        let ordered = self.ordered_groups();
        let mut code = self.unplaced();
        code.retain(|leader| {
            !self.program.inlining.is_optional(*leader)
                && self.has_code(*leader)
                && !ordered.contains(leader)
        });
        self.place_in_runs("code", &code);
        // With other code beside them, lists could not be cut as they are.
        if self.outlines.len() != 1 || ordered.iter().any(|leader| self.has_code(*leader)) {
            self.place_in_runs("lists", &ordered);
        }
    }

    fn place_in_runs(&mut self, kind: &str, leaders: &[Id]) {
        let item = |&leader: &Id| {
            let members = self.members[&leader].iter();
            Item {
                value: leader,
                identity: self.names.identity(leader),
                weight: members.map(|id| weight(self.graph(), *id)).sum(),
            }
        };
        let items: Vec<_> = leaders.iter().map(item).collect();
        for run in cut(&items, self.program.settings.limit()) {
            self.outlines.push(Outline {
                name: name_of(kind, run),
                ..Outline::default()
            });
            for item in run {
                self.place(item.value, self.outlines.len() - 1);
            }
        }
    }

    /// Places a symbol's whole group, unless that has a place already.
    fn place(&mut self, member: Id, shard: usize) {
        let members = self.members.remove(&self.leaders[member as usize]);
        for id in members.unwrap_or_default() {
            self.owners[id as usize] = Some(shard as u32);
            self.outlines[shard].owned.push(id);
        }
    }

    /// A small function whose callers all lie in one shard stays internal there.
    fn adopt_optional(&mut self) {
        let (graph, inlining) = (self.graph(), &self.program.inlining);
        let mut callers = FxHashMap::<_, Vec<_>>::default();
        let mut travels = vec![false; graph.len()];
        for &caller in &graph.live {
            if graph[caller].residence == Residence::Outside {
                continue;
            }
            for edge in graph.uses(caller).filter(|it| inlining.is_optional(it.to)) {
                callers.entry(edge.to).or_default().push(caller);
            }
            if inlining.can_be_imported(caller) {
                for member in inlining.tree(caller) {
                    travels[member as usize] = true;
                }
            }
        }
        for callee in graph.bottom_up.iter().rev() {
            let Some(callers) = callers.get(callee) else {
                continue;
            };
            let home = |id: &Id| self.owners[*id as usize].filter(|_| !travels[*id as usize]);
            if let Some(shard) = home(&callers[0])
                && callers.iter().all(|caller| home(caller) == Some(shard))
            {
                self.place(*callee, shard as usize);
                for member in inlining.tree(*callee) {
                    travels[member as usize] = false;
                }
            }
        }
    }

    /// Data goes with its first user, so that most of it stays local. Code that is only imported
    /// counts last: a debugger looks for a static where its function's code is.
    fn place_data(&mut self, is_whole: bool) {
        if !is_whole {
            let mut ordered = self.ordered_groups();
            ordered.retain(|leader| self.members.contains_key(leader));
            self.place_in_runs("lists", &ordered);
        }
        for shard in 0..self.outlines.len() {
            self.adopt_data(shard, self.outlines[shard].owned.clone());
        }
        let program = self.program;
        let views: Vec<_> = (self.outlines.par_iter())
            .map(|outline| outline.view(program))
            .collect();
        for (shard, view) in views.into_iter().enumerate() {
            let imported = view.seen.iter().filter(|seen| {
                matches!(seen.role, Role::Imported | Role::Copied)
                    && program.graph[seen.id].is_function()
            });
            self.adopt_data(shard, imported.map(|seen| seen.id).collect());
        }
        let mut rest = self.unplaced();
        rest.retain(|id| !program.inlining.is_optional(*id));
        match is_whole {
            true => rest.into_iter().for_each(|leader| self.place(leader, 0)),
            false => self.place_in_runs("data", &rest),
        }
    }

    fn adopt_data(&mut self, shard: usize, mut users: Vec<Id>) {
        let graph = self.graph();
        while let Some(user) = users.pop() {
            for edge in graph.uses(user) {
                let used = &graph[edge.to];
                if used.is_owned() && !used.is_function() {
                    let before = self.outlines[shard].owned.len();
                    self.place(edge.to, shard);
                    users.extend(&self.outlines[shard].owned[before..]);
                }
            }
        }
    }

    /// The initializers keep their place among the ordered data, which may hold more of them.
    fn place_module_state(&mut self, is_whole: bool) {
        let graph = self.graph();
        let is_reference = |id: &Id| graph[*id].has(Traits::USED) && !graph[*id].is_owned();
        let references: Vec<_> = graph.live.iter().copied().filter(is_reference).collect();
        let is_next = |id: &Id| *id >= graph.initializers_at && is_ordered(&graph[*id]);
        let next = graph.live.iter().copied().find(is_next);
        let next = next.filter(|_| !graph.initializers.is_empty());
        let is_needed = !graph.initializers.is_empty() || !references.is_empty();
        if self.outlines.is_empty() || (is_needed && !is_whole && next.is_none()) {
            self.outlines.push(Outline {
                name: "start".to_owned(),
                ..Outline::default()
            });
        }
        let holder = next.and_then(|id| self.owners[id as usize]);
        let holder = holder.map_or(self.outlines.len() - 1, |shard| shard as usize);
        let holder = &mut self.outlines[holder];
        (holder.references, holder.is_whole) = (references, is_whole);
        holder.initializers = graph.initializers.clone();
        holder.initializers_before = next;

        // Assembly that is tied to nothing can stand anywhere.
        let assembly = self.leaders[self.program.groups.module_assembly as usize];
        let holder = self.owners.get(assembly as usize).copied().flatten();
        self.outlines[holder.unwrap_or(0) as usize].has_module_assembly = true;
        self.outlines[0].has_named_metadata = true;
    }

    fn finish(mut self) -> Partition {
        let (program, on_demand) = (self.program, self.unplaced());
        for outline in &mut self.outlines {
            outline.owned.sort_unstable();
        }
        let mut is_shared = vec![false; program.graph.len()];
        let mut views: Vec<_> = (self.outlines.par_iter())
            .map(|outline| outline.view(program))
            .collect();
        // Whatever becomes of them, later shards can refer to no more than this one would.
        let trees = on_demand.iter().flat_map(|id| program.inlining.tree(*id));
        views.push(View::new(program, &trees.collect::<Vec<_>>(), &[]));
        let seen = views.iter().flat_map(|view| &view.seen);
        let foreign = seen.filter(|seen| matches!(seen.role, Role::Imported | Role::Declared));
        for id in foreign.map(|seen| seen.id).chain(on_demand.iter().copied()) {
            is_shared[id as usize] = !program.graph.is_fixed_offset(id);
        }
        Partition {
            outlines: self.outlines,
            owners: self.owners,
            is_shared,
            on_demand,
        }
    }
}
