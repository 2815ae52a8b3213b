//! A shard's fingerprint, made before the shard is. Recipes with one fingerprint give one module.
//!
//! It is the recipe's contents, and then each item that the worker will copy: its shape, and what
//! it mentions. Whatever has a number only within its module, or a line or a path, is numbered
//! anew in order of first mention. So the fingerprint tells which mentions are of one thing, and
//! ignores where the things came from.

use std::hash::Hash;

use ltod_jobs::{DebugFile, Details, Line, Mention, Positions, Recipe, Source, Summary, Traits};
use rustc_hash::FxHashMap;

/// `modules` has an entry for each of the recipe's sources. The positions are those to hide.
pub fn fingerprint(recipe: &Recipe, modules: &[(&Summary, &Details)]) -> ([u8; 32], Positions) {
    let sources = &recipe.sources;
    let mut walk = Walk {
        recipe,
        modules,
        text: postcard::to_stdvec(&recipe.contents).expect("contents have no map to fail on"),
        items: Numbering::default(),
        distinct: Numbering::default(),
        files: Numbering::default(),
        known_files: FxHashMap::default(),
        strings: Numbering::default(),
        lines: Numbering::default(),
    };
    for (slot, &(source, global)) in recipe.contents.slots.iter().zip(&sources.origins) {
        let (declaration, definition) = modules[source as usize].1.globals[global as usize];
        let is_defined = slot.traits.contains(Traits::DEFINED);
        walk.word(source);
        walk.item(source, if is_defined { definition } else { declaration });
    }
    for (index, source) in (0..).zip(&sources.modules) {
        walk.debug_share(index, source);
    }
    walk.finish()
}

struct Numbering<T> {
    numbers: FxHashMap<T, u32>,
    order: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self {
            numbers: FxHashMap::default(),
            order: Vec::new(),
        }
    }
}

impl<T: Copy + Eq + Hash> Numbering<T> {
    fn number(&mut self, thing: T) -> u32 {
        *self.numbers.entry(thing).or_insert_with(|| {
            self.order.push(thing);
            self.order.len() as u32 - 1
        })
    }
}

struct Walk<'a> {
    recipe: &'a Recipe,
    modules: &'a [(&'a Summary, &'a Details)],
    text: Vec<u8>,
    // These two by source and index.
    items: Numbering<(u32, u32)>,
    distinct: Numbering<(u32, u32)>,
    files: Numbering<&'a DebugFile>,
    known_files: FxHashMap<(u32, u32), u32>,
    strings: Numbering<&'a [u8]>,
    lines: Numbering<Line>,
}

impl Walk<'_> {
    fn word(&mut self, word: u32) {
        self.text.extend(word.to_le_bytes());
    }

    fn item(&mut self, source: u32, item: u32) {
        let number = self.items.number((source, item));
        self.word(number);
    }

    fn debug_share(&mut self, index: u32, source: &Source) {
        let (summary, details) = self.modules[index as usize];
        for count in [
            source.types.len(),
            source.lists.len(),
            source.variables.len(),
        ] {
            self.word(count as u32);
        }
        for defined in &source.types {
            let (declaration, definition) = details.types[*defined as usize];
            self.item(index, declaration);
            self.item(index, definition);
        }
        for unit in source.lists.iter().map(|at| &summary.units[*at as usize]) {
            self.item(index, unit.item);
            self.item(index, unit.lists_item);
        }
        for &(unit, position) in &source.variables {
            let unit = &summary.units[unit as usize];
            let at = unit.variables.partition_point(|it| it.position < position);
            self.item(index, unit.item);
            self.item(index, unit.variables[at].item);
        }
    }

    fn finish(mut self) -> ([u8; 32], Positions) {
        let mut next = 0;
        while let Some(&(source, item)) = self.items.order.get(next) {
            let details = self.modules[source as usize].1;
            let item = &details.items[item as usize];
            self.text.extend(item.shape);
            self.word(item.end - item.start);
            for mention in details.mentions_of(item) {
                self.mention(source, *mention);
            }
            next += 1;
        }
        // Ranks keep the order of each file's lines, which is all that passes can tell of them.
        let mut lines: Vec<_> = self.lines.order.iter().copied().zip(0..).collect();
        lines.sort_unstable();
        for &(line, number) in &lines {
            self.word(number);
            self.word(line.file.unwrap_or(u32::MAX));
        }
        let positions = Positions {
            files: self.files.order.into_iter().cloned().collect(),
            strings: (self.strings.order.iter().map(|it| it.to_vec().into())).collect(),
            lines: lines.into_iter().map(|(line, _)| line).collect(),
        };
        (blake3::hash(&self.text).into(), positions)
    }

    fn mention(&mut self, index: u32, mention: Mention) {
        let (summary, details) = self.modules[index as usize];
        let source = &self.recipe.sources.modules[index as usize];
        let word = match mention {
            Mention::Item(item) => return self.item(index, item),
            // Debug info may mention a global that the shard does not have.
            Mention::Global(global) => (source.bindings)
                .binary_search_by_key(&global, |binding| binding.0)
                .map_or(u32::MAX, |at| source.bindings[at].1),
            Mention::Type(at) => {
                let (declaration, definition) = details.types[at as usize];
                let name = summary.types[at as usize].name;
                let is_complete = source.complete_types.binary_search(&name).is_ok();
                return self.item(index, if is_complete { definition } else { declaration });
            }
            Mention::Distinct(node) => self.distinct.number((index, node)),
            Mention::File(file) => self.file(index, file),
            Mention::String(at) => self.strings.number(&details.strings[at as usize]),
            Mention::Line(line) => {
                let file = line.file.map(|file| self.file(index, file));
                self.lines.number(Line { file, ..line })
            }
        };
        self.word(word);
    }

    fn file(&mut self, source: u32, file: u32) -> u32 {
        let files = &self.modules[source as usize].1.files;
        let known = self.known_files.entry((source, file));
        *known.or_insert_with(|| self.files.number(&files[file as usize]))
    }
}
