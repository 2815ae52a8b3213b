//! One link's view of the store.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use bytes::Bytes;
use ltod_shared::{Digest, Key};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Error, Result, Shared, Store, blobs,
    entry::{EntryId, Kind},
    error::if_present,
    index::Table,
    janitor::Chore,
    layout::discard,
    lock,
};

/// sled rewrites a value whenever its neighbours change, so larger ones go in blobs.
const MAX_INLINE_BYTES: usize = 1024;
/// About what a record's key, checksum and row in the ledger take.
const RECORD_OVERHEAD: u64 = 128;

#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    Inline(Bytes),
    InBlob(Digest),
}

impl Record {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Inline(payload) => RECORD_OVERHEAD + payload.len() as u64,
            Self::InBlob(_) => RECORD_OVERHEAD,
        }
    }
}

/// Sees one namespace. Whatever it touches is safe from eviction until its last clone is dropped.
#[derive(Clone)]
pub struct Lease {
    holdings: Arc<Holdings>,
    scratch: Arc<Scratch>,
}

struct Scratch {
    store: Store,
    folder: OnceLock<PathBuf>,
}

struct Holdings {
    store: Store,
    namespace: Arc<str>,
    /// The pinned entries, and whether each has been seen to match its digest.
    held: Mutex<HashMap<EntryId, bool>>,
}

impl Lease {
    pub(crate) fn new(store: Store, namespace: &str) -> Self {
        Self::with_new_scratch(Arc::new(Holdings {
            store,
            namespace: namespace.into(),
            held: Mutex::default(),
        }))
    }

    /// A clone with a scratch folder of its own, for starting over.
    pub fn renew(&self) -> Self {
        Self::with_new_scratch(self.holdings.clone())
    }

    fn with_new_scratch(holdings: Arc<Holdings>) -> Self {
        let scratch = Arc::new(Scratch {
            store: holdings.store.clone(),
            folder: OnceLock::new(),
        });
        Self { holdings, scratch }
    }

    pub fn namespace(&self) -> &str {
        &self.holdings.namespace
    }

    /// A private folder on the store's file system, removed after the lease ends.
    pub fn scratch(&self) -> &Path {
        self.scratch.folder.get_or_init(|| {
            let folder = self.shared().layout.temporary();
            // Whoever writes there reports the failure.
            let _ = fs::create_dir(&folder);
            folder
        })
    }

    /// Makes sure that [`Self::scratch`] exists.
    pub fn prepare_scratch(&self) -> Result<()> {
        let folder = self.scratch();
        fs::create_dir_all(folder).map_err(Error::at(folder))
    }

    /// Counts as a use of the blob, if the store has it, without looking.
    pub fn touch(&self, digest: &Digest) {
        self.pin(Kind::Blob, *digest);
    }

    /// Whether the blob is stored. Only reading it shows whether it is intact.
    pub fn contains(&self, digest: &Digest) -> Result<bool> {
        Ok(self.size_of(digest)?.is_some())
    }

    pub fn size_of(&self, digest: &Digest) -> Result<Option<u64>> {
        let (_, path) = self.pin_blob(digest);
        Ok(if_present(fs::metadata(&path), &path)?.map(|file| file.len()))
    }

    pub fn put(&self, contents: &[u8]) -> Result<Digest> {
        let digest = Digest::of(contents);
        if !self.verify(&digest)? {
            let (id, path) = self.pin_blob(&digest);
            blobs::write(contents, &self.shared().layout.temporary(), &path)?;
            self.added(id, contents.len() as u64);
        }
        Ok(digest)
    }

    /// The blob's contents. A damaged blob is dropped, and reads as absent.
    pub fn read(&self, digest: &Digest) -> Result<Option<Bytes>> {
        let (id, path) = self.pin_blob(digest);
        let contents = if_present(fs::read(&path), &path)?;
        Ok(contents
            .filter(|contents| self.judge(id, Digest::of(contents)))
            .map(Bytes::from))
    }

    /// Whether the blob is stored and intact. A damaged blob is dropped.
    pub fn verify(&self, digest: &Digest) -> Result<bool> {
        let (id, path) = self.pin_blob(digest);
        if lock(&self.holdings.held).get(&id) == Some(&true) && path.exists() {
            return Ok(true);
        }
        Ok(blobs::measure(&path)?.is_some_and(|(actual, _)| self.judge(id, actual)))
    }

    /// Makes the blob appear, read-only, at `at`. False if it is absent or damaged.
    pub fn stage(&self, digest: &Digest, at: &Path) -> Result<bool> {
        let intact = self.verify(digest)?;
        if intact {
            blobs::link(&self.pin_blob(digest).1, at)?;
        }
        Ok(intact)
    }

    /// What was remembered under `key`, unless it has been evicted or damaged since.
    pub fn recall<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let id = self.pin(Kind::Record, key.0);
        let payload = match self.shared().index.get(Table::Records, &id.to_key()) {
            Some(Record::Inline(payload)) => Some(payload),
            Some(Record::InBlob(digest)) => self.read(&digest)?,
            None => None,
        };
        Ok(payload.and_then(|payload| postcard::from_bytes(&payload).ok()))
    }

    pub fn remember<T: Serialize>(&self, key: &Key, value: &T) -> Result<()> {
        let id = self.pin(Kind::Record, key.0);
        let payload = postcard::to_stdvec(value)?;
        let record = if payload.len() > MAX_INLINE_BYTES {
            Record::InBlob(self.put(&payload)?)
        } else {
            Record::Inline(payload.into())
        };
        let index = &self.shared().index;
        index.insert(Table::Records, &id.to_key(), &record)?;
        self.store().assign(Chore::Added(id, record.size()));
        Ok(())
    }

    pub(crate) fn added(&self, id: EntryId, size: u64) {
        lock(&self.holdings.held).insert(id.clone(), true);
        self.store().assign(Chore::Added(id, size));
    }

    /// Takes note of what a blob's file hashed to, and returns whether that is right.
    fn judge(&self, id: EntryId, actual: Digest) -> bool {
        let intact = actual == id.digest;
        lock(&self.holdings.held).insert(id.clone(), intact);
        if !intact {
            tracing::warn!(digest = %id.digest, "dropping a damaged blob");
            discard(&self.shared().layout.blob(&id));
            self.store().assign(Chore::Dropped(id));
        }
        intact
    }

    pub(crate) fn pin_blob(&self, digest: &Digest) -> (EntryId, PathBuf) {
        let id = self.pin(Kind::Blob, *digest);
        let path = self.shared().layout.blob(&id);
        (id, path)
    }

    fn pin(&self, kind: Kind, digest: Digest) -> EntryId {
        let id = EntryId {
            kind,
            digest,
            namespace: self.holdings.namespace.clone(),
        };
        lock(&self.holdings.held)
            .entry(id.clone())
            .or_insert_with(|| {
                lock(&self.shared().pins).add(id.clone());
                false
            });
        id
    }

    pub(crate) fn store(&self) -> &Store {
        &self.holdings.store
    }

    pub(crate) fn shared(&self) -> &Shared {
        self.store().shared()
    }
}

impl Drop for Holdings {
    fn drop(&mut self) {
        let ids = lock(&self.held).drain().map(|(id, _)| id).collect();
        self.store.assign(Chore::Released(ids));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(folder) = self.folder.take() {
            self.store.assign(Chore::Discard(folder));
        }
    }
}
