//! What grew, shrank, came and went between two links.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

use super::sizes::{METADATA, PADDING, Sizes, Symbol};

/// Each list has the largest change first. Metadata and padding only follow from the rest, so they
/// are among the sections alone.
#[derive(Serialize)]
pub struct Diff {
    pub output: String,
    pub before_bytes: u64,
    pub total_bytes: u64,
    /// Without padding, which hides small changes and then jumps by a page.
    pub growth_bytes: i64,
    pub libraries: Vec<Change>,
    pub objects: Vec<Change>,
    pub symbols: Vec<Change>,
    pub sections: Vec<Change>,
}

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    /// Empty for a library or a section.
    pub library: String,
    pub change: &'static str,
    pub delta_bytes: i64,
    pub before_bytes: u64,
    pub bytes: u64,
}

impl Diff {
    pub fn between(old: &Sizes, new: &Sizes) -> Self {
        let sections = changes(old, new, |it| Some((&it.section, "")));
        let growth = sections.iter().filter(|it| it.name != PADDING);
        Self {
            output: new.output.clone(),
            before_bytes: old.total_bytes,
            total_bytes: new.total_bytes,
            growth_bytes: growth.map(|section| section.delta_bytes).sum(),
            libraries: changes(old, new, |it| is_a_cause(it).then_some((&it.library, ""))),
            objects: changes(old, new, |it| {
                is_a_cause(it).then_some((&it.object, &it.library))
            }),
            symbols: changes(old, new, |it| {
                is_a_cause(it).then_some((it.lasting_name(), &it.library))
            }),
            sections,
        }
    }
}

impl Symbol {
    /// Without the numbers that any edit may change.
    pub fn lasting_name(&self) -> &str {
        if self.library == super::OUTLINED {
            return "[outlined functions]";
        }
        let is_counter = |it: &(&str, &str)| it.1.bytes().all(|byte| byte.is_ascii_digit());
        self.name
            .rsplit_once('.')
            .filter(is_counter)
            .map_or(&self.name, |(name, _)| name)
    }
}

fn is_a_cause(symbol: &Symbol) -> bool {
    ![METADATA, PADDING].contains(&&*symbol.library)
}

/// `key` gives the name and the library under which a symbol counts, if it does.
fn changes(old: &Sizes, new: &Sizes, key: fn(&Symbol) -> Option<(&str, &str)>) -> Vec<Change> {
    let mut sums = BTreeMap::<_, [u64; 2]>::new();
    for (side, sizes) in [old, new].into_iter().enumerate() {
        for (key, symbol) in sizes.symbols.iter().filter_map(|it| Some((key(it)?, it))) {
            let sum = &mut sums.entry(key).or_default()[side];
            *sum = sum.saturating_add(symbol.bytes);
        }
    }
    let change = |((name, library), [before_bytes, bytes]): ((&str, &str), [u64; 2])| Change {
        name: name.into(),
        library: library.into(),
        change: match (before_bytes, bytes) {
            (0, _) => "came",
            (_, 0) => "went",
            _ if bytes > before_bytes => "grew",
            _ => "shrank",
        },
        delta_bytes: bytes.wrapping_sub(before_bytes) as i64,
        before_bytes,
        bytes,
    };
    let mut changes: Vec<_> = sums
        .into_iter()
        .filter(|(_, [old, new])| old != new)
        .map(change)
        .collect();
    changes.sort_by_key(|change| Reverse(change.delta_bytes.unsigned_abs()));
    changes
}
