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
const MOST_FILES: usize = 2000;
const QUIET_WHILE: Duration = Duration::from_secs(60 * 60);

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
    // As new files appear: for one in 32, and for the first after a quiet while.
    if !path.exists() && (name.0[0] < 8 || age_of(folder) > Some(QUIET_WHILE)) {
        prune(folder)?;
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

fn prune(folder: &Path) -> Result<()> {
    let ours = fs::read_dir(folder)?.flatten().filter_map(|entry| {
        entry.file_name().to_str()?.parse::<Digest>().ok()?;
        Some((age_of(&entry.path())?, entry.path()))
    });
    let mut files: Vec<_> = ours.collect();
    files.sort_unstable();
    for (rank, (age, path)) in files.into_iter().enumerate() {
        if age > KEPT_FOR || rank >= MOST_FILES {
            // Another link may be pruning too.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

fn age_of(path: &Path) -> Option<Duration> {
    Some(
        fs::metadata(path)
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default(),
    )
}
