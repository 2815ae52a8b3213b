//! What the shim remembers from the last link of an output. Losing it only costs time.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use ltod_shared::{Digest, Key};
use serde::{Deserialize, Serialize};

use crate::{inputs::Hashed, outputs::Written};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    pub inputs: BTreeMap<String, Hashed>,
    pub outputs: Vec<Written>,
}

/// One file for each output, so that links which run side by side need no lock.
pub struct MemoFile {
    folder: PathBuf,
    key: Key,
}

impl MemoFile {
    pub fn new(dir: &Path, working_directory: &str, output: &str, arch: &str) -> Self {
        let key = Key::builder("memo 1")
            .field(crate::VERSION)
            .field(working_directory);
        Self {
            folder: dir.join("links"),
            key: key.field(output).field(arch).finish(),
        }
    }

    pub fn load(&self) -> Option<Memo> {
        let bytes = fs::read(self.path()).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        (Digest::of(body).0 == *checksum).then(|| postcard::from_bytes(body).ok())?
    }

    pub fn save(&self, memo: &Memo) -> Result<()> {
        let body = postcard::to_stdvec(memo)?;
        save_in(
            &self.folder,
            self.key.0,
            &[&Digest::of(&body).0[..], &body].concat(),
        )
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.key.to_string())
    }
}

/// Overwrites a file in a private folder, whose files are all named by a hash and expire.
///
/// Renaming or emptying a file makes ext4 write it out, which would be a tenth of an unchanged
/// relink. So this is not atomic, and each reader checks what it reads.
pub fn save_in(folder: &Path, name: Digest, contents: &[u8]) -> Result<()> {
    let path = folder.join(name.to_string());
    crate::remote::make_private_folder(folder)?;
    // Now and then, as new files appear.
    if name.0[0] < 8 && !path.exists() {
        remove_old_memos(folder)?;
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

fn remove_old_memos(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_memo = entry
            .file_name()
            .to_string_lossy()
            .parse::<Digest>()
            .is_ok();
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if is_memo && age > KEPT_FOR {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
