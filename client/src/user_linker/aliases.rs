//! Takes the shards' aliases out of a binary that Apple's linker has finished.
//!
//! That linker names code and data by their aliases in its debug map. It strips symbols on another
//! thread meanwhile, so one that it was told to strip would be in the map by chance.

use std::{collections::HashMap, fs::File, io, os::unix::fs::PermissionsExt};

use anyhow::{Result, ensure};
use ltod_shared::{
    image::{Image, edit_symbols},
    is_debug_map_alias,
};
use object::{LittleEndian as LE, macho};

use crate::outputs::staged::{Staged, is_device};

pub fn remove(output: &str) -> Result<()> {
    let read = || -> Result<(File, Image)> {
        ensure!(!is_device(output));
        let file = File::open(output)?;
        let image = Image::read(&file)?;
        ensure!(image.can_be_signed()?);
        Ok((file, image))
    };
    // The linker may be a script that moves or signs its output, and the aliases do no harm.
    let Ok((mut file, mut image)) = read() else {
        return Ok(());
    };
    if blank(&mut image.bytes)? {
        let mode = file.metadata()?.permissions().mode();
        let staged = Staged::new(output, mode, |copy| {
            io::copy(&mut file, copy)?;
            image.save(copy, None)
        });
        staged?.commit()?;
    }
    Ok(())
}

/// Returns whether there were any. Each becomes a debug entry that says nothing, so that no index
/// or offset moves.
fn blank(binary: &mut [u8]) -> Result<bool> {
    let mut places = HashMap::new();
    edit_symbols(binary, |symbol, name| {
        if !symbol.n_type.is_stab() && !symbol.n_type.is_ext() && is_debug_map_alias(name) {
            places.insert(name.to_vec(), (symbol.n_sect, symbol.n_value));
            symbol.n_type = macho::SymbolFlags(macho::N_OPT.0);
            symbol.n_sect = macho::NO_SECT;
            symbol.n_strx.set(LE, 0);
            symbol.n_desc.set(LE, Default::default());
            symbol.n_value.set(LE, 0);
        }
    })?;
    // The entry of a global variable has no address, since its symbol has that.
    edit_symbols(binary, |symbol, name| {
        if symbol.n_type.stab() == Some(macho::N_GSYM)
            && let Some(place) = places.get(name)
        {
            symbol.n_type = macho::SymbolFlags(macho::N_STSYM.0);
            (symbol.n_sect, symbol.n_value) = *place;
        }
    })?;
    Ok(!places.is_empty())
}
