//! One object's functions, as its listing and its bytes describe them together.

use std::ops::Range;

use ltod_jobs::{Facts, JumpTable, ListedFunction};
use ltod_macho::{Object, Symbol, address_of, section_of};
use ltod_shared::SHARD_ALIAS_MARK;
use object::macho::{self, RelocationInfo};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Result, Settings,
    arm64::{self, Relative, WORD},
    text::{Instruction, Listed, Reference, Target},
};

/// LLVM puts `__text` first, at address zero. Places in it count words.
pub const TEXT: usize = 0;

pub struct Code<'a> {
    pub(crate) object: Object<'a>,
    pub(crate) words: Vec<u32>,
    /// In address order. One whose listing does not fit its bytes is left out.
    pub(crate) functions: Vec<Function<'a>>,
    /// By word: which of the section's relocations are its own.
    relocations: Vec<Range<u32>>,
}

pub struct Function<'a> {
    pub start: u32,
    pub listed: &'a ListedFunction,
    /// The section and the address of its landing pads' table.
    pub exception_table: Option<(usize, u64)>,
}

impl Function<'_> {
    pub fn words(&self) -> Range<u32> {
        self.start..self.start + self.listed.facts.len() as u32
    }

    pub fn facts(&self, word: u32) -> Facts {
        let facts = self
            .listed
            .facts
            .get(word.wrapping_sub(self.start) as usize);
        Facts::from_bits_retain(facts.copied().unwrap_or(0))
    }

    /// Whether a jump may lead there. An unreachable block can lie at the very end.
    fn is_label(&self, word: i64) -> bool {
        let is_block = |word| self.facts(word).contains(Facts::STARTS_BLOCK);
        u32::try_from(word).is_ok_and(|word| word == self.words().end || is_block(word))
    }
}

/// A jump table's entries, and the words that they lead to.
pub struct Entries {
    pub section: usize,
    pub offset: usize,
    pub base: u32,
    pub targets: Vec<i64>,
}

impl<'a> Code<'a> {
    pub fn read(object: &'a [u8], listing: &'a [ListedFunction]) -> Result<Self> {
        let object = Object::parse(object)?;
        let mut code = Self {
            words: Vec::new(),
            functions: Vec::new(),
            relocations: Vec::new(),
            object,
        };
        let text = code.object.sections.first();
        let text = text.filter(|it| it.is("__TEXT", "__text") && it.address == 0);
        let Some(text) = text.filter(|_| !code.object.has_data_in_code()) else {
            return Ok(code);
        };
        let (words, _) = text.contents.as_chunks();
        code.words = words.iter().copied().map(u32::from_le_bytes).collect();
        code.relocations = vec![0..0; words.len()];
        for (index, relocation) in (0..).zip(&text.relocations) {
            if let Some(own) = code.relocations.get_mut(relocation.r_address as usize / 4) {
                *own = if Range::is_empty(own) {
                    index
                } else {
                    own.start
                }..index + 1;
            }
        }
        code.functions = code.find_functions(listing);
        Ok(code)
    }

    fn find_functions(&self, listing: &'a [ListedFunction]) -> Vec<Function<'a>> {
        let (object, end) = (&self.object, self.words.len() as u64 * WORD);
        let place = |it: &Symbol| Some((object.name(it), (section_of(it)?, address_of(it))));
        let places: FxHashMap<_, _> = object.symbols.iter().filter_map(place).collect();
        let labels = places.values().filter(|(section, _)| *section == TEXT);
        let mut labels: Vec<_> = labels.map(|(_, address)| *address).collect();
        labels.sort_unstable();
        let functions = listing.iter().filter_map(|listed| {
            let (section, address) = *places.get(&listed.symbol[..])?;
            let next = labels.get(labels.partition_point(|label| *label <= address));
            let function = Function {
                start: (address / WORD) as u32,
                listed,
                exception_table: places.get(&listed.exception_table[..]).copied(),
            };
            let limit = next.map_or(end, |next| end.min(*next)) / WORD;
            let padding = self
                .words
                .get(function.words().end as usize..limit as usize)?;
            let fits = section == TEXT
                && address % WORD == 0
                && padding.iter().all(|word| *word == arm64::NOP)
                && function.words().all(|word| self.agrees(&function, word))
                && listed.jump_tables.iter().all(|table| {
                    let entries = self.entries(&function, table);
                    entries.is_some_and(|it| it.targets.iter().all(|to| function.is_label(*to)))
                });
            fits.then_some(function)
        });
        let mut functions: Vec<_> = functions.collect();
        functions.sort_by_key(|function| function.start);
        functions
    }

    /// The listing counts on LLVM's table of instruction sizes, so each word is checked against it.
    fn agrees(&self, function: &Function, at: u32) -> bool {
        let (word, facts) = (self.words[at as usize], function.facts(at));
        let is_relocated = !self.relocations(at).is_empty();
        if is_relocated && self.reference(at).is_none() {
            return false;
        }
        if let Some(target) = self.local_target(at) {
            // A jump table of full words counts from its own `adr`.
            return function.is_label(target) || target == i64::from(at);
        }
        !facts.contains(Facts::MOVABLE)
            || (facts.contains(Facts::CALLS) == arm64::is_call(word)
                && facts.contains(Facts::LEAVES) == arm64::leaves(word)
                && (is_relocated || !arm64::is_page_address(word)))
    }

    pub(crate) fn relocations(&self, word: u32) -> &[RelocationInfo] {
        let own = &self.relocations[word as usize];
        &self.object.sections[TEXT].relocations[own.start as usize..own.end as usize]
    }

    /// The word to which an instruction leads without the linker's help.
    pub(crate) fn local_target(&self, at: u32) -> Option<i64> {
        let word = self.words[at as usize];
        let field = Relative::of(word).filter(|_| self.relocations(at).is_empty())?;
        Some(i64::from(at) + field.distance(word))
    }

    /// An instruction's relocation, its symbol and its addend.
    fn reference(&self, word: u32) -> Option<(&RelocationInfo, &Symbol, i32)> {
        let (addend, relocation) = match self.relocations(word) {
            [only] => (0, only),
            [first, second] if first.r_type == macho::ARM64_RELOC_ADDEND => {
                ((first.r_symbolnum << 8) as i32 >> 8, second)
            }
            _ => return None,
        };
        let is_code = relocation.r_extern && relocation.r_type != macho::ARM64_RELOC_UNSIGNED;
        let symbol = self.object.symbols.get(relocation.r_symbolnum as usize);
        Some((relocation, symbol.filter(|_| is_code)?, addend))
    }

    pub(crate) fn entries(&self, function: &Function, table: &JumpTable) -> Option<Entries> {
        let (_, symbol, addend) = self.reference(function.start + table.mention)?;
        let section = section_of(symbol)?;
        let data = self.object.sections.get(section)?;
        let address = address_of(symbol).checked_add_signed(addend.into())?;
        let offset = address.checked_sub(data.address)? as usize;
        let size = usize::from(table.entry_size);
        let bytes = (data.contents.get(offset..)?).get(..size * table.entries as usize)?;
        let base = self.local_target(function.start + table.dispatch)?;
        let distances = bytes.chunks(size).map(|entry| match *entry {
            [byte] => Some(byte.into()),
            [low, high] => Some(u16::from_le_bytes([low, high]).into()),
            _ => Some(i64::from(i32::from_le_bytes(entry.try_into().ok()?)) / WORD as i64),
        });
        Some(Entries {
            section,
            offset,
            base: base as u32,
            targets: distances
                .map(|it| Some(base + it?))
                .collect::<Option<_>>()?,
        })
    }

    /// Its functions, in terms that mean the same in every object.
    pub(crate) fn listed(&self, shard: u32, settings: Settings) -> Vec<Listed<'_>> {
        let object = &self.object;
        let place = |symbol: &Symbol| (section_of(symbol), address_of(symbol));
        let names = object
            .symbols
            .iter()
            .map(|it| (place(it), it, object.name(it)));
        let is_alias = |name| str::from_utf8(name).is_ok_and(|it| it.contains(SHARD_ALIAS_MARK));
        let aliases = names.filter(|(_, symbol, name)| symbol.n_type.is_ext() && is_alias(name));
        let aliases: FxHashMap<_, _> = aliases.map(|(place, _, name)| (place, name)).collect();
        let strings = object.find("__TEXT", "__cstring");
        let target = |index: u32, symbol: &Symbol| {
            let name = object.name(symbol);
            if symbol.n_type.is_ext() {
                return Target::Global(name);
            }
            let strings = strings.filter(|it| section_of(symbol) == Some(*it));
            if let Some(strings) = strings.filter(|_| settings.strings_are_merged)
                && let Some(text) = string_at(object, strings, address_of(symbol))
            {
                return Target::String(text);
            }
            let alias = aliases.get(&place(symbol));
            alias.map_or(Target::Local { name, shard, index }, |it| {
                Target::Global(it)
            })
        };
        let significant = object.significant_symbols().map(|symbols| {
            let symbols = symbols.filter_map(|index| object.symbols.get(index as usize));
            symbols.map(place).collect::<FxHashSet<_>>()
        });

        let instruction = |function: &Function, at: u32| {
            let reference = self.reference(at).map(|(entry, symbol, addend)| Reference {
                kind: entry.r_type.0,
                target: target(entry.r_symbolnum, symbol),
                addend,
            });
            let mut facts = function.facts(at);
            if self.local_target(at).is_some() || reference.is_some_and(|it| self.pins(&it)) {
                facts.remove(Facts::MOVABLE);
            }
            let word = self.words[at as usize];
            (Instruction { word, reference }, facts)
        };
        let listed = |function: &Function| Listed {
            start: function.start,
            instructions: (function.words().map(|at| instruction(function, at))).collect(),
            is_foldable: settings.functions_are_folded
                && significant.as_ref().is_some_and(|significant| {
                    !significant.contains(&(Some(TEXT), u64::from(function.start) * WORD))
                }),
        };
        self.functions.iter().map(listed).collect()
    }

    /// Whether an instruction with this reference must stay in its function.
    fn pins(&self, reference: &Reference) -> bool {
        match reference.target {
            // Linkers replace such a call, and describe its place.
            Target::Global(name) => name.starts_with(b"___dtrace_"),
            _ => false,
        }
    }
}

/// `None` unless a string starts there.
fn string_at<'a>(object: &'a Object, section: usize, address: u64) -> Option<&'a [u8]> {
    let section = &object.sections[section];
    let offset = address.checked_sub(section.address)? as usize;
    let (before, text) = section.contents.split_at_checked(offset)?;
    let text = text.split(|byte| *byte == 0).next();
    text.filter(|_| before.last().is_none_or(|byte| *byte == 0))
}
