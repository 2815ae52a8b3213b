//! The order in which the emitter sees native code.
//!
//! It is link order with the output of LTO last, as in lld. But the emitter keeps the first of two
//! weak definitions, so where those may differ, the one that prevailed is moved ahead of the other.

use ltod_jobs::SymbolKind;
use rustc_hash::FxHashSet;

use super::{
    Duplicate, Loaded,
    table::{State, Strength, Table},
};
use crate::read::{Inputs, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Native(ObjectId),
    /// All that LTO generates.
    Generated,
}

pub fn parts(
    inputs: &Inputs,
    loaded: &[Loaded],
    table: &Table,
    duplicates: &[Duplicate],
) -> Vec<Part> {
    let native = loaded.iter().map(|at| part_of(inputs, at.object));
    let native = native.filter(|part| *part != Part::Generated);
    let mut pending: Vec<_> = native
        .chain([Part::Generated])
        .map(|part| (part, false))
        .rev()
        .collect();
    let (mut parts, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((part, winners_placed)) = pending.pop() {
        if winners_placed {
            parts.push(part);
        } else if seen.insert(part) {
            pending.push((part, true));
            if let Part::Native(object) = part {
                // Of two duplicates, Apple's linker keeps the later.
                let clashes = duplicates.iter().filter(|it| it.objects.contains(&object));
                let overruled = clashes
                    .filter_map(|it| it.overruled)
                    .map(|it| part_of(inputs, it));
                let earlier = winners(inputs, table, object).chain(overruled);
                pending.extend(earlier.map(|winner| (winner, false)));
            }
        }
    }
    parts
}

fn part_of(inputs: &Inputs, object: ObjectId) -> Part {
    match inputs.objects[object].is_bitcode() {
        true => Part::Generated,
        false => Part::Native(object),
    }
}

/// The parts whose weak definitions prevail over different ones in `object`.
fn winners(inputs: &Inputs, table: &Table, object: ObjectId) -> impl Iterator<Item = Part> {
    let symbols = inputs.objects[object].table().symbols.iter();
    let weak = symbols.filter(|symbol| symbol.weak && symbol.kind == SymbolKind::Defined);
    weak.filter_map(move |symbol| {
        let State::Defined(winner) = table.get(&symbol.name).state else {
            return None;
        };
        let differs = winner.strength == Strength::Weak && !winner.one_definition_rule;
        Some(part_of(inputs, winner.owner.filter(|_| differs)?))
    })
}
