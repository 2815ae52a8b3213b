//! What leases and the janitor both use.

use std::{
    cmp::Reverse, collections::HashSet, fs, path::PathBuf, sync::atomic::AtomicU64, time::Duration,
};

use parking_lot::Mutex;

use crate::{
    entry::Pins,
    index::Index,
    layout::{self, Layout, children, discard},
};

const RESUMABLE_FOR: Duration = Duration::from_secs(3600);

pub(crate) struct Shared {
    pub layout: Layout,
    pub index: Index,
    pub pins: Mutex<Pins>,
    /// The files in the uploads folder that are being written.
    pub uploads: Mutex<HashSet<PathBuf>>,
    pub evicted_entries: AtomicU64,
    pub evicted_bytes: AtomicU64,
    /// Last, so that the next process finds the index closed.
    pub lock: layout::Lock,
}

/// Removes abandoned uploads, but for the most recent ones that fit in `budget` bytes.
pub(crate) fn sweep_uploads(shared: &Shared, budget: u64) {
    let claims = shared.uploads.lock();
    let mut abandoned: Vec<_> = children(&shared.layout.uploads())
        .filter(|path| !claims.contains(path))
        .filter_map(|path| {
            let file = fs::metadata(&path).ok()?;
            Some((file.modified().ok()?, file.len(), path))
        })
        .collect();
    abandoned.sort_unstable_by_key(|(modified, ..)| Reverse(*modified));
    let mut kept = 0;
    for (modified, size, path) in abandoned {
        let stale = modified.elapsed().is_ok_and(|age| age > RESUMABLE_FOR);
        if stale || kept + size > budget {
            discard(&path);
        } else {
            kept += size;
        }
    }
}
