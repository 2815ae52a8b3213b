//! Writes the archives that a local finish loads whole.

use std::io::{self, Write};

use ltod_shared::archive::{SYMBOL_TABLE, frame_member};

pub struct ArchiveWriter<W>(W);

impl<W: Write> ArchiveWriter<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(&object::archive::MAGIC)?;
        let mut writer = Self(file);
        // ld64 insists on a table of contents, but reads none for `-force_load`.
        writer.add(SYMBOL_TABLE, 0, &[0; 8])?;
        Ok(writer)
    }

    pub fn add(&mut self, name: &str, modified: u64, contents: &[u8]) -> io::Result<()> {
        let (header, trailer) = frame_member(name, modified, contents.len());
        [&header, contents, &trailer]
            .iter()
            .try_for_each(|part| self.0.write_all(part))
    }
}
