//! Edits to Mach-O files that keep every size and offset.

use anyhow::{Context, Result};
use ltod_shared::image::{commands, edit_symbols};
use object::{
    LittleEndian as LE,
    macho::{self, Nlist64},
    pod,
};
use rustc_hash::FxHashSet;

use super::stage::Stage;
use crate::read::mach_o::text;

/// Makes some of an object's definitions private externals.
pub fn hide_symbols(object: &mut [u8], names: &FxHashSet<&str>) -> Result<()> {
    edit_definitions(object, names, |symbol| symbol.n_type |= macho::N_PEXT)
}

/// Of weak definitions, which may be hidden outright or whenever the linker sees fit.
pub fn reveal_symbols(object: &mut [u8], names: &FxHashSet<&str>) -> Result<()> {
    edit_definitions(object, names, |symbol| {
        symbol.n_type.0 &= !macho::N_PEXT.0;
        let mut description = symbol.n_desc.get(LE);
        description.0 &= !macho::N_WEAK_REF.0;
        symbol.n_desc.set(LE, description);
    })
}

pub fn weaken_symbols(object: &mut [u8], names: &FxHashSet<&str>) -> Result<()> {
    edit_definitions(object, names, |symbol| {
        symbol
            .n_desc
            .set(LE, symbol.n_desc.get(LE) | macho::N_WEAK_DEF);
    })
}

fn edit_definitions(
    object: &mut [u8],
    names: &FxHashSet<&str>,
    edit: fn(&mut Nlist64<LE>),
) -> Result<()> {
    edit_symbols(object, |symbol, name| {
        let flags = symbol.n_type;
        let is_reference = flags.typ() == macho::N_UNDF && symbol.n_value.get(LE) == 0;
        if !flags.is_stab() && flags.is_ext() && !is_reference && names.contains(&*text(name)) {
            edit(symbol);
        }
    })
}

/// The emitter drops the unwind entries of any section that does not claim to hold only code.
pub fn mark_as_code(object: &mut [u8], sections: &[u8]) -> Result<()> {
    let mut segments = commands(object)?.into_iter();
    let segment = segments.find(|command| command.cmd() == macho::LC_SEGMENT_64);
    let headers = segment.map_or(0, |it| {
        it.offset() as usize + size_of::<macho::SegmentCommand64<LE>>()
    });
    for index in sections {
        let at = headers + usize::from(*index) * size_of::<macho::Section64<LE>>();
        let header = object
            .get_mut(at..)
            .and_then(|rest| pod::from_bytes_mut(rest).ok());
        let (header, _): (&mut macho::Section64<LE>, _) = header.context("a section is missing")?;
        header
            .flags
            .set(LE, header.flags.get(LE) | macho::S_ATTR_PURE_INSTRUCTIONS);
    }
    Ok(())
}

/// Turns an image's dependencies into weak ones, which the emitter never tries to open.
pub fn detach_dependencies(program: &mut [u8]) -> Result<()> {
    let mut offsets = Vec::new();
    for command in commands(program)? {
        let dependency = command
            .dylib()?
            .filter(|_| command.cmd() != macho::LC_ID_DYLIB);
        offsets.extend(dependency.map(|_| command.offset() as usize));
    }
    for at in offsets {
        program[at..at + 4].copy_from_slice(&macho::LC_LOAD_WEAK_DYLIB.0.to_le_bytes());
    }
    Ok(())
}

/// Writes the user's paths and times over the tokens in the debug map. Returns whether there is one.
pub fn restore_debug_map(binary: &mut [u8], stage: &Stage) -> Result<bool> {
    let mut changed = false;
    edit_symbols(binary, |symbol, name| {
        if symbol.n_type.stab() == Some(macho::N_OSO)
            && let Some(named) = stage.find(&text(name))
            && named.debug_name.len() <= name.len()
        {
            name.fill(0);
            name[..named.debug_name.len()].copy_from_slice(named.debug_name.as_bytes());
            symbol.n_value.set(LE, named.modified);
            changed = true;
        }
    })?;
    Ok(changed)
}
