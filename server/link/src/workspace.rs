//! One link's view of the store, its scratch folder and its workers.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use bytes::Bytes;
use ltod_exec::LinkExecutor;
use ltod_jobs::MODULE_FOLDER;
use ltod_proto::{Blob, JobTime, Output, OutputKind, Piece, piece};
use ltod_shared::{Digest, Key, KeyBuilder, wire};
use ltod_store::Lease;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::BlobLost;

/// Raised whenever the meaning of a record that this crate remembers changes.
const RECORD_FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");

/// A piece up to this size travels in the outcome itself.
const LARGEST_LITERAL: usize = 4096;

#[derive(Clone)]
pub struct Workspace {
    pub lease: Lease,
    /// For what is quicker to work out again than to fetch from a remote cache.
    pub local: Lease,
    pub executor: LinkExecutor,
    pub identity: Key,
    /// The jobs that have run for it, of those that can be spread.
    pub(crate) jobs: Arc<Mutex<Vec<JobTime>>>,
    /// Whether each file is staged yet, behind a lock of its own so that it is staged once.
    staged: Arc<Mutex<FxHashMap<PathBuf, Arc<Mutex<bool>>>>>,
}

impl Workspace {
    pub fn new(lease: Lease, executor: LinkExecutor) -> Self {
        Self {
            local: lease.local_only(),
            lease,
            identity: executor.identity().link,
            executor,
            jobs: Arc::default(),
            staged: Arc::default(),
        }
    }

    /// Starts the key of something that is derived from one blob.
    pub fn key(&self, purpose: &str, blob: &Digest) -> KeyBuilder {
        Key::builder(purpose)
            .field(RECORD_FORMAT)
            .field(self.identity.0.0)
            .field(blob.0)
    }

    pub fn read(&self, digest: &Digest) -> Result<Bytes> {
        Ok(self.lease.read(digest)?.ok_or(BlobLost(*digest))?)
    }

    pub fn read_blob(&self, blob: &Blob) -> Result<Bytes> {
        self.read(&wire::digest_of(blob)?)
    }

    /// A path at which workers can read the blob.
    pub fn stage(&self, digest: &Digest) -> Result<PathBuf> {
        Ok(self.try_stage(digest)?.ok_or(BlobLost(*digest))?)
    }

    /// `None` if the store has no sound copy.
    pub fn try_stage(&self, digest: &Digest) -> Result<Option<PathBuf>> {
        self.stage_at(self.lease.scratch().join(digest.to_string()), digest)
    }

    /// Puts bitcode where the workers that summarize and compile can read it.
    pub fn stage_module(&self, digest: &Digest) -> Result<()> {
        let folder = self.lease.scratch().join(MODULE_FOLDER);
        let path = folder.join(digest.to_string());
        if !self.staged.lock().contains_key(&path) {
            fs::create_dir_all(folder)?;
        }
        self.stage_at(path, digest)?.ok_or(BlobLost(*digest))?;
        Ok(())
    }

    fn stage_at(&self, path: PathBuf, digest: &Digest) -> Result<Option<PathBuf>> {
        let slot = Arc::clone(self.staged.lock().entry(path.clone()).or_default());
        let mut staged = slot.lock();
        *staged = *staged || self.lease.stage(digest, &path)?;
        Ok(staged.then_some(path))
    }

    pub fn piece(&self, contents: impl Into<Bytes>) -> Result<Piece> {
        let contents = contents.into();
        if contents.len() > LARGEST_LITERAL {
            return Ok(stored(self.lease.put(&contents)?, contents.len() as u64));
        }
        Ok(Piece {
            contents: Some(piece::Contents::Literal(contents)),
        })
    }

    pub fn output(&self, kind: OutputKind, contents: impl Into<Bytes>) -> Result<Output> {
        Ok(output_of(kind, vec![self.piece(contents)?]))
    }

    /// Takes a file from the scratch folder.
    pub fn output_from_file(&self, kind: OutputKind, file: &Path) -> Result<Output> {
        if fs::metadata(file)?.len() <= LARGEST_LITERAL as u64 {
            return self.output(kind, fs::read(file)?);
        }
        let (digest, size) = self.lease.put_file(file)?;
        Ok(output_of(kind, vec![stored(digest, size)]))
    }

    /// An output that is known by its digest, however small it is.
    pub fn stored_output(&self, kind: OutputKind, contents: &[u8]) -> Result<Output> {
        let piece = stored(self.lease.put(contents)?, contents.len() as u64);
        Ok(output_of(kind, vec![piece]))
    }

    /// A `-save-temps` file.
    pub fn temporary(&self, suffix: &str, contents: impl Into<Bytes>) -> Result<Output> {
        Ok(Output {
            suffix: suffix.to_owned(),
            ..self.output(OutputKind::Temporary, contents)?
        })
    }
}

pub fn stored(digest: Digest, size: u64) -> Piece {
    Piece {
        contents: Some(piece::Contents::Stored(wire::blob(digest, size))),
    }
}

pub fn output_of(kind: OutputKind, pieces: Vec<Piece>) -> Output {
    Output {
        kind: kind.into(),
        suffix: String::new(),
        pieces,
    }
}
