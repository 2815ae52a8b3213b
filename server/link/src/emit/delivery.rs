//! The last look at the emitter's binary: what it has lost is put back, and what is still wrong is
//! refused.

use std::ops::Range;

use anyhow::Result;
use ltod_shared::{OUTLINED_PREFIX, SHARD_ALIAS_MARK, image, ld64::flag};
use object::{
    LittleEndian as LE, macho,
    read::macho::{Section, Segment},
};
use rustc_hash::FxHashMap;

use super::{
    layout::Layout,
    program::Program,
    unwind::{Function, Table},
};
use crate::{
    error::failed,
    read::{Frame, mach_o::text},
    resolve::{CLASS_STUB, MADE_BY_THE_EMITTER},
};

/// Returns the lowest offset that has changed, if any.
pub fn check(binary: &mut [u8], program: &Program, layout: &Layout) -> Result<Option<usize>> {
    check_imports(binary)?;
    let changed = [
        mend_unwind_info(binary, program, layout)?,
        restore_swift_version(binary, program)?,
    ];
    Ok(changed.into_iter().flatten().min())
}

/// With `-undefined dynamic_lookup` such a name would fail only when the program starts.
fn check_imports(binary: &mut [u8]) -> Result<()> {
    let mut left = None;
    image::edit_symbols(binary, |symbol, name| {
        if !symbol.n_type.is_stab() && symbol.n_type.typ() == macho::N_UNDF {
            let name = text(name);
            let mut prefixes = MADE_BY_THE_EMITTER
                .iter()
                .chain(&[CLASS_STUB, OUTLINED_PREFIX]);
            if name.contains(SHARD_ALIAS_MARK) || prefixes.any(|it| name.starts_with(it)) {
                left.get_or_insert(name);
            }
        }
    })?;
    left.map_or(Ok(()), |name| {
        Err(failed(format!(
            "the output would import {name}, which only a linker can define"
        )))
    })
}

fn mend_unwind_info(
    binary: &mut [u8],
    program: &Program,
    layout: &Layout,
) -> Result<Option<usize>> {
    let frames = program.particulars().flat_map(|(owner, object)| {
        (object.frames.iter()).map(move |frame| ((owner, frame.name), frame))
    });
    let frames: FxHashMap<_, _> = frames.collect();
    let header = header_address(binary)?;
    let has_thunks = program.options.flags.last(flag::ICF) == Some("safe_thunks");
    let functions = layout.symbols.iter().filter_map(|symbol| {
        let frame = frames.get(&(symbol.owner, Frame::hash(&symbol.name)))?;
        // A function that has become a jump to its twin is not the one that its object describes.
        if has_thunks && symbol.size < frame.length.into() {
            return None;
        }
        let start = u32::try_from(symbol.address.checked_sub(header)?).ok()?;
        Some(Function {
            name: &symbol.name,
            place: start..start.saturating_add(frame.length),
            encoding: frame.encoding,
        })
    });
    let mut functions: Vec<_> = functions.collect();
    functions.sort_by_key(|it| (it.place.start, std::cmp::Reverse(it.place.end)));

    let section = find_section(binary, b"__unwind_info")?.unwrap_or_default();
    let mut table = match section.is_empty() {
        true => Table::default(),
        false => Table::read(&binary[section.clone()])?,
    };
    let changed = table.mend(&functions);
    if changed {
        table.write(&mut binary[section.clone()])?;
        table = Table::read(&binary[section.clone()])?;
    }
    match table.lacks(&functions, program.options.target.dwarf_unwind_mode()) {
        Some(name) => Err(failed(format!("{name} would lack its unwind entry"))),
        None => Ok(changed.then_some(section.start)),
    }
}

/// The Objective-C runtime reads the oldest version of Swift in an image. The emitter writes none.
fn restore_swift_version(binary: &mut [u8], program: &Program) -> Result<Option<usize>> {
    const FIELD: Range<usize> = 6..8;
    let versions = program.particulars().map(|(_, it)| it.swift_version);
    let oldest = versions.filter(|version| *version != 0).min();
    let section = find_section(binary, b"__objc_imageinfo")?.filter(|it| it.len() >= FIELD.end);
    Ok(oldest.zip(section).map(|(version, section)| {
        binary[section.clone()][FIELD].copy_from_slice(&version.to_le_bytes());
        section.start
    }))
}

fn header_address(binary: &[u8]) -> Result<u64> {
    for command in image::commands(binary)? {
        if let Some((segment, _)) = command.segment_64()?
            && matches!(segment.file_range(LE), (0, 1..))
        {
            return Ok(segment.vmaddr(LE));
        }
    }
    Ok(0)
}

/// Its place in the file.
fn find_section(binary: &[u8], name: &[u8]) -> Result<Option<Range<usize>>> {
    for command in image::commands(binary)? {
        if let Some((segment, sections)) = command.segment_64()?
            && let Some(found) = segment
                .sections(LE, sections)?
                .iter()
                .find(|it| it.name() == name)
        {
            let start = found.offset(LE) as usize;
            let place = start..start + found.size(LE) as usize;
            return Ok(Some(place).filter(|place| place.end <= binary.len()));
        }
    }
    Ok(None)
}
