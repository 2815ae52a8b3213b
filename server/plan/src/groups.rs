//! The symbols that must share a shard for the program to stay the same.

use ltod_jobs::{GlobalKind, Linkage, Manner, Traits};

use crate::{
    assembly,
    graph::{Graph, Id, Residence, Symbol},
};

pub struct Groups {
    /// Each member leads to an earlier one, and the first to itself.
    links: Vec<Id>,
    /// It was joined to something, or may not leave its shard for another reason.
    is_tied: Vec<bool>,
    has_neighbours: Vec<bool>,
    /// A stand-in, numbered after the symbols, for the assembly outside functions.
    pub module_assembly: Id,
    /// A member of each group that holds data whose order is observable, in that order.
    pub ordered: Vec<Id>,
}

/// Whether it is data whose place in its section is observable.
pub fn is_ordered(symbol: &Symbol) -> bool {
    let is_listed = symbol.has(Traits::IN_SECTION) || symbol.linkage == Linkage::Appending;
    is_listed && symbol.is_live && symbol.is_owned() && !symbol.is_function()
}

impl Groups {
    /// Also pins the symbols that assembly may name.
    pub fn new(graph: &mut Graph) -> Self {
        let count = graph.len() + 1;
        let mut groups = Self {
            links: (0..count as Id).collect(),
            is_tied: vec![false; count],
            has_neighbours: vec![false; count],
            module_assembly: graph.len() as Id,
            ordered: Vec::new(),
        };
        assembly::join(graph, &mut groups);
        groups.join_neighbours(graph);
        for (module, summary) in (0..).zip(graph.modules.iter().map(|module| module.summary)) {
            for &(one, other) in &summary.companions {
                let pair = [one, other].map(|global| graph.id(module, global));
                if pair
                    .iter()
                    .all(|id| graph[*id].is_live && graph[*id].is_owned())
                {
                    groups.join_all(pair);
                }
            }
        }
        groups.join_ordered_data(graph);
        groups
    }

    /// The group's first member.
    pub fn leader(&mut self, mut member: Id) -> Id {
        while self.links[member as usize] != member {
            let next = self.links[self.links[member as usize] as usize];
            self.links[member as usize] = next;
            member = next;
        }
        member
    }

    pub fn join(&mut self, one: Id, other: Id) {
        self.tie(one);
        self.tie(other);
        let (one, other) = (self.leader(one), self.leader(other));
        self.links[one.max(other) as usize] = one.min(other);
    }

    pub fn join_all(&mut self, members: impl IntoIterator<Item = Id>) {
        let mut first = None;
        for member in members {
            self.join(*first.get_or_insert(member), member);
        }
    }

    pub fn tie(&mut self, member: Id) {
        self.is_tied[member as usize] = true;
    }

    /// Whether its definition is right only in its own shard.
    pub fn is_tied(&self, member: Id) -> bool {
        self.is_tied[member as usize]
    }

    /// Keeps a user with a symbol that it could not reach from another object.
    pub fn keep_near(&mut self, graph: &Graph, user: Id, used: Id) {
        self.tie(user);
        self.has_neighbours[user as usize] = true;
        if graph[user].is_owned() && (used == self.module_assembly || graph[used].is_owned()) {
            self.join(user, used);
        }
    }

    pub fn has_neighbours(&self, member: Id) -> bool {
        self.has_neighbours[member as usize]
    }

    fn join_neighbours(&mut self, graph: &Graph) {
        for &user in &graph.live {
            if graph[user].residence == Residence::Outside {
                continue;
            }
            // Only a root keeps its place in link order, which a section of the user's shows.
            if graph[user].is_function() && graph[user].has(Traits::IN_SECTION) {
                self.tie(user);
            }
            for edge in graph.uses(user) {
                let used = &graph[edge.to];
                let is_opaque =
                    used.global.kind == GlobalKind::Alias && !graph.is_fixed_offset(edge.to);
                if edge.manner.contains(Manner::NEAR) || is_opaque {
                    self.keep_near(graph, user, edge.to);
                }
            }
        }
    }

    /// Objective-C's lists and users' own sections are read as arrays. Linkers also parse such
    /// sections, and expect what one compiler wrote into them in one object.
    fn join_ordered_data(&mut self, graph: &Graph) {
        let mut firsts = Vec::new();
        for module in 0..graph.modules.len() as u32 {
            let data = graph
                .globals_of(module)
                .filter(|id| is_ordered(&graph[*id]));
            firsts.extend(data.clone().next());
            self.join_all(data);
        }
        // Two modules that are tied together take along all that lie between them.
        let leaders: Vec<_> = firsts.iter().map(|first| self.leader(*first)).collect();
        let last: rustc_hash::FxHashMap<_, _> = leaders.iter().zip(0..).collect();
        let mut end = None;
        for (at, first) in firsts.iter().enumerate() {
            match self.ordered.last().filter(|_| end >= Some(at)) {
                Some(&earlier) => self.join(earlier, *first),
                None => self.ordered.push(*first),
            }
            end = end.max(Some(last[&leaders[at]]));
        }
    }
}
