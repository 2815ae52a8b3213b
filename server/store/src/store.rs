//! An open store.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc,
    },
    thread,
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, RemoteTier, Result, Usage,
    index::{Index, Table},
    janitor::{Chore, Janitor},
    labels,
    layout::{self, Layout},
    migration,
    shared::Shared,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Past this many bytes, the least recently used entries that no lease holds are evicted.
    pub max_size: u64,
    pub remote: Option<RemoteTier>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_size: 10 << 30,
            remote: None,
        }
    }
}

/// An open store. It closes when its last clone and its last lease are gone.
#[derive(Clone)]
pub struct Store(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    remote: Option<RemoteTier>,
    chores: mpsc::Sender<Chore>,
    janitor: Option<thread::JoinHandle<()>>,
}

impl Store {
    pub fn exists(dir: &Path) -> bool {
        dir.join(layout::FORMAT_FOLDER).is_dir()
    }

    pub fn open(dir: impl AsRef<Path>, options: Options) -> Result<Self> {
        let layout = Layout::new(dir.as_ref())?;
        let lock = layout.lock()?;
        // The index cannot open on a full disk, and without it nothing would ever be evicted.
        if layout.shortfall(0) > 0 {
            layout.leftovers().for_each(|path| layout::discard(&path));
        }
        let shortfall = layout.shortfall(0);
        if shortfall > 0 && options.max_size < u64::MAX {
            tracing::warn!("the disk is full; removing the oldest blobs");
            layout.discard_oldest_blobs(shortfall, |_| true);
        }
        layout.create_folders()?;
        migration::rename_old_folders(&layout)?;
        let shared = Arc::new(Shared {
            index: Index::open(layout.index())?,
            layout,
            pins: Mutex::default(),
            uploads: Mutex::default(),
            evicted_entries: AtomicU64::new(0),
            evicted_bytes: AtomicU64::new(0),
            lock,
        });
        let (chores, queue) = mpsc::channel();
        let janitor = Janitor::new(shared.clone(), options.max_size);
        if shortfall > 0 {
            let _ = chores.send(Chore::Recount);
        }
        let janitor = thread::Builder::new()
            .name("janitor".into())
            .spawn(move || janitor.run(&queue))
            .map_err(Error::at(dir.as_ref()))?;
        Ok(Self(Arc::new(Handle {
            shared,
            remote: options.remote,
            chores,
            janitor: Some(janitor),
        })))
    }

    /// What `namespace` holds, once the leases dropped so far have been cleaned up after.
    pub fn usage(&self, namespace: &str) -> Usage {
        self.usage_by_namespace()
            .remove(namespace)
            .unwrap_or_default()
    }

    pub fn usage_by_namespace(&self) -> BTreeMap<String, Usage> {
        self.ask(Chore::Report).unwrap_or_default()
    }

    /// What has been evicted since the store was opened.
    pub fn evicted(&self) -> Usage {
        Usage {
            bytes: self.shared().evicted_bytes.load(Ordering::Relaxed),
            entries: self.shared().evicted_entries.load(Ordering::Relaxed),
        }
    }

    /// The labels of `namespace`, with what each keeps.
    pub fn labels(&self, namespace: &str) -> Result<BTreeMap<String, Usage>> {
        labels::list(&self.shared().index, namespace)
    }

    /// Returns whether there was such a label.
    pub fn remove_label(&self, namespace: &str, name: &str) -> Result<bool> {
        // One that is still on its way would come back.
        self.ask(Chore::Report);
        labels::remove(&self.shared().index, namespace, name)
    }

    /// Removes the namespace's labels and records, and those of its blobs that no lease holds.
    /// Returns the bytes freed.
    pub fn clear(&self, namespace: &str) -> Result<u64> {
        let freed = self.ask(|reply| Chore::Clear(namespace.into(), reply));
        freed.unwrap_or_else(|| Err(Error::Index("the janitor is gone".into())))
    }

    /// Whether the store's folder is still there. Once it is not, only a new start helps.
    pub fn is_in_place(&self) -> bool {
        self.shared().layout.is_under(&self.shared().lock)
    }

    /// Before a link: puts back any empty folder that a cleaner took, and evicts on a full disk.
    pub fn prepare(&self) -> Result<()> {
        let layout = &self.shared().layout;
        if layout.shortfall(0) > 0 {
            self.assign(Chore::DiskLow);
            self.ask(Chore::Report);
        }
        layout.create_folders()
    }

    /// Returns once every record written so far would survive the death of this process.
    pub fn commit(&self) -> Result<()> {
        self.shared().index.flush()
    }

    /// Frees some of the store, after a write to its file system has failed for lack of space.
    pub fn make_room(&self) {
        self.assign(Chore::DiskFull);
    }

    /// Reads a small value that belongs to no namespace and is never evicted.
    pub fn note<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        self.shared().index.get(Table::Notes, name.as_bytes())
    }

    pub fn set_note<T: Serialize>(&self, name: &str, value: &T) -> Result<()> {
        let index = &self.shared().index;
        index.insert(Table::Notes, name.as_bytes(), value)
    }

    pub fn remote(&self) -> Option<&RemoteTier> {
        self.0.remote.as_ref()
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Waits for the janitor to get to it.
    fn ask<T>(&self, chore: impl FnOnce(mpsc::Sender<T>) -> Chore) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.assign(chore(reply));
        answer.recv().ok()
    }

    pub(crate) fn assign(&self, chore: Chore) {
        if self.0.chores.send(chore).is_err() {
            tracing::error!("the store's janitor is gone, so nothing is evicted any more");
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let (Ok(()), Some(janitor)) = (self.chores.send(Chore::Close), self.janitor.take()) {
            // A panic has been printed already, and the next start recounts the store.
            let _ = janitor.join();
        }
    }
}
