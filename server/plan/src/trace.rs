//! What a person is told of a plan: why each definition is there, and whether it has changed.

use std::{collections::VecDeque, hash::Hasher};

use ltod_jobs::{Details, Global, Linkage, Mention, Summary};
use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};

use crate::{
    graph::{Graph, KEPT, Residence},
    names::without_counters,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Keeper {
    /// By its place in the trace. No other user is nearer to a root.
    User(u32),
    /// Something outside the bitcode needs it.
    Linker,
    MarkedUsed,
    Initializer,
}

pub struct Traced<'a> {
    pub global: &'a Global,
    /// Its module and its index there, unless it is defined outside the bitcode.
    pub place: Option<(u32, u32)>,
    pub keeper: Keeper,
}

pub fn trace<'a>(graph: &Graph<'a>) -> Vec<Traced<'a>> {
    let (mut keepers, mut pending) = (vec![None; graph.len()], VecDeque::new());
    let live = || graph.live.iter().copied();
    let needed = live().filter(|id| graph[*id].is_owned() && !graph[*id].linkage.is_local());
    let roots = (needed.map(|id| (id, Keeper::Linker)))
        .chain(
            graph
                .initializers
                .iter()
                .map(|it| (it.function, Keeper::Initializer)),
        )
        .chain(
            live()
                .filter(|id| graph[*id].has(KEPT))
                .map(|id| (id, Keeper::MarkedUsed)),
        );
    pending.extend(roots);
    while let Some((id, keeper)) = pending.pop_front() {
        if keepers[id as usize].is_some() {
            continue;
        }
        keepers[id as usize] = Some(keeper);
        if let Ok(place) = graph.live.binary_search(&id)
            && graph[id].residence != Residence::Outside
        {
            let unreached = graph
                .uses(id)
                .filter(|edge| keepers[edge.to as usize].is_none());
            pending.extend(unreached.map(|edge| (edge.to, Keeper::User(place as u32))));
        }
    }
    let traced = |id| Traced {
        global: graph[id].global,
        place: (graph[id].residence != Residence::Outside).then(|| graph.place(id)),
        keeper: keepers[id as usize].unwrap_or(Keeper::MarkedUsed),
    };
    live().map(traced).collect()
}

/// For each global, a hash of its own definition. Its literals count as part of it, and whatever
/// else it mentions only by name. No key holds these.
pub fn marks(summary: &Summary, details: &Details) -> Vec<u32> {
    let definition = |global: usize| &details.items[details.globals[global].1 as usize];
    let mark = |global| {
        let mut hasher = FxHasher::default();
        hasher.write(&definition(global).shape);
        for mention in details.mentions_of(definition(global)) {
            if let Mention::Global(used) = *mention {
                match &summary.globals[used as usize] {
                    literal if literal.linkage == Linkage::Private => {
                        hasher.write(&definition(used as usize).shape)
                    }
                    named => hasher.write(&without_counters(&named.name)),
                }
            }
        }
        hasher.finish() as u32
    };
    (0..summary.globals.len()).map(mark).collect()
}
