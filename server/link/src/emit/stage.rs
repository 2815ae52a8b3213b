//! The emitter's input files. No text of a client's becomes a path: each file is known by a token.

use std::{fs, io, path::PathBuf, sync::LazyLock};

use anyhow::{Result, ensure};
use ltod_exec::{Host, ThisHost};
use ltod_shared::{Digest, Key};
use regex::Regex;
use rustc_hash::FxHashMap;

use super::batch::Batch;
use crate::{BlobLost, error::unsupported, read::ObjectId, workspace::Workspace};

/// A token must fit in a path.
const LONGEST_DEBUG_NAME: usize = match ThisHost::LONGEST_PATH {
    4096.. => 3000,
    // No longer name would open on such a host either. The token is used as it is, from that folder.
    limit => limit - 1,
};

/// A file's token, or that of a batch's member with the batch's name around it.
pub static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let token = format!(r"(?:\./+)?{FILE_PREFIX}[0-9a-f]{{16}}\.o");
    Regex::new(&format!(r"{FILE_PREFIX}[0-9]+\.a\({token}\)|{token}")).unwrap()
});

const FILE_PREFIX: &str = "ltod-";

/// Whose code a staged file holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Owner {
    Native(ObjectId),
    /// An index into the generated objects.
    Generated(usize),
    #[default]
    Other,
}

impl Owner {
    pub fn is_generated(self) -> bool {
        matches!(self, Self::Generated(_))
    }
}

/// What a token stands for.
#[derive(Default)]
pub struct Named {
    /// For maps and messages.
    pub shown: String,
    /// For the debug map.
    pub debug_name: String,
    pub modified: u64,
    pub owner: Owner,
}

impl Named {
    pub fn shown(name: &str) -> Self {
        Self {
            shown: name.to_owned(),
            ..Self::default()
        }
    }
}

pub struct Stage<'a> {
    workspace: &'a Workspace,
    files: FxHashMap<String, Named>,
    batches: Vec<String>,
}

impl<'a> Stage<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            files: FxHashMap::default(),
            batches: Vec::new(),
        }
    }

    /// Returns the token.
    pub fn blob(&mut self, named: Named, digest: &Digest) -> Result<String> {
        let (path, token) = self.reserve_file(named)?;
        ensure!(
            self.workspace.lease.stage(digest, &path)?,
            BlobLost(*digest)
        );
        Ok(token)
    }

    /// Returns the token.
    pub fn bytes(&mut self, named: Named, contents: &[u8]) -> Result<String> {
        let (path, token) = self.reserve_file(named)?;
        fs::write(path, contents)?;
        Ok(token)
    }

    pub fn begin_batch(&mut self) -> Result<Batch> {
        let name = format!("{FILE_PREFIX}{}.a", self.batches.len());
        self.batches.push(name.clone());
        Batch::create(self.workspace.lease.scratch(), name)
    }

    /// Returns what an order file must call it.
    pub fn member(&mut self, batch: &mut Batch, named: Named, contents: &[u8]) -> Result<String> {
        let (file, token) = self.reserve(named, batch.name.len() + "()".len())?;
        batch.archive.add(&token, 0, contents)?;
        Ok(format!("{}({file})", batch.name))
    }

    /// The emitter fails alike for many causes, so the disk is asked whether the output had room.
    pub fn check_room(&self) -> Result<()> {
        let lease = &self.workspace.lease;
        let size = |file| fs::metadata(lease.scratch().join(file)).map_or(0, |it| it.len());
        ensure!(
            lease.has_room_for(self.files.keys().chain(&self.batches).map(size).sum()),
            ltod_store::Error::Full
        );
        Ok(())
    }

    /// The first token in `text`.
    pub fn find(&self, text: &str) -> Option<&Named> {
        let token = TOKEN.find(text)?.as_str().trim_end_matches(')');
        self.files.get(&token[token.rfind(FILE_PREFIX)?..])
    }

    fn reserve_file(&mut self, named: Named) -> Result<(PathBuf, String)> {
        let (file, token) = self.reserve(named, 0)?;
        let path = self.workspace.lease.scratch().join(file);
        // A link that starts over with the merged module has left one, which may be the store's.
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok((path, token)),
        }
    }

    /// A file's name and its token. The name is a hash of the debug name, through which that
    /// reaches the UUID. The token is a path to the file that is padded with slashes, so that
    /// the debug name can later be written over it and the `wrapping` bytes around it.
    fn reserve(&mut self, named: Named, wrapping: usize) -> Result<(String, String)> {
        if named.debug_name.len() > LONGEST_DEBUG_NAME {
            return Err(unsupported(format!(
                "{}: its path is longer than {LONGEST_DEBUG_NAME} bytes",
                named.shown
            )));
        }
        let key = Key::builder("token").field(&named.debug_name);
        let key = key.field((self.files.len() as u64).to_le_bytes()).finish();
        // Only by that ending does the emitter tell a file from a symbol in an order file.
        let file = format!("{FILE_PREFIX}{key:.16}.o");
        let width = named.debug_name.len().saturating_sub("./".len() + wrapping);
        let token = format!("./{file:/>width$}");
        self.files.insert(file.clone(), named);
        Ok((file, token))
    }
}
