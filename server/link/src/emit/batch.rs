//! Small objects that follow each other reach the emitter as one archive, which it loads whole.

use std::{fs::File, io::BufWriter, path::Path};

use anyhow::Result;
use ltod_shared::archive::ArchiveWriter;

pub struct Batch {
    pub name: String,
    pub archive: ArchiveWriter<BufWriter<File>>,
}

impl Batch {
    pub fn create(folder: &Path, name: String) -> Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, File::create(folder.join(&name))?);
        let archive = ArchiveWriter::new(file)?;
        Ok(Self { name, archive })
    }

    /// Returns its name.
    pub fn finish(mut self) -> Result<String> {
        self.archive.flush()?;
        Ok(self.name)
    }
}
