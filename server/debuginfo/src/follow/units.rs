//! The entries of `__debug_info` that hold a length, or lead to a list.

use gimli::{Attribute, AttributeSpecification, AttributeValue as Value, DwAt, UnitHeader};
use ltod_macho::Object;

use super::{
    CodeMoves,
    lists::{Kind, Lists},
};
use crate::{
    Error, Result,
    bytes::{Field, Moves, Reader},
    entries::{for_each_unit, leads_to_lines},
    sections::Dwarf,
};

pub fn follow(old: &Object, new: &mut Object, moves: &CodeMoves, lines: &Moves) -> Result<()> {
    let (info, abbrev) = (old.dwarf("__debug_info"), old.dwarf("__debug_abbrev"));
    for_each_unit(info, abbrev, |header, abbreviations| {
        let mut lists = Lists::new(old, moves, header.version());
        let mut entries = header.entries_raw(abbreviations, None)?;
        let mut attributes = Vec::new();
        while !entries.is_empty() {
            let is_unit = entries.next_depth() == 0;
            let Some(abbreviation) = entries.read_abbreviation()? else {
                continue;
            };
            let specs = abbreviation.attributes();
            if !specs.iter().any(|spec| may_change(spec, header)) {
                entries.skip_attributes(specs)?;
                continue;
            }
            attributes.clear();
            for spec in specs {
                let start = header.offset().0 + entries.next_offset().0;
                let attribute = entries.read_attribute_inline(*spec)?;
                let end = header.offset().0 + entries.next_offset().0;
                attributes.push((Field(start..end), attribute));
            }
            follow_entry(&attributes, is_unit, &mut lists, lines, new)?;
        }
        Ok(())
    })
}

fn may_change(spec: &AttributeSpecification, header: &UnitHeader<Reader>) -> bool {
    let is_old_offset = header.version() < 4 && spec.form() == gimli::DW_FORM_data4;
    let lists = [
        gimli::DW_FORM_sec_offset,
        gimli::DW_FORM_loclistx,
        gimli::DW_FORM_rnglistx,
    ];
    is_old_offset || lists.contains(&spec.form()) || spec.name() == gimli::DW_AT_high_pc
}

fn follow_entry(
    attributes: &[(Field, Attribute<Reader>)],
    is_unit: bool,
    lists: &mut Lists,
    lines: &Moves,
    new: &mut Object,
) -> Result<()> {
    for (_, attribute) in attributes.iter().filter(|_| is_unit) {
        match attribute.value() {
            Value::DebugAddrBase(base) => lists.addresses = base.0,
            Value::DebugLocListsBase(base) => lists.locations = base.0,
            Value::DebugRngListsBase(base) => lists.ranges = base.0,
            _ => {}
        }
    }
    let find = |name: DwAt| attributes.iter().find(|(_, it)| it.name() == name);
    let low = match find(gimli::DW_AT_low_pc).map(|(_, low)| low.value()) {
        None => 0,
        Some(Value::Addr(address)) => address,
        Some(Value::DebugAddrIndex(index)) => lists.address(index.0 as u64)?,
        Some(_) => return Err(Error::Unsupported("an address of an unknown form")),
    };
    if is_unit {
        lists.base = low;
    }
    for (field, attribute) in attributes {
        let value = match (attribute.name(), attribute.value()) {
            (gimli::DW_AT_high_pc, Value::Addr(high)) => {
                lists.moves.start(low) + lists.moves.length(low, high - low)
            }
            (gimli::DW_AT_high_pc, Value::Udata(length)) => lists.moves.length(low, length),
            (name, _) if leads_to_lines(name) => {
                let offset = attribute.offset_value();
                let offset = offset.ok_or(Error::Malformed("a line table has no offset"))?;
                lines.follow(offset as u32)?.into()
            }
            (_, list) => {
                match list {
                    Value::LocationListsRef(at) => lists.follow(Kind::Locations, at.0, new)?,
                    Value::RangeListsRef(at) => lists.follow(Kind::Ranges, at.0, new)?,
                    Value::DebugLocListsIndex(at) => {
                        lists.follow_nth(Kind::Locations, at.0, new)?
                    }
                    Value::DebugRngListsIndex(at) => lists.follow_nth(Kind::Ranges, at.0, new)?,
                    _ => {}
                }
                continue;
            }
        };
        field.set(new.dwarf_mut("__debug_info"), value)?;
    }
    Ok(())
}
