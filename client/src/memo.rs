//! What the shim remembers from the last link of an output. Losing it only costs time.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use ltod_shared::{Digest, Key};
use serde::{Deserialize, Serialize};

use crate::{inputs::Hashed, outputs::Written, private_folder};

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
        private_folder::save_in(
            &self.folder,
            self.key.0,
            &[&Digest::of(&body).0[..], &body].concat(),
        )
    }

    fn path(&self) -> PathBuf {
        self.folder.join(self.key.to_string())
    }
}
