//! A linked binary, with only those parts in memory that are checked or patched.

use std::{fs::File, ops::Range, os::unix::fs::FileExt};

use anyhow::{Context, Result, ensure};
use memmap2::MmapMut;
use object::{
    BigEndian as BE, LittleEndian as LE,
    macho::{self, Nlist64},
    pod,
    read::macho::{LoadCommandData, MachHeader, Section, Segment},
};
use sha2::{Digest, Sha256};

type Header = macho::MachHeader64<LE>;

/// A multiple of any page that a signature hashes.
const STEP: usize = 1 << 16;
const EDITED_SECTIONS: [&[u8]; 2] = [b"__unwind_info", b"__objc_imageinfo"];

pub struct Image {
    /// As long as the file. What is not loaded reads as zeros, and takes no memory.
    pub bytes: MmapMut,
    loaded: Vec<Range<usize>>,
}

impl Image {
    /// Loads the load commands, the edited sections and the link's metadata.
    pub fn read(file: &File) -> Result<Self> {
        let mut image = Self {
            bytes: MmapMut::map_anon(file.metadata()?.len() as usize)?,
            loaded: Vec::new(),
        };
        image.load(file, 0, size_of::<Header>() as u64)?;
        let size = Header::parse(&*image.bytes, 0)?.sizeofcmds(LE);
        image.load(file, size_of::<Header>() as u64, size.into())?;
        let mut wanted = Vec::new();
        for command in commands(&image.bytes)? {
            if let Some((segment, sections)) = command.segment_64()? {
                wanted.extend((segment.name() == b"__LINKEDIT").then(|| segment.file_range(LE)));
                let sections = segment.sections(LE, sections)?.iter();
                let edited = sections.filter(|it| EDITED_SECTIONS.contains(&it.name()));
                wanted.extend(edited.map(|it| (it.offset(LE).into(), it.size(LE))));
            }
        }
        for (offset, size) in wanted {
            image.load(file, offset, size)?;
        }
        Ok(image)
    }

    /// It cannot with a certificate, or with the SHA-1 hashes that the oldest systems need.
    pub fn can_be_signed(&self) -> Result<bool> {
        let directories = code_directories(&self.bytes)?;
        Ok(directories.iter().all(|(_, it)| {
            it.flags.get(BE).contains(macho::CS_ADHOC) && it.hash_type == macho::CS_HASHTYPE_SHA256
        }))
    }

    /// Signs and writes what may have changed: the symbols, and all from `earlier` on. The file
    /// is the one that was read, or a copy.
    pub fn save(&mut self, file: &File, earlier: Option<usize>) -> Result<()> {
        ensure!(self.can_be_signed()?, "the signature cannot be made again");
        let first = earlier.map_or_else(|| start_of_symbols(&self.bytes), Ok)?;
        let changed = self
            .loaded
            .iter()
            .map(|it| it.start.max(first / STEP * STEP)..it.end);
        let changed: Vec<_> = changed.filter(|range| !range.is_empty()).collect();
        sign_again(&mut self.bytes, &changed)?;
        for range in changed {
            file.write_all_at(&self.bytes[range.clone()], range.start as u64)?;
        }
        Ok(())
    }

    fn load(&mut self, file: &File, offset: u64, size: u64) -> Result<()> {
        let within = |at: u64| self.bytes.len().min(at as usize);
        let end = within(offset.saturating_add(size)).next_multiple_of(STEP);
        let range = within(offset) / STEP * STEP..within(end as u64);
        if !self
            .loaded
            .iter()
            .any(|it| it.start <= range.start && range.end <= it.end)
        {
            file.read_exact_at(&mut self.bytes[range.clone()], range.start as u64)?;
            self.loaded.push(range);
        }
        Ok(())
    }
}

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

fn start_of_symbols(binary: &[u8]) -> Result<usize> {
    let table = commands(binary)?
        .into_iter()
        .find_map(|it| it.symtab().ok()?.copied());
    Ok(table.map_or(0, |it| it.symoff.get(LE).min(it.stroff.get(LE)) as usize))
}

/// Each directory of the signature, after its offset in the file.
fn code_directories(binary: &[u8]) -> Result<Vec<(u32, macho::CsCodeDirectoryV0)>> {
    let mut directories = Vec::new();
    for command in commands(binary)? {
        if command.cmd() == macho::LC_CODE_SIGNATURE {
            let signature = command.data::<macho::LinkeditDataCommand<LE>>()?;
            for blob in signature.code_signature(LE, binary)?.blobs() {
                let blob = blob?;
                let start = signature.dataoff.get(LE) + blob.offset();
                directories.extend(blob.code_directory()?.map(|found| (start, *found.header())));
            }
        }
    }
    Ok(directories)
}

/// An ad-hoc signature is only a hash of each page. The ranges hold whole pages.
fn sign_again(binary: &mut [u8], changed: &[Range<usize>]) -> Result<()> {
    for (start, header) in code_directories(binary)? {
        let page_size = 1 << header.page_size;
        let (code, hashes) = binary.split_at_mut((start + header.hash_offset.get(BE)) as usize);
        let pages = code[..header.code_limit.get(BE) as usize].chunks(page_size);
        let hashes = hashes.chunks_exact_mut(Sha256::output_size());
        for (start, (page, hash)) in (0..).step_by(page_size).zip(pages.zip(hashes)) {
            if changed.iter().any(|range| range.contains(&start)) {
                hash.copy_from_slice(&Sha256::digest(page));
            }
        }
    }
    Ok(())
}
