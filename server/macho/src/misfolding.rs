//! Keeps `ld64.lld` 22 from folding functions that differ.
//!
//! It groups functions by a hash that adds up what they refer to, so `a - b` and `b - a` meet in one
//! group. It then fails to part them in two ways:
//!
//! - Its first pass over references takes all data for equal, and a second follows only if the first
//!   parted some group. [`Object::folding_decoy`] is such a group.
//! - It never compares the offsets of two symbols in one atom. [`Object::guard_users_of`] keeps
//!   the functions that could be confused so from being folded.

use std::{borrow::Cow, collections::BTreeSet};

use object::{
    LittleEndian as LE,
    macho::{self, RelocationInfo},
};

use crate::{Object, Result, Section, Symbol, address_of, section_of};

impl Object<'_> {
    /// Two equal words that refer to unequal sections. They end up in `__text`, without a name.
    pub fn folding_decoy(cpu: macho::CpuType) -> Result<Self> {
        let mut object = Self::with_code(cpu, Vec::new());
        let base = object.add_hidden_symbol("___dso_handle", None)?;
        let subtractor = match cpu {
            macho::CPU_TYPE_ARM64 => macho::ARM64_RELOC_SUBTRACTOR,
            _ => macho::X86_64_RELOC_SUBTRACTOR,
        };
        let relocation = |r_symbolnum, r_extern, r_type| RelocationInfo {
            r_address: 0,
            r_symbolnum,
            r_pcrel: false,
            r_length: 2,
            r_extern,
            r_type,
        };
        // By this name it counts as code, although it is kept from dead stripping.
        let mut empty = Section::new("__TEXT", "__StaticInit", 0, Cow::Borrowed(&[]));
        let flags = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_NO_DEAD_STRIP;
        empty.header.flags.set(LE, flags);
        let leading_to = |section| Section {
            contents: Cow::Borrowed(&[0; 4]),
            relocations: vec![
                relocation(base, true, subtractor),
                relocation(section, false, macho::ARM64_RELOC_UNSIGNED),
            ],
            ..empty.clone()
        };
        object.sections = vec![leading_to(1), leading_to(3), empty.clone()];
        Ok(object)
    }

    /// The names of the symbols whose atom has another at a different address.
    pub fn names_sharing_atoms(&self) -> impl Iterator<Item = &[u8]> {
        let symbols = self.symbols_sharing_atoms().into_iter();
        symbols.map(|index| self.name(&self.symbols[index as usize]))
    }

    /// Marks as significant each atom of code that refers to two symbols which share atoms. A sum
    /// with only one such offset tells it. `is_shared` judges the symbols by name.
    pub fn guard_users_of(&mut self, is_shared: impl Fn(&[u8]) -> bool) -> Result<()> {
        let mut shared = self.symbols_sharing_atoms();
        let named = (0..).zip(&self.symbols);
        let named = named.filter(|(_, it)| it.n_type.is_ext() && is_shared(self.name(it)));
        shared.extend(named.map(|(index, _)| index));

        let heads: Vec<_> = self.atoms().iter().map(|atom| atom[0]).collect();
        let mut uses = BTreeSet::new();
        for (number, section) in self.sections.iter().enumerate() {
            let relocations = section.relocations.iter().filter(|_| section.has_code());
            for it in relocations.filter(|it| it.r_extern && shared.contains(&it.r_symbolnum)) {
                let place = (Some(number), section.address + u64::from(it.r_address));
                let before = &heads[..heads.partition_point(|head| self.place(*head) <= place)];
                uses.extend(before.last().map(|head| (*head, it.r_symbolnum)));
            }
        }
        let uses = Vec::from_iter(uses);
        let users = uses.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1);
        self.mark_significant(users.map(|it| it[0].0))
    }

    fn symbols_sharing_atoms(&self) -> BTreeSet<u32> {
        let mut atoms = self.atoms();
        atoms.retain(|atom| self.place(atom[0]) != self.place(atom[atom.len() - 1]));
        atoms.into_iter().flatten().collect()
    }

    /// The symbols of each piece that a linker moves as one, in the order of their places.
    fn atoms(&self) -> Vec<Vec<u32>> {
        let flags = self.header.flags.get(LE);
        let is_divided = flags.contains(macho::MH_SUBSECTIONS_VIA_SYMBOLS);
        let is_inner = |it: &Symbol| it.n_desc.get(LE).contains(macho::N_ALT_ENTRY);
        let defined = (0..).zip(&self.symbols);
        let defined = defined.filter(|(_, it)| section_of(it).is_some());
        let mut sorted: Vec<_> = defined
            .map(|(index, it)| (self.place(index), is_inner(it), index))
            .collect();
        sorted.sort_unstable();
        let atoms = sorted.chunk_by(|(earlier, ..), (later, is_inner, _)| {
            earlier.0 == later.0 && (!is_divided || *is_inner || earlier == later)
        });
        atoms
            .map(|atom| atom.iter().map(|it| it.2).collect())
            .collect()
    }

    fn place(&self, index: u32) -> (Option<usize>, u64) {
        let symbol = &self.symbols[index as usize];
        (section_of(symbol), address_of(symbol))
    }
}
