//! One link's view of the store.

mod contents;
mod packed;

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use ltod_shared::Digest;
use parking_lot::Mutex;

use crate::{
    Error, Label, RemoteTier, Result, Store,
    entry::{EntryId, Kind},
    janitor::Chore,
    packs::Slot,
    shared::Shared,
};

/// Sees one namespace. Whatever it touches is safe from eviction until its last clone is dropped.
#[derive(Clone)]
pub struct Lease {
    holdings: Arc<Holdings>,
    scratch: Arc<Scratch>,
    local_only: bool,
    pub(crate) has_records: bool,
}

struct Holdings {
    store: Store,
    namespace: Arc<str>,
    pinned: Mutex<HashMap<EntryId, Knowledge>>,
    open_packs: packed::OpenPacks,
}

/// What a lease has found out about an entry, and need not find out again.
#[derive(Default)]
struct Knowledge {
    /// Of a pack, only that its file is there: each member is checked when it is read.
    intact: bool,
    slot: Option<Slot>,
    not_remote: bool,
}

struct Scratch {
    store: Store,
    folder: OnceLock<PathBuf>,
}

impl Store {
    /// Starts one link's view of `namespace`, which must be fit to name a folder.
    pub fn lease(&self, namespace: &str) -> Lease {
        Lease::new(self.clone(), namespace)
    }
}

impl Lease {
    fn new(store: Store, namespace: &str) -> Self {
        Self::with_new_scratch(Arc::new(Holdings {
            store,
            namespace: namespace.into(),
            pinned: Mutex::default(),
            open_packs: packed::OpenPacks::default(),
        }))
    }

    /// A clone with a scratch folder of its own, for starting over.
    pub fn renew(&self) -> Self {
        Self {
            local_only: self.local_only,
            has_records: self.has_records,
            ..Self::with_new_scratch(self.holdings.clone())
        }
    }

    /// A clone that recalls nothing and remembers nothing. Blobs vouch for themselves, so they stay.
    pub fn without_records(&self) -> Self {
        Self {
            has_records: false,
            ..self.local_only()
        }
    }

    /// Asks the file system whether this many bytes would fit.
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.shared().layout.shortfall(bytes) == 0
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
            has_records: true,
        }
    }

    pub fn has_remote_tier(&self) -> bool {
        self.remote().is_some()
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
        let ids = self.holdings.pinned.lock().keys().cloned().collect();
        let namespace = self.namespace().into();
        self.store().assign(Chore::Label(namespace, label, ids));
    }

    pub(crate) fn added(&self, id: EntryId, size: u64) {
        self.knowing(&id, |known| known.intact = true);
        self.store().assign(Chore::Added(id, size));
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

    pub(crate) fn pin(&self, kind: Kind, digest: Digest) -> EntryId {
        let id = self.id(kind, digest);
        self.knowing(&id, |_| ());
        id
    }

    fn id(&self, kind: Kind, digest: Digest) -> EntryId {
        EntryId {
            kind,
            digest,
            namespace: self.holdings.namespace.clone(),
        }
    }

    /// Pins an entry, and shows `consult` what is known of it.
    fn knowing<T>(&self, id: &EntryId, consult: impl FnOnce(&mut Knowledge) -> T) -> T {
        let mut pinned = self.holdings.pinned.lock();
        consult(pinned.entry(id.clone()).or_insert_with(|| {
            self.shared().pins.lock().add(id.clone());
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
        let (mut ids, mut pins) = (Vec::new(), self.store.shared().pins.lock());
        for (id, known) in self.pinned.get_mut().drain() {
            match known.slot {
                // Its pack stands for it.
                Some(_) => pins.remove(&id),
                None => ids.push(id),
            }
        }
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
