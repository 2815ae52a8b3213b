//! Lists of address ranges, and of the locations of a variable.

use gimli::Reader as _;
use ltod_macho::Object;

use super::CodeMoves;
use crate::{
    Error, Result,
    bytes::{Cursor, read_contribution},
    sections::Dwarf,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Ranges,
    Locations,
}

/// What one unit needs to read its lists.
pub struct Lists<'a> {
    old: &'a Object<'a>,
    pub moves: &'a CodeMoves,
    version: u16,
    pub base: u64,
    // Where its part of each table starts.
    pub addresses: usize,
    pub ranges: usize,
    pub locations: usize,
}

impl<'a> Lists<'a> {
    pub fn new(old: &'a Object<'a>, moves: &'a CodeMoves, version: u16) -> Self {
        Self {
            old,
            moves,
            version,
            base: 0,
            addresses: 0,
            ranges: 0,
            locations: 0,
        }
    }

    pub fn address(&self, index: u64) -> Result<u64> {
        let at = self.addresses + 8 * index as usize;
        Ok(Cursor::at(self.old.dwarf("__debug_addr"), at)?.fixed(8)?.1)
    }

    fn section(&self, kind: Kind) -> &'static str {
        match (kind, self.version >= 5) {
            (Kind::Ranges, false) => "__debug_ranges",
            (Kind::Ranges, true) => "__debug_rnglists",
            (Kind::Locations, false) => "__debug_loc",
            (Kind::Locations, true) => "__debug_loclists",
        }
    }

    pub fn follow_nth(&self, kind: Kind, index: usize, new: &mut Object) -> Result<()> {
        let table = match kind {
            Kind::Ranges => self.ranges,
            Kind::Locations => self.locations,
        };
        let section = self.old.dwarf(self.section(kind));
        let (_, offset) = Cursor::at(section, table + 4 * index)?.fixed(4)?;
        self.follow(kind, table + offset as usize, new)
    }

    pub fn follow(&self, kind: Kind, offset: usize, new: &mut Object) -> Result<()> {
        let list = Cursor::at(self.old.dwarf(self.section(kind)), offset)?;
        let out = new.dwarf_mut(self.section(kind));
        match self.version >= 5 {
            true => self.follow_tagged(kind, list, out),
            false => self.follow_pairs(kind, list, out),
        }
    }

    /// A variable must not be said to lie where an outlined instruction has yet to put it.
    fn offsets(&self, kind: Kind, base: u64, start: u64, end: u64) -> (u64, u64) {
        let end = self.moves.end(base + end);
        let start = match kind {
            Kind::Ranges => self.moves.start(base + start),
            Kind::Locations => self.moves.settled(base + start),
        };
        let base = self.moves.start(base);
        (
            start.min(end).saturating_sub(base),
            end.saturating_sub(base),
        )
    }

    fn follow_pairs(&self, kind: Kind, mut list: Cursor, out: &mut [u8]) -> Result<()> {
        let mut base = self.base;
        loop {
            let ((first, start), (second, end)) = (list.fixed(8)?, list.fixed(8)?);
            match (start, end) {
                (0, 0) => return Ok(()),
                (u64::MAX, _) => base = end,
                _ => {
                    let (start, end) = self.offsets(kind, base, start, end);
                    // An empty range must not read as the list's end.
                    let nudge = u64::from(end == 0);
                    first.set(out, start + nudge)?;
                    second.set(out, end + nudge)?;
                    if kind == Kind::Locations {
                        let size = list.rest.read_u16()?;
                        list.rest.skip(size.into())?;
                    }
                }
            }
        }
    }

    /// The two kinds number their first entries alike, and LLVM writes no others.
    fn follow_tagged(&self, kind: Kind, mut list: Cursor, out: &mut [u8]) -> Result<()> {
        let mut base = self.base;
        loop {
            match gimli::DwRle(list.rest.read_u8()?) {
                gimli::DW_RLE_end_of_list => return Ok(()),
                gimli::DW_RLE_base_addressx => {
                    base = self.address(list.rest.read_uleb128()?)?;
                    continue;
                }
                gimli::DW_RLE_startx_length => {
                    let start = self.address(list.rest.read_uleb128()?)?;
                    let (field, length) = list.variable()?;
                    field.set_variable(out, self.moves.length(start, length))?;
                }
                gimli::DW_RLE_offset_pair => {
                    let ((first, start), (second, end)) = (list.variable()?, list.variable()?);
                    let (start, end) = self.offsets(kind, base, start, end);
                    first.set_variable(out, start)?;
                    second.set_variable(out, end)?;
                }
                _ => return Err(Error::Unsupported("a list entry of an unknown kind")),
            }
            if kind == Kind::Locations {
                let size = list.rest.read_uleb128()?;
                list.rest.skip(size as usize)?;
            }
        }
    }
}

pub fn follow_address_ranges(old: &Object, new: &mut Object, moves: &CodeMoves) -> Result<()> {
    /// What follows a table's length, up to its first pair.
    const HEADER_SIZE: usize = 12;
    let mut tables = Cursor::at(old.dwarf("__debug_aranges"), 0)?;
    while !tables.rest.is_empty() {
        let rest = read_contribution(&mut tables.rest)?;
        let mut table = Cursor { rest, ..tables };
        table.rest.skip(HEADER_SIZE)?;
        while !table.rest.is_empty() {
            let ((_, start), (field, length)) = (table.fixed(8)?, table.fixed(8)?);
            let out = new.dwarf_mut("__debug_aranges");
            field.set(out, moves.length(start, length))?;
        }
    }
    Ok(())
}
