//! One link's view of the store, and the blobs in it.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    thread,
};

use bytes::Bytes;
use ltod_shared::Digest;

use crate::{
    Error, Label, RemoteTier, Result, Shared, Store, blobs,
    entry::{EntryId, Kind},
    error::if_present,
    janitor::Chore,
    layout::discard,
    lock,
    remote::PARALLEL_REQUESTS,
};

/// Sees one namespace. Whatever it touches is safe from eviction until its last clone is dropped.
#[derive(Clone)]
pub struct Lease {
    holdings: Arc<Holdings>,
    scratch: Arc<Scratch>,
    local_only: bool,
}

struct Holdings {
    store: Store,
    namespace: Arc<str>,
    pinned: Mutex<HashMap<EntryId, Knowledge>>,
}

/// What a lease has found out about an entry, and need not find out again.
#[derive(Default)]
struct Knowledge {
    intact: bool,
    not_remote: bool,
}

struct Scratch {
    store: Store,
    folder: OnceLock<PathBuf>,
}

impl Lease {
    pub(crate) fn new(store: Store, namespace: &str) -> Self {
        Self::with_new_scratch(Arc::new(Holdings {
            store,
            namespace: namespace.into(),
            pinned: Mutex::default(),
        }))
    }

    /// A clone with a scratch folder of its own, for starting over.
    pub fn renew(&self) -> Self {
        Self::with_new_scratch(self.holdings.clone())
    }

    /// A clone that leaves the remote tier alone, for what is quicker to compute than to fetch.
    pub fn local_only(&self) -> Self {
        Self {
            local_only: true,
            ..self.clone()
        }
    }

    fn with_new_scratch(holdings: Arc<Holdings>) -> Self {
        let scratch = Arc::new(Scratch {
            store: holdings.store.clone(),
            folder: OnceLock::new(),
        });
        Self {
            holdings,
            scratch,
            local_only: false,
        }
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

    /// Puts all that the lease has touched so far under `label`, to be evicted last.
    pub fn keep_as(&self, label: Label) {
        let ids = lock(&self.holdings.pinned).keys().cloned().collect();
        let namespace = self.namespace().into();
        self.store().assign(Chore::Label(namespace, label, ids));
    }

    /// Counts as a use of the blob, if the store has it, without looking.
    pub fn touch(&self, digest: &Digest) {
        self.pin(Kind::Blob, *digest);
    }

    /// Whether the blob is stored. Only reading it shows whether it is intact.
    pub fn contains(&self, digest: &Digest) -> Result<bool> {
        Ok(self.local_size(digest)?.is_some() || self.fetch_blob(digest)?.is_some())
    }

    pub fn local_size(&self, digest: &Digest) -> Result<Option<u64>> {
        let (_, path) = self.pin_blob(digest);
        Ok(if_present(fs::metadata(&path), &path)?.map(|file| file.len()))
    }

    /// Gets from the remote tier those of `digests` that are not here, many at a time.
    pub fn prefetch(&self, digests: &[Digest]) {
        if self.remote().is_some() && !digests.is_empty() {
            thread::scope(|scope| {
                for share in digests.chunks(digests.len().div_ceil(PARALLEL_REQUESTS)) {
                    scope.spawn(|| share.iter().for_each(|digest| drop(self.contains(digest))));
                }
            });
        }
    }

    pub fn put(&self, contents: &[u8]) -> Result<Digest> {
        let digest = Digest::of(contents);
        if !self.verify_local(&digest)? {
            self.write(&digest, contents)?;
            self.publish_blob(&digest);
        }
        Ok(digest)
    }

    /// The blob's contents. A damaged blob is dropped, and reads as absent.
    pub fn read(&self, digest: &Digest) -> Result<Option<Bytes>> {
        let (id, path) = self.pin_blob(digest);
        match if_present(fs::read(&path), &path)? {
            Some(contents) if self.judge(id, Digest::of(&contents)) => Ok(Some(contents.into())),
            _ => self.fetch_blob(digest),
        }
    }

    /// Whether the blob is stored and intact. A damaged blob is dropped.
    pub fn verify(&self, digest: &Digest) -> Result<bool> {
        Ok(self.verify_local(digest)? || self.fetch_blob(digest)?.is_some())
    }

    /// Makes the blob appear, read-only, at `at`. False if it is absent or damaged.
    pub fn stage(&self, digest: &Digest, at: &Path) -> Result<bool> {
        let intact = self.verify(digest)?;
        if intact {
            blobs::link(&self.pin_blob(digest).1, at)?;
        }
        Ok(intact)
    }

    fn verify_local(&self, digest: &Digest) -> Result<bool> {
        let (id, path) = self.pin_blob(digest);
        if self.knowing(&id, |known| known.intact) && path.exists() {
            return Ok(true);
        }
        Ok(blobs::measure(&path)?.is_some_and(|(actual, _)| self.judge(id, actual)))
    }

    /// Takes note of what a blob's file hashed to, and returns whether that is right.
    fn judge(&self, id: EntryId, actual: Digest) -> bool {
        let intact = actual == id.digest;
        self.knowing(&id, |known| known.intact = intact);
        if !intact {
            tracing::warn!(digest = %id.digest, "dropping a damaged blob");
            discard(&self.shared().layout.blob(&id));
            self.store().assign(Chore::Dropped(id));
        }
        intact
    }

    fn write(&self, digest: &Digest, contents: &[u8]) -> Result<()> {
        let (id, path) = self.pin_blob(digest);
        blobs::write(contents, &self.shared().layout.temporary(), &path)?;
        self.added(id, contents.len() as u64);
        Ok(())
    }

    pub(crate) fn added(&self, id: EntryId, size: u64) {
        self.knowing(&id, |known| known.intact = true);
        self.store().assign(Chore::Added(id, size));
    }

    fn fetch_blob(&self, digest: &Digest) -> Result<Option<Bytes>> {
        let fetched = self.fetch_remote(&self.pin(Kind::Blob, *digest));
        let intact = fetched.filter(|contents| Digest::of(contents) == *digest);
        if let Some(contents) = &intact {
            self.write(digest, contents)?;
        }
        Ok(intact)
    }

    pub(crate) fn fetch_remote(&self, id: &EntryId) -> Option<Bytes> {
        let tier = self.remote()?;
        if self.knowing(id, |known| known.not_remote) {
            return None;
        }
        let fetched = tier.fetch(id);
        self.knowing(id, |known| known.not_remote = fetched.is_none());
        fetched
    }

    pub(crate) fn publish_blob(&self, digest: &Digest) {
        if let Some(tier) = self.remote() {
            // A lease of its own, which holds this blob and not the whole link's.
            let lease = self.store().lease(self.namespace()).local_only();
            let id = lease.pin(Kind::Blob, *digest);
            let digest = *digest;
            tier.publish(&id, move || lease.read(&digest).ok()?);
        }
    }

    pub(crate) fn pin_blob(&self, digest: &Digest) -> (EntryId, PathBuf) {
        let id = self.pin(Kind::Blob, *digest);
        let path = self.shared().layout.blob(&id);
        (id, path)
    }

    pub(crate) fn pin(&self, kind: Kind, digest: Digest) -> EntryId {
        let id = EntryId {
            kind,
            digest,
            namespace: self.holdings.namespace.clone(),
        };
        self.knowing(&id, |_| ());
        id
    }

    /// Pins an entry, and shows `consult` what is known of it.
    fn knowing<T>(&self, id: &EntryId, consult: impl FnOnce(&mut Knowledge) -> T) -> T {
        let mut pinned = lock(&self.holdings.pinned);
        consult(pinned.entry(id.clone()).or_insert_with(|| {
            lock(&self.shared().pins).add(id.clone());
            Knowledge::default()
        }))
    }

    pub(crate) fn remote(&self) -> Option<&RemoteTier> {
        self.store().remote().filter(|_| !self.local_only)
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
        let ids = lock(&self.pinned).drain().map(|(id, _)| id).collect();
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
