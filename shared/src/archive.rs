//! Darwin archives. Each side writes its own, as neither has all of one in memory.

use std::io::{self, Write};

const HEADER_SIZE: usize = 60;
const ALIGNMENT: usize = 8;

pub const SYMBOL_TABLE: &str = "__.SYMDEF";

/// What goes before and after `size` bytes of contents, so that each member's are aligned.
pub fn frame_member(name: &str, modified: u64, size: usize) -> (Vec<u8>, Vec<u8>) {
    let name_size = (HEADER_SIZE + name.len() + 1).next_multiple_of(ALIGNMENT) - HEADER_SIZE;
    let padding = vec![b'\n'; size.next_multiple_of(ALIGNMENT) - size];
    let size = name_size + size + padding.len();
    let fields = format!("#1/{name_size:<13}{modified:<12}0     0     644     {size:<10}`\n{name}");
    let mut header = fields.into_bytes();
    header.resize(HEADER_SIZE + name_size, 0);
    (header, padding)
}

/// Writes an archive that a linker is to load whole.
pub struct ArchiveWriter<W>(W);

impl<W: Write> ArchiveWriter<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(&object::archive::MAGIC)?;
        let mut writer = Self(file);
        // Linkers want a table of contents, but read none of an archive that they load whole.
        writer.add(SYMBOL_TABLE, 0, &[0; 8])?;
        Ok(writer)
    }

    pub fn add(&mut self, name: &str, modified: u64, contents: &[u8]) -> io::Result<()> {
        let (header, trailer) = frame_member(name, modified, contents.len());
        [&header, contents, &trailer]
            .iter()
            .try_for_each(|part| self.0.write_all(part))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
