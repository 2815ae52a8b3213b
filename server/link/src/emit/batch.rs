//! Small objects that follow each other reach the emitter as one archive, which it loads whole.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::Result;
use ltod_shared::archive::{SYMBOL_TABLE, frame_member};
use object::archive::MAGIC;

pub struct Batch {
    pub name: String,
    file: BufWriter<File>,
}

impl Batch {
    pub fn create(folder: &Path, name: String) -> Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(folder.join(&name))?);
        file.write_all(&MAGIC)?;
        let mut batch = Self { name, file };
        // Without a table, if only an empty one, the emitter would read each member twice.
        batch.add(SYMBOL_TABLE, &[0; 8])?;
        Ok(batch)
    }

    pub fn add(&mut self, name: &str, contents: &[u8]) -> Result<()> {
        let (header, padding) = frame_member(name, 0, contents.len());
        for part in [&header, contents, &padding] {
            self.file.write_all(part)?;
        }
        Ok(())
    }

    /// Returns its name.
    pub fn finish(mut self) -> Result<String> {
        self.file.flush()?;
        Ok(self.name)
    }
}
