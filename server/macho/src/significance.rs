//! The table of symbols whose addresses a program may compare, which keeps `ld64.lld` from
//! folding them. It folds every function of an object that has no such table.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashSet},
};

use object::{
    LittleEndian as LE,
    macho::{self, RelocationInfo},
};

use crate::{Error, Object, Result, Section, Symbol, address_of, section_of};

const SEGMENT: &str = "__DATA";
const NAME: &str = "__llvm_addrsig";

impl Object<'_> {
    /// The indexes of the symbols in the table, if there is one.
    pub fn significant_symbols(&self) -> Option<impl Iterator<Item = u32>> {
        let entries = self.sections[self.find(SEGMENT, NAME)?].relocations.iter();
        Some(entries.filter(|it| it.r_extern).map(|it| it.r_symbolnum))
    }

    /// Completes the table. A compiler's knows only of this object's comparisons, not of those in
    /// other images. Without one, only what Apple's linker would fold is left out. `is_data` knows
    /// some of the undefined symbols by name.
    pub fn guard_addresses(&mut self, is_data: fn(&[u8]) -> bool) -> Result<()> {
        let has_table = self.find(SEGMENT, NAME).is_some();
        let place = |symbol: &Symbol| (section_of(symbol), address_of(symbol));
        let foldable = self.symbols.iter().filter(|it| can_be_hidden(it));
        let foldable: HashSet<_> = foldable.map(place).collect();
        let is_significant = |symbol: &Symbol| match symbol.n_type {
            flags if flags.is_stab() || can_be_hidden(symbol) => false,
            // A program may read a section of its own as an array.
            _ if section_of(symbol)
                .and_then(|it| self.sections.get(it))
                .is_some_and(is_mixed) =>
            {
                true
            }
            flags if has_table => flags.is_ext() && !flags.is_pext() && symbol.n_sect != 0,
            // The assembler gives each section's start such a label.
            _ => !(self.name(symbol).starts_with(b"ltmp") && foldable.contains(&place(symbol))),
        };
        let symbols = (0..).zip(&self.symbols);
        let added = symbols.filter(|(_, symbol)| is_significant(symbol));
        let listed = self.significant_symbols().into_iter().flatten();
        let significant = listed.chain(added.map(|(index, _)| index));
        let functions = significant.filter(|index| self.may_be_function(*index, is_data));
        let functions: BTreeSet<_> = functions.collect();
        if let Some(table) = self.find(SEGMENT, NAME) {
            self.sections[table].relocations.clear();
        }
        self.mark_significant(functions)
    }

    /// Listing data would keep apart constant strings and Objective-C references, which every
    /// linker merges, and lld refuses symbols of the sections that it drops.
    fn may_be_function(&self, index: u32, is_data: fn(&[u8]) -> bool) -> bool {
        self.symbols.get(index as usize).is_some_and(|symbol| {
            match section_of(symbol).and_then(|index| self.sections.get(index)) {
                Some(section) => section.has_code(),
                None => symbol.n_type.typ() == macho::N_UNDF && !is_data(self.name(symbol)),
            }
        })
    }

    pub fn mark_significant(&mut self, symbols: impl IntoIterator<Item = u32>) -> Result<()> {
        let table = match self.find(SEGMENT, NAME) {
            Some(table) => table,
            None => self.add_table()?,
        };
        let entries = symbols.into_iter().map(|symbol| RelocationInfo {
            r_address: 0,
            r_symbolnum: symbol,
            r_pcrel: false,
            r_length: 3,
            r_extern: true,
            // The same number on x86-64.
            r_type: macho::ARM64_RELOC_UNSIGNED,
        });
        self.sections[table].relocations.extend(entries);
        Ok(())
    }

    fn add_table(&mut self) -> Result<usize> {
        if self.sections.len() >= usize::from(u8::MAX) {
            return Err(Error::Unsupported("255 sections"));
        }
        let table = Section::new(SEGMENT, NAME, self.free_address()?, Cow::Borrowed(&[0; 8]));
        self.sections.push(table);
        Ok(self.sections.len() - 1)
    }
}

fn is_mixed(section: &Section) -> bool {
    let flags = section.header.flags.get(LE);
    flags.contains(macho::S_ATTR_SOME_INSTRUCTIONS) && !section.is_pure_code()
}

impl Section<'_> {
    pub(crate) fn has_code(&self) -> bool {
        let is_code = self.is_pure_code()
            || is_mixed(self)
            || self.is("__TEXT", "__textcoal_nt")
            || self.is("__TEXT", "__StaticInit");
        is_code && !self.contents.is_empty()
    }
}

/// A compiler marks an inline function so if its file never looks at the address.
fn can_be_hidden(symbol: &Symbol) -> bool {
    let description = symbol.n_desc.get(LE);
    section_of(symbol).is_some() && description.contains(macho::N_WEAK_DEF | macho::N_WEAK_REF)
}
