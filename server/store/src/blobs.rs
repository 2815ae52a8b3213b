//! Blob files. None is synced: each is hashed before use, so a torn one is merely absent.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use bytes::Bytes;
use filebuffer::FileBuffer;
use ltod_shared::Digest;

use crate::{Error, Result, error::if_present, layout::discard};

const READ_ONLY: u32 = 0o444;

/// The digest and size of the file at `path`, if there is one.
pub fn measure(path: &Path) -> Result<Option<(Digest, u64)>> {
    let hashed = File::open(path).and_then(|file| {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(file)?;
        Ok((hasher.finalize().into(), hasher.count()))
    });
    if_present(hashed, path)
}

/// A large file is mapped, so that it takes no memory of our own. No blob's file ever changes.
pub fn read(path: &Path) -> io::Result<Bytes> {
    const LARGEST_COPIED: u64 = 16 << 20;
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > LARGEST_COPIED {
        return Ok(Bytes::from_owner(FileBuffer::open(path)?));
    }
    let mut contents = vec![0; size as usize];
    file.read_exact_at(&mut contents, 0)
        .map(|()| contents.into())
}

/// Writes a blob by way of `temporary`, so that `path` never holds a part of it.
pub fn write(contents: &[u8], temporary: &Path, path: &Path) -> Result<()> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(READ_ONLY)
        .open(temporary)
        .and_then(|mut file| file.write_all(contents))
        .map_err(Error::at(temporary))
        .and_then(|()| move_into_place(temporary, path))
        .inspect_err(|_| discard(temporary))
}

/// Moves a complete file into place, read-only.
pub fn install(complete: &Path, path: &Path) -> Result<()> {
    let permissions = fs::Permissions::from_mode(READ_ONLY);
    fs::set_permissions(complete, permissions).map_err(Error::at(path))?;
    move_into_place(complete, path)
}

fn move_into_place(complete: &Path, path: &Path) -> Result<()> {
    match (fs::rename(complete, path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| fs::rename(complete, path))
        }
        (renamed, _) => renamed,
    }
    .map_err(Error::at(path))
}

/// Gives the blob at `path` the second name `at`.
pub fn link(path: &Path, at: &Path) -> Result<()> {
    match fs::hard_link(path, at) {
        Err(error) if error.kind() == io::ErrorKind::TooManyLinks => fs::copy(path, at).map(drop),
        linked => linked,
    }
    .map_err(Error::at(at))
}
