//! Gives each of the map's rows the object that the user knows it by, through LTO too.

use std::{collections::VecDeque, hash::BuildHasher};

use ltod_plan::{Role, without_counters};
use ltod_shared::OUTLINED_PREFIX;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    layout::{Layout, Placed},
    program::Program,
    stage::Owner,
};
use crate::{
    lto::{Definition, Form, Makeup},
    read::ObjectId,
};

/// What the map shows of a definition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    /// A hash of it.
    Name(u64),
    StringOfSize(u64),
}

fn named(name: &[u8]) -> Label {
    Label::Name(FxBuildHasher.hash_one(name))
}

/// The objects that one generated object's definitions come from.
struct Sources {
    /// Namesakes lie in this order. Empty if all come from `last`.
    by_label: FxHashMap<Label, VecDeque<ObjectId>>,
    /// LTO keeps a module's definitions together, so one that it made up goes with the one before.
    last: Option<ObjectId>,
}

pub fn credit(layout: &mut Layout, program: &Program) {
    let generated = program.generated;
    let definitions = &generated.provenance.definitions;
    let makeups: FxHashMap<_, _> = generated
        .runs
        .iter()
        .map(|run| (&run.name, &run.makeup))
        .collect();
    let sources =
        program
            .objects
            .iter()
            .enumerate()
            .map(|(index, object)| match makeups.get(&object.name) {
                Some(Makeup::Thin(object)) => Sources::only(Some(*object)),
                Some(Makeup::Planned { members, .. }) => {
                    let emitted = members
                        .iter()
                        .filter(|(_, role)| matches!(role, Role::Owned | Role::Copied));
                    Sources::of(
                        emitted
                            .map(|(at, _)| &definitions[*at as usize])
                            .filter_map(labelled),
                    )
                }
                // The stubs of class messages.
                None if index >= generated.objects.len() => Sources::only(None),
                None if definitions.is_empty() => Sources::of(
                    program
                        .prevailing()
                        .map(|it| (named(it.0.as_bytes()), it.1)),
                ),
                None => Sources::of(definitions.iter().filter_map(labelled)),
            });
    let mut sources: Vec<_> = sources.collect();
    let places = layout
        .symbols
        .chunk_by_mut(|a, b| (a.address, a.owner) == (b.address, b.owner));
    for names in places.chain(layout.strings.chunks_mut(1)) {
        names.sort_by_key(Placed::is_assemblers_label);
        let mut named = None;
        for placed in names {
            placed.source = match placed.owner {
                Owner::Native(object) => Some(object),
                Owner::Generated(_) if placed.name.starts_with(OUTLINED_PREFIX) => None,
                Owner::Generated(index) => named
                    .filter(|_| placed.is_assemblers_label())
                    .unwrap_or_else(|| sources[index].next(placed)),
                Owner::Other => None,
            };
            named = Some(placed.source);
        }
    }
}

fn labelled(definition: &Definition) -> Option<(Label, ObjectId)> {
    let label = match definition.form {
        Form::String(size) => Label::StringOfSize(size.into()),
        _ => named(definition.symbol.as_bytes()),
    };
    Some((label, definition.object?))
}

impl Sources {
    fn only(last: Option<ObjectId>) -> Self {
        Self {
            by_label: FxHashMap::default(),
            last,
        }
    }

    fn of(definitions: impl Iterator<Item = (Label, ObjectId)>) -> Self {
        let definitions: Vec<_> = definitions.collect();
        let mut sources = Self::only(definitions.first().map(|(_, object)| *object));
        if definitions
            .iter()
            .any(|(_, object)| Some(*object) != sources.last)
        {
            for (label, object) in definitions {
                sources.by_label.entry(label).or_default().push_back(object);
            }
        }
        sources
    }

    fn next(&mut self, placed: &Placed) -> Option<ObjectId> {
        if self.by_label.is_empty() {
            return self.last;
        }
        let name = without_counters(placed.name.as_bytes());
        let labels = match &*name {
            [] => [Label::StringOfSize(placed.size); 2],
            // A private symbol has a letter before its name.
            [_, rest @ ..] => [named(&name), named(rest)],
        };
        let known = labels
            .into_iter()
            .find(|label| self.by_label.contains_key(label));
        if let Some(namesakes) = known.and_then(|label| self.by_label.get_mut(&label)) {
            self.last = namesakes.front().copied();
            namesakes.rotate_left(1);
        }
        self.last
    }
}
