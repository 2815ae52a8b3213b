//! Writes the archives that a local finish loads whole.

use std::io::{self, Write};

const HEADER_SIZE: usize = 60;
const ALIGNMENT: usize = 8;

pub struct ArchiveWriter<W>(W);

impl<W: Write> ArchiveWriter<W> {
    pub fn new(mut file: W) -> io::Result<Self> {
        file.write_all(&object::archive::MAGIC)?;
        let mut writer = Self(file);
        // ld64 insists on a table of contents, but reads none for `-force_load`.
        writer.add("__.SYMDEF", 0, &[0; 8])?;
        Ok(writer)
    }

    pub fn add(&mut self, name: &str, modified: u64, contents: &[u8]) -> io::Result<()> {
        let name_size = (HEADER_SIZE + name.len() + 1).next_multiple_of(ALIGNMENT) - HEADER_SIZE;
        let padding = contents.len().next_multiple_of(ALIGNMENT) - contents.len();
        let size = name_size + contents.len() + padding;
        write!(
            self.0,
            "#1/{name_size:<13}{modified:<12}0     0     644     {size:<10}`\n{name}"
        )?;
        self.0.write_all(&vec![0; name_size - name.len()])?;
        self.0.write_all(contents)?;
        self.0.write_all(&vec![b'\n'; padding])
    }
}
