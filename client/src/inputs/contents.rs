//! Where a blob's bytes are, and reading them without holding them all.

use std::{fs::File, io::Write, os::unix::fs::FileExt, sync::Arc};

use anyhow::{Result, ensure};
use bytes::Bytes;
use ltod_shared::{Digest, wire::CHUNK_SIZE};

use super::{Source, layout::Span};
use crate::failure::Changed;

#[derive(Clone)]
pub enum Contents {
    File(Source),
    Memory(Bytes),
    /// A large download, in a file of this size that has no name.
    Spooled(Arc<File>, u64),
}

impl Contents {
    pub fn size(&self) -> u64 {
        match self {
            Self::File(source) => source.span.size,
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Spooled(_, size) => *size,
        }
    }

    /// All of it at once.
    pub fn read(self) -> Result<Bytes, Changed> {
        match self {
            Self::File(source) => source.read().map(Bytes::from),
            Self::Memory(bytes) => Ok(bytes),
            Self::Spooled(file, size) => (Span { offset: 0, size }.read(&file).map(Bytes::from))
                .map_err(|_| Changed("a temporary file".into())),
        }
    }

    /// Shows `take` each part that fits a chunk, with its offset; of an empty blob, one empty part.
    /// If a user's file has changed, that is the error, and the last part is not shown.
    pub fn each_part(&self, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let size = self.size();
        let (mut opened, mut hasher, mut buffer) = (None, blake3::Hasher::new(), Vec::new());
        for offset in (0..size.max(1)).step_by(CHUNK_SIZE) {
            let end = size.min(offset + CHUNK_SIZE as u64);
            buffer.resize((end - offset) as usize, 0);
            match self {
                Self::Memory(bytes) => {
                    buffer.copy_from_slice(&bytes[offset as usize..end as usize])
                }
                Self::Spooled(file, _) => file.read_exact_at(&mut buffer, offset)?,
                Self::File(Source { path, span, digest }) => {
                    let file = opened.get_or_insert_with(|| File::open(path)).as_ref();
                    let is_read = file.is_ok_and(|it| {
                        it.read_exact_at(&mut buffer, span.offset + offset).is_ok()
                    });
                    hasher.update(&buffer);
                    let is_right = end < size || Digest::from(hasher.finalize()) == *digest;
                    ensure!(is_read && is_right, Changed(path.clone()));
                }
            }
            take(offset, &buffer)?;
        }
        Ok(())
    }

    pub fn copy_to(&self, file: &mut impl Write) -> Result<()> {
        match self {
            Self::Memory(bytes) => Ok(file.write_all(bytes)?),
            _ => self.each_part(|_, part| Ok(file.write_all(part)?)),
        }
    }
}
