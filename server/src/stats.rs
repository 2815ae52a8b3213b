//! Counters for each namespace, kept across restarts.

use std::collections::BTreeMap;

use ltod_store::Store;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const NOTE: &str = "stats";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counters {
    pub links: u64,
    pub links_failed: u64,
    pub result_hits: u64,
    pub shards: u64,
    pub shards_compiled: u64,
    pub uploaded_bytes: u64,
    pub uploaded_blobs: u64,
    pub saved_bytes: u64,
    pub saved_ms: u64,
    #[serde(skip)]
    pub links_running: u32,
}

pub struct Stats {
    store: Store,
    namespaces: Mutex<BTreeMap<String, Counters>>,
}

impl Stats {
    pub fn load(store: Store) -> Self {
        let namespaces = Mutex::new(store.note(NOTE).unwrap_or_default());
        Self { store, namespaces }
    }

    pub fn all(&self) -> BTreeMap<String, Counters> {
        self.namespaces.lock().clone()
    }

    pub fn update(&self, namespace: &str, change: impl FnOnce(&mut Counters)) {
        change(
            self.namespaces
                .lock()
                .entry(namespace.to_owned())
                .or_default(),
        );
    }

    pub fn save(&self) {
        if let Err(error) = self.store.set_note(NOTE, &*self.namespaces.lock()) {
            tracing::warn!(%error, "cannot save the statistics");
        }
    }

    /// Counts a link as running until the guard is dropped.
    pub fn running<'a>(&'a self, namespace: &'a str) -> Running<'a> {
        self.update(namespace, |counters| counters.links_running += 1);
        Running(self, namespace)
    }
}

pub struct Running<'a>(&'a Stats, &'a str);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Self(stats, namespace) = self;
        stats.update(namespace, |counters| counters.links_running -= 1);
    }
}
