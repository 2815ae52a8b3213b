//! Patches `__debug_info` in place: ranks, string offsets and line table offsets are all four bytes.

use gimli::{
    Abbreviations, Attribute, AttributeSpecification, AttributeValue, DebugAbbrev, DebugInfo, DwAt,
    LittleEndian, UnitHeader,
};
use ltod_jobs::DebugSubstitutions;
use rustc_hash::FxHashMap;

use crate::bytes::{Moves, Output, Reader, offset32, require_32_bit};
use crate::placeholder::{Placeholder, real_line, real_string};
use crate::strings::StringPool;
use crate::{Error, Result};

pub struct Entries<'a> {
    pub contents: Vec<u8>,
    units: Vec<Unit<'a>>,
}

/// What ties a unit to its line table.
#[derive(Default)]
struct Unit<'a> {
    /// The real `DW_AT_comp_dir`. Only needed, and only read, before DWARF 5.
    directory: &'a [u8],
    line_table: Option<LineTableField>,
    sequences: Vec<LineTableField>,
}

#[derive(Clone, Copy)]
struct LineTableField {
    at: usize,
    value: u32,
}

impl<'a> Entries<'a> {
    /// The compilation directory of each line table, by the table's old offset.
    pub fn directories(&self) -> FxHashMap<usize, &'a [u8]> {
        self.units
            .iter()
            .filter_map(|unit| Some((unit.line_table?.value as usize, unit.directory)))
            .collect()
    }

    pub fn move_line_tables(&mut self, moves: &Moves) -> Result<()> {
        let units = self.units.iter();
        for field in units.flat_map(|unit| unit.line_table.iter().chain(&unit.sequences)) {
            self.contents
                .set_word(field.at, moves.follow(field.value)?)?;
        }
        Ok(())
    }
}

pub fn restore<'a>(
    info: &[u8],
    abbrev: &[u8],
    strings: &mut StringPool<'a>,
    substitutions: &'a DebugSubstitutions,
) -> Result<Entries<'a>> {
    let mut patcher = Patcher {
        contents: info.to_vec(),
        strings,
        substitutions,
    };
    let mut units = Vec::new();
    for_each_unit(info, abbrev, |header, abbreviations| {
        units.push(patcher.patch_unit(header, abbreviations)?);
        Ok(())
    })?;
    let contents = patcher.contents;
    Ok(Entries { contents, units })
}

pub fn for_each_unit(
    info: &[u8],
    abbrev: &[u8],
    mut visit: impl FnMut(&UnitHeader<Reader>, &Abbreviations) -> Result<()>,
) -> Result<()> {
    // Parsing the abbreviations costs more than most units do, and LLVM's units share one table.
    let abbrev = DebugAbbrev::new(abbrev, LittleEndian);
    let mut table = (None, Abbreviations::default());
    let mut headers = DebugInfo::new(info, LittleEndian).units();
    while let Some(header) = headers.next()? {
        require_32_bit(header.format())?;
        let offset = Some(header.debug_abbrev_offset());
        if table.0 != offset {
            table = (offset, header.abbreviations(&abbrev)?);
        }
        visit(&header, &table.1)?;
    }
    Ok(())
}

/// The offset of one function's part of a line table.
const DW_AT_LLVM_STMT_SEQUENCE: DwAt = DwAt(0x3e0c);

pub fn leads_to_lines(name: DwAt) -> bool {
    name == gimli::DW_AT_stmt_list || name == DW_AT_LLVM_STMT_SEQUENCE
}

struct Patcher<'a, 'pool> {
    contents: Vec<u8>,
    strings: &'pool mut StringPool<'a>,
    substitutions: &'a DebugSubstitutions,
}

impl<'a> Patcher<'a, '_> {
    fn patch_unit(
        &mut self,
        header: &UnitHeader<Reader>,
        abbreviations: &Abbreviations,
    ) -> Result<Unit<'a>> {
        let mut unit = Unit::default();
        let mut entries = header.entries_raw(abbreviations, None)?;
        while !entries.is_empty() {
            let Some(abbreviation) = entries.read_abbreviation()? else {
                continue;
            };
            let mut specs = abbreviation.attributes();
            while let Some(next) = specs.iter().position(may_change) {
                entries.skip_attributes(&specs[..next])?;
                let at = header.offset().0 + entries.next_offset().0;
                let attribute = entries.read_attribute_inline(specs[next])?;
                self.patch_attribute(at, &attribute, &mut unit)?;
                specs = &specs[next + 1..];
            }
            entries.skip_attributes(specs)?;
        }
        Ok(unit)
    }

    fn patch_attribute(
        &mut self,
        at: usize,
        attribute: &Attribute<Reader>,
        unit: &mut Unit<'a>,
    ) -> Result<()> {
        if attribute.form() == gimli::DW_FORM_indirect {
            return Err(Error::Unsupported("an indirect form"));
        }
        match (attribute.name(), attribute.raw_value()) {
            (name, AttributeValue::DebugStrRef(offset)) => {
                if name == gimli::DW_AT_comp_dir {
                    let directory = self.strings.original(offset.0)?;
                    unit.directory = real_string(directory, self.substitutions)?;
                }
                if let Some(real) = self.strings.replace(offset.0)? {
                    self.contents.set_word(at, real.offset)?;
                }
            }
            (_, AttributeValue::String(text)) if Placeholder::whole(text.slice()).is_some() => {
                return Err(Error::Unsupported("a placeholder outside the string pool"));
            }
            (gimli::DW_AT_stmt_list, AttributeValue::SecOffset(offset)) => {
                let value = offset32(offset)?;
                unit.line_table = Some(LineTableField { at, value });
            }
            (DW_AT_LLVM_STMT_SEQUENCE, AttributeValue::SecOffset(offset)) => {
                let value = offset32(offset)?;
                unit.sequences.push(LineTableField { at, value });
            }
            (gimli::DW_AT_stmt_list, _) => {
                return Err(Error::Malformed("DW_AT_stmt_list is no offset"));
            }
            (_, AttributeValue::Data4(line)) => {
                let line = real_line(line.into(), self.substitutions)?;
                self.contents.set_word(at, line)?;
            }
            _ if attribute.udata_value() >= Some(DebugSubstitutions::FIRST_RANK.into()) => {
                return Err(Error::Unsupported("a rank that is not four bytes long"));
            }
            _ => {}
        }
        Ok(())
    }
}

fn may_change(spec: &AttributeSpecification) -> bool {
    matches!(spec.form(), gimli::DW_FORM_strp | gimli::DW_FORM_string)
        || matches!(spec.name(), gimli::DW_AT_decl_line | gimli::DW_AT_call_line)
        || leads_to_lines(spec.name())
}
