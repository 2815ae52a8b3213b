//! Edits to Mach-O files that keep every size and offset.

use anyhow::{Context, Result, ensure};
use object::{
    BigEndian as BE, LittleEndian as LE,
    macho::{self, Nlist64},
    pod,
    read::macho::{LoadCommandData, MachHeader},
};
use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use super::stage::Stage;
use crate::read::mach_o::{Header, text};

pub fn commands(file: &[u8]) -> Result<Vec<LoadCommandData<'_, LE>>> {
    let commands = Header::parse(file, 0)?.load_commands(LE, file, 0)?;
    Ok(commands.collect::<Result<_, _>>()?)
}

/// Lets `edit` change each symbol, and the bytes of its name.
pub fn edit_symbols(
    file: &mut [u8],
    mut edit: impl FnMut(&mut Nlist64<LE>, &mut [u8]),
) -> Result<()> {
    let mut tables = commands(file)?.into_iter();
    let Some(table) = tables.find_map(|command| command.symtab().ok()?.copied()) else {
        return Ok(());
    };
    let [symbols, count, strings, size] = [table.symoff, table.nsyms, table.stroff, table.strsize]
        .map(|field| field.get(LE) as usize);
    let ranges = [
        symbols..symbols + count * size_of::<Nlist64<LE>>(),
        strings..strings + size,
    ];
    let [symbols, strings] = file.get_disjoint_mut(ranges)?;
    let symbols = pod::slice_from_all_bytes_mut::<Nlist64<LE>>(symbols);
    for symbol in symbols.ok().context("a symbol table is cut short")? {
        let tail = strings
            .get_mut(symbol.n_strx.get(LE) as usize..)
            .unwrap_or_default();
        edit(
            symbol,
            tail.split_mut(|byte| *byte == 0).next().unwrap_or_default(),
        );
    }
    Ok(())
}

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

pub fn start_of_symbols(binary: &[u8]) -> Result<usize> {
    let table = commands(binary)?
        .into_iter()
        .find_map(|it| it.symtab().ok()?.copied());
    Ok(table.map_or(0, |it| it.symoff.get(LE).min(it.stroff.get(LE)) as usize))
}

/// An ad-hoc signature is only a hash of each page. The ranges hold whole pages.
pub fn sign_again(binary: &mut [u8], changed: &[std::ops::Range<usize>]) -> Result<()> {
    let mut directory = None;
    for command in commands(binary)? {
        if command.cmd() == macho::LC_CODE_SIGNATURE {
            let signature = command.data::<macho::LinkeditDataCommand<LE>>()?;
            for blob in signature.code_signature(LE, &*binary)?.blobs() {
                let blob = blob?;
                let start = signature.dataoff.get(LE) + blob.offset();
                directory =
                    directory.or(blob.code_directory()?.map(|found| (start, *found.header())));
            }
        }
    }
    let Some((start, header)) = directory else {
        return Ok(());
    };
    ensure!(
        header.hash_type == macho::CS_HASHTYPE_SHA256,
        "the signature is not SHA-256"
    );
    let page_size = 1 << header.page_size;
    let (code, hashes) = binary.split_at_mut((start + header.hash_offset.get(BE)) as usize);
    let pages = code[..header.code_limit.get(BE) as usize].chunks(page_size);
    let hashes = hashes.chunks_exact_mut(Sha256::output_size());
    for (start, (page, hash)) in (0..).step_by(page_size).zip(pages.zip(hashes)) {
        if changed.iter().any(|range| range.contains(&start)) {
            hash.copy_from_slice(&Sha256::digest(page));
        }
    }
    Ok(())
}
