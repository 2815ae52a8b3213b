//! The folders in `LTOD_DIR`, which only their user may read.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
    time::Duration,
};

use anyhow::Result;
use ltod_shared::Digest;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub fn make(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

/// Overwrites a file in a private folder, whose files are all named by a hash and expire.
///
/// Renaming or emptying a file makes ext4 write it out, which would be a tenth of an unchanged
/// relink. So this is not atomic, and each reader checks what it reads.
pub fn save_in(folder: &Path, name: Digest, contents: &[u8]) -> Result<()> {
    let path = folder.join(name.to_string());
    make(folder)?;
    // Now and then, as new files appear.
    if name.0[0] < 8 && !path.exists() {
        remove_expired(folder)?;
    }
    let mut options = fs::File::options();
    let mut file = options
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    file.write_all(contents)?;
    Ok(file.set_len(contents.len() as u64)?)
}

fn remove_expired(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_ours = entry
            .file_name()
            .to_string_lossy()
            .parse::<Digest>()
            .is_ok();
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if is_ours && age > KEPT_FOR {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
