//! Unwind info, compact and in DWARF, and the tables of landing pads.

use gimli::{DwCfa, Reader as _};
use ltod_macho::{Object, Section, address_of};
use object::macho::ARM64_RELOC_SUBTRACTOR;
use rustc_hash::FxHashMap;

use super::CodeMoves;
use crate::{
    Error, Result,
    bytes::{Cursor, read_contribution},
};

pub fn follow(old: &Object, new: &mut Object, moves: &CodeMoves) -> Result<()> {
    for (section, out) in old.sections.iter().zip(&mut new.sections) {
        if section.is("__LD", "__compact_unwind") {
            follow_compact(section, out.contents.to_mut(), moves)?;
        } else if section.is("__TEXT", "__eh_frame") || section.is("__DWARF", "__debug_frame") {
            follow_frames(old, section, out.contents.to_mut(), moves)?;
        }
    }
    Ok(())
}

fn follow_compact(section: &Section, out: &mut [u8], moves: &CodeMoves) -> Result<()> {
    /// The encoding, the personality routine and the table of landing pads.
    const REST_OF_ENTRY: usize = 20;
    let mut entries = Cursor::at(&section.contents, 0)?;
    while !entries.rest.is_empty() {
        let ((_, start), (field, length)) = (entries.fixed(8)?, entries.fixed(4)?);
        field.set(out, moves.length(start, length))?;
        entries.rest.skip(REST_OF_ENTRY)?;
    }
    Ok(())
}

/// What the descriptions that follow a common entry need of it.
#[derive(Clone, Copy)]
struct Common {
    is_augmented: bool,
    instruction_size: u64,
}

fn follow_frames(old: &Object, section: &Section, out: &mut [u8], moves: &CodeMoves) -> Result<()> {
    let is_for_exceptions = section.is("__TEXT", "__eh_frame");
    // What each field's relocations add to it.
    let mut relocated = FxHashMap::<usize, u64>::default();
    for entry in section.relocations.iter().filter(|entry| entry.r_extern) {
        let symbol = old.symbols.get(entry.r_symbolnum as usize);
        let address = symbol.map_or(0, address_of);
        let sum = relocated.entry(entry.r_address as usize).or_default();
        *sum = match entry.r_type {
            ARM64_RELOC_SUBTRACTOR => sum.wrapping_sub(address),
            _ => sum.wrapping_add(address),
        };
    }
    let mut commons = FxHashMap::default();
    let mut entries = Cursor::at(&section.contents, 0)?;
    while !entries.rest.is_empty() {
        let offset = entries.offset() as u64;
        let rest = read_contribution(&mut entries.rest)?;
        let mut entry = Cursor { rest, ..entries };
        let (link_field, link) = entry.fixed(4)?;
        if link
            == if is_for_exceptions {
                0
            } else {
                u32::MAX.into()
            }
        {
            commons.insert(offset, read_common(entry)?);
            continue;
        }
        let (field, value) = entry.fixed(8)?;
        let mut start = value.wrapping_add(*relocated.get(&field.0.start).unwrap_or(&0));
        let mut common = link;
        if is_for_exceptions {
            if !relocated.contains_key(&field.0.start) {
                return Err(Error::Unsupported("a frame that names no function"));
            }
            start = start.wrapping_add(section.address + field.0.start as u64);
            common = (link_field.0.start as u64).wrapping_sub(link);
        }
        let common = commons.get(&common);
        let common = *common.ok_or(Error::Malformed("a frame has no common entry"))?;
        let (field, length) = entry.fixed(8)?;
        field.set(out, moves.length(start, length))?;
        if common.is_augmented {
            let size = entry.rest.read_uleb128()?;
            entry.rest.skip(size as usize)?;
        }
        follow_rules(entry, start, common.instruction_size, out, moves)?;
    }
    Ok(())
}

fn read_common(mut entry: Cursor) -> Result<Common> {
    let version = entry.rest.read_u8()?;
    let augmentation = entry.rest.read_null_terminated_slice()?;
    entry.rest.skip(if version >= 4 { 2 } else { 0 })?;
    Ok(Common {
        is_augmented: augmentation.starts_with(b"z"),
        instruction_size: entry.rest.read_uleb128()?.max(1),
    })
}

fn follow_rules(
    mut rules: Cursor,
    mut address: u64,
    unit: u64,
    out: &mut [u8],
    moves: &CodeMoves,
) -> Result<()> {
    /// Three opcodes leave these bits to an operand.
    const OPERAND: u8 = 0x3f;
    while !rules.rest.is_empty() {
        let (opcode_field, byte) = rules.fixed(1)?;
        let opcode = match byte as u8 & !OPERAND {
            0 => DwCfa(byte as u8),
            short => DwCfa(short),
        };
        let (field, delta, fixed_bits) = match opcode {
            gimli::DW_CFA_advance_loc => (opcode_field, byte & u64::from(OPERAND), opcode.0),
            gimli::DW_CFA_advance_loc1
            | gimli::DW_CFA_advance_loc2
            | gimli::DW_CFA_advance_loc4 => {
                let (field, delta) = rules.fixed(1 << (opcode.0 - gimli::DW_CFA_advance_loc1.0))?;
                (field, delta, 0)
            }
            _ => {
                skip_operands(opcode, &mut rules)?;
                continue;
            }
        };
        let moved = moves.length(address, delta * unit) / unit;
        field.set(out, moved | u64::from(fixed_bits))?;
        address += delta * unit;
    }
    Ok(())
}

fn skip_operands(opcode: DwCfa, rules: &mut Cursor) -> Result<()> {
    let (numbers, has_block) = match opcode {
        gimli::DW_CFA_nop
        | gimli::DW_CFA_restore
        | gimli::DW_CFA_remember_state
        | gimli::DW_CFA_restore_state
        | gimli::DW_CFA_AARCH64_negate_ra_state => (0, false),
        gimli::DW_CFA_offset
        | gimli::DW_CFA_restore_extended
        | gimli::DW_CFA_undefined
        | gimli::DW_CFA_same_value
        | gimli::DW_CFA_def_cfa_register
        | gimli::DW_CFA_def_cfa_offset
        | gimli::DW_CFA_def_cfa_offset_sf
        | gimli::DW_CFA_GNU_args_size => (1, false),
        gimli::DW_CFA_offset_extended
        | gimli::DW_CFA_offset_extended_sf
        | gimli::DW_CFA_register
        | gimli::DW_CFA_def_cfa
        | gimli::DW_CFA_def_cfa_sf
        | gimli::DW_CFA_val_offset
        | gimli::DW_CFA_val_offset_sf => (2, false),
        gimli::DW_CFA_def_cfa_expression => (0, true),
        gimli::DW_CFA_expression | gimli::DW_CFA_val_expression => (1, true),
        _ => return Err(Error::Unsupported("an unknown rule for unwinding")),
    };
    for _ in 0..numbers {
        rules.rest.skip_leb128()?;
    }
    if has_block {
        let size = rules.rest.read_uleb128()?;
        rules.rest.skip(size as usize)?;
    }
    Ok(())
}

/// `old` and `out` start with the table of the function at `function`.
pub fn follow_exception_table(
    old: &[u8],
    out: &mut [u8],
    function: u64,
    moves: &CodeMoves,
) -> Result<()> {
    let mut table = Cursor::at(old, 0)?;
    let (pads_start, types) = (table.rest.read_u8()?, table.rest.read_u8()?);
    if types != gimli::DW_EH_PE_omit.0 {
        table.rest.skip_leb128()?;
    }
    if pads_start != gimli::DW_EH_PE_omit.0 || table.rest.read_u8()? != gimli::DW_EH_PE_uleb128.0 {
        return Err(Error::Unsupported("landing pads in an unknown form"));
    }
    let size = table.rest.read_uleb128()?;
    table.rest.truncate(size as usize)?;
    let offset = |old: u64| moves.start(function + old) - moves.start(function);
    while !table.rest.is_empty() {
        let (field, start) = table.variable()?;
        field.set_variable(out, offset(start))?;
        let (field, length) = table.variable()?;
        field.set_variable(out, moves.length(function + start, length))?;
        let (field, pad) = table.variable()?;
        field.set_variable(out, offset(pad))?;
        table.rest.skip_leb128()?;
    }
    Ok(())
}
