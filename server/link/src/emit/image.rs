//! The emitter's binary, with only those parts in memory that are checked or patched.

use std::{fs::File, ops::Range, os::unix::fs::FileExt, path::PathBuf};

use anyhow::Result;
use memmap2::MmapMut;
use object::{
    LittleEndian as LE,
    read::macho::{MachHeader, Section, Segment},
};

use super::patch;
use crate::read::mach_o::Header;

/// A multiple of any page that a signature hashes.
const STEP: usize = 1 << 16;
const EDITED_SECTIONS: [&[u8]; 2] = [b"__unwind_info", b"__objc_imageinfo"];

pub struct Image {
    pub path: PathBuf,
    /// As long as the file. What is not loaded reads as zeros, and takes no memory.
    pub bytes: MmapMut,
    file: File,
    loaded: Vec<Range<usize>>,
}

impl Image {
    /// Loads the load commands, the edited sections and the link's metadata.
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = File::options().read(true).write(true).open(&path)?;
        let mut image = Self {
            bytes: MmapMut::map_anon(file.metadata()?.len() as usize)?,
            path,
            file,
            loaded: Vec::new(),
        };
        image.load(0, size_of::<Header>() as u64)?;
        let commands = Header::parse(&*image.bytes, 0)?.sizeofcmds(LE);
        image.load(size_of::<Header>() as u64, commands.into())?;
        let mut wanted = Vec::new();
        for command in patch::commands(&image.bytes)? {
            if let Some((segment, sections)) = command.segment_64()? {
                wanted.extend((segment.name() == b"__LINKEDIT").then(|| segment.file_range(LE)));
                let sections = segment.sections(LE, sections)?.iter();
                let edited = sections.filter(|it| EDITED_SECTIONS.contains(&it.name()));
                wanted.extend(edited.map(|it| (it.offset(LE).into(), it.size(LE))));
            }
        }
        for (offset, size) in wanted {
            image.load(offset, size)?;
        }
        Ok(image)
    }

    /// Signs and writes what may have changed: the symbols, and all from `earlier` on.
    pub fn save_from(&mut self, earlier: Option<usize>) -> Result<()> {
        let first = earlier.map_or_else(|| patch::start_of_symbols(&self.bytes), Ok)?;
        let changed = self
            .loaded
            .iter()
            .map(|it| it.start.max(first / STEP * STEP)..it.end);
        let changed: Vec<_> = changed.filter(|range| !range.is_empty()).collect();
        patch::sign_again(&mut self.bytes, &changed)?;
        for range in changed {
            self.file
                .write_all_at(&self.bytes[range.clone()], range.start as u64)?;
        }
        Ok(())
    }

    fn load(&mut self, offset: u64, size: u64) -> Result<()> {
        let within = |at: u64| self.bytes.len().min(at as usize);
        let end = within(offset.saturating_add(size)).next_multiple_of(STEP);
        let range = within(offset) / STEP * STEP..within(end as u64);
        if !self
            .loaded
            .iter()
            .any(|it| it.start <= range.start && range.end <= it.end)
        {
            self.file
                .read_exact_at(&mut self.bytes[range.clone()], range.start as u64)?;
            self.loaded.push(range);
        }
        Ok(())
    }
}
