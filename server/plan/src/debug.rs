//! Places the debug info that belongs to no function. Each entry is emitted once: in every shard
//! it would let any edit touch them all, and in none the debugger would lose it.

use std::collections::hash_map::Entry;

use ltod_jobs::{DebugType, DebugVariable, Dialect};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    cut::{Item, cut, name_of},
    graph::Graph,
    names::Identities,
    partition::{Outline, Partition},
};

/// A list entry brings an enum or a declaration with it.
const LIST_ENTRY_WEIGHT: u64 = 2;
/// Describing a member is less work than compiling an instruction.
const MEMBERS_PER_INSTRUCTION: u64 = 4;

/// One shard's part. Each entry starts with its module.
#[derive(Default)]
pub struct Share {
    pub types: Vec<(u32, u32)>,
    pub lists: Vec<(u32, u32)>,
    /// A compile unit, and a position in its list.
    pub variables: Vec<(u32, u32, u32)>,
    pub dialect: Option<Dialect>,
    pub weight: u64,
}

enum Piece {
    /// A unit's lists, and the positions of the variables that no other shard describes.
    Lists(u32, u32, Vec<u32>),
    Type(u32, u32),
}

/// Adds the shards of debug info alone. Returns, for each module, the names of its shareable types
/// that must stay complete everywhere.
pub fn place(graph: &Graph, partition: &mut Partition, limit: u64) -> Vec<Vec<u64>> {
    let ambiguous = ambiguous_names(graph);
    let (mut items, mut identities) = (Vec::new(), Identities::default());
    let mut defined = FxHashSet::default();
    let mut complete = Vec::new();
    for (module, summary) in (0..).zip(graph.modules.iter().map(|module| module.summary)) {
        for (index, unit) in (0..).zip(&summary.units) {
            let mut left = Vec::new();
            for variable in &unit.variables {
                match home(graph, partition, module, variable) {
                    Some(shard) => {
                        let share = &mut partition.outlines[shard as usize].debug;
                        share.variables.push((module, index, variable.position));
                    }
                    None => left.push(variable.position),
                }
            }
            let entries = u64::from(unit.list_entries) + left.len() as u64;
            items.extend((entries > 0).then(|| Item {
                value: Piece::Lists(module, index, left),
                identity: identities.next(unit.name),
                weight: entries * LIST_ENTRY_WEIGHT,
            }));
        }

        let shareable = (0..).zip(&summary.types).filter(|(_, it)| it.is_shareable);
        let (kept, mut own): (Vec<_>, Vec<_>) = shareable
            .filter(|(_, it)| ambiguous.contains(&it.name) || defined.insert(it.name))
            .partition(|(_, it)| ambiguous.contains(&it.name));
        own.sort_by_key(|(_, it)| it.name.swap_bytes());
        items.extend(own.into_iter().map(|(index, it)| Item {
            value: Piece::Type(module, index),
            identity: identities.next(it.name),
            weight: 1 + u64::from(it.members),
        }));
        let mut names: Vec<_> = kept.iter().map(|(_, it)| it.name).collect();
        names.sort_unstable();
        complete.push(names);
    }
    let runs = cut(&items, limit).into_iter();
    partition.outlines.extend(runs.map(|run| Outline {
        name: name_of("debug", run),
        debug: share(graph, run),
        ..Outline::default()
    }));
    complete
}

/// A variable is described beside its storage, or else beside its function's code.
fn home(
    graph: &Graph,
    partition: &Partition,
    module: u32,
    variable: &DebugVariable,
) -> Option<u32> {
    let owner = |global: Option<u32>| partition.owners[graph.id(module, global?) as usize];
    owner(variable.storage).or(owner(variable.host))
}

/// The names by which a debugger could find the wrong type.
fn ambiguous_names(graph: &Graph) -> FxHashSet<u64> {
    let mut firsts = FxHashMap::<_, &DebugType>::default();
    let mut ambiguous = FxHashSet::default();
    for each in graph.modules.iter().flat_map(|it| &it.summary.types) {
        let first = match firsts.entry(each.name) {
            Entry::Occupied(first) => *first.get(),
            Entry::Vacant(place) => *place.insert(each),
        };
        // By the one-definition rule, although each copy may list other implicit members.
        let is_same = each.identifier != 0 && each.identifier == first.identifier;
        if !each.is_shareable || !(is_same || each.likeness == first.likeness) {
            ambiguous.insert(each.name);
        }
    }
    ambiguous
}

fn share(graph: &Graph, run: &[Item<Piece>]) -> Share {
    let mut share = Share::default();
    for item in run {
        match item.value {
            Piece::Lists(module, unit, ref left) => {
                share.lists.push((module, unit));
                (share.variables).extend(left.iter().map(|position| (module, unit, *position)));
                share.weight += item.weight / LIST_ENTRY_WEIGHT;
            }
            Piece::Type(module, index) => {
                share.types.push((module, index));
                let units = graph.modules[module as usize].summary.units.iter();
                share.dialect = share.dialect.max(units.map(|unit| unit.dialect).max());
                share.weight += item.weight / MEMBERS_PER_INSTRUCTION;
            }
        }
    }
    share
}
