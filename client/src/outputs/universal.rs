//! One `lto.o` for all slices of a universal program, whose links all name the same path.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
};

use anyhow::{Context, Result};
use object::{
    ReadCache, macho,
    read::macho::{FatArch, MachOFatFile32},
};

/// As a power of two: that of an archive's members.
const ALIGNMENT: u32 = 3;

struct Slice {
    cpu: [u32; 2],
    size: u64,
    /// Its offset in the old file. `None` for the new slice.
    old: Option<u64>,
}

/// Writes a file with the slice that `write` makes, and the other architectures' that are at `path`.
/// Returns the offset of the former.
pub fn write_with_others(
    path: &str,
    (arch, size): (&str, u64),
    file: &mut File,
    mut write: impl FnMut(&mut File) -> Result<()>,
) -> Result<u64> {
    let cpu = match arch {
        "arm64" => [macho::CPU_TYPE_ARM64.0, 0],
        _ => [macho::CPU_TYPE_X86_64.0, 3],
    };
    let old = File::open(path).ok();
    let mut slices = old.as_ref().and_then(slices_of).unwrap_or_default();
    slices.retain(|slice| slice.cpu != cpu);
    slices.push(Slice {
        cpu,
        size,
        old: None,
    });
    slices.sort_by_key(|slice| slice.cpu);

    let mut header = vec![macho::FAT_MAGIC, slices.len() as u32];
    let mut end =
        (size_of::<macho::FatHeader>() + slices.len() * size_of::<macho::FatArch32>()) as u64;
    let mut own_offset = 0;
    for slice in &slices {
        let offset = file.seek(SeekFrom::Start(end.next_multiple_of(1 << ALIGNMENT)))?;
        end = offset + slice.size;
        u32::try_from(end).context("a universal file cannot pass 4 GiB")?;
        header.extend([
            slice.cpu[0],
            slice.cpu[1],
            offset as u32,
            slice.size as u32,
            ALIGNMENT,
        ]);
        if let Some((mut old, from)) = old.as_ref().zip(slice.old) {
            old.seek(SeekFrom::Start(from))?;
            io::copy(&mut old.take(slice.size), file)?;
        } else {
            own_offset = offset;
            write(file)?;
        }
    }
    file.rewind()?;
    file.write_all(&Vec::from_iter(
        header.into_iter().flat_map(u32::to_be_bytes),
    ))?;
    Ok(own_offset)
}

/// `None` for any other kind of file, which is replaced whole.
fn slices_of(file: &File) -> Option<Vec<Slice>> {
    let (length, cache) = (file.metadata().ok()?.len(), ReadCache::new(file));
    let slice = |arch: &macho::FatArch32| {
        let (offset, size) = arch.file_range();
        (offset + size <= length).then_some(Slice {
            cpu: [arch.cputype().0, arch.cpusubtype().0],
            size,
            old: Some(offset),
        })
    };
    MachOFatFile32::parse(&cache)
        .ok()?
        .arches()
        .iter()
        .map(slice)
        .collect()
}
