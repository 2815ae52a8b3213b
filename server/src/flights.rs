//! Keeps identical links from running side by side.
//!
//! The second waits for the first and then finds its result in the cache. It shares nothing else
//! with the first, so if that is cancelled the second just runs, on the shards compiled so far.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ltod_shared::Key;
use tokio::sync::{Mutex, OwnedMutexGuard};

type Flight = (Arc<str>, Key);

#[derive(Default)]
pub struct Flights(Mutex<HashMap<Flight, Weak<Mutex<()>>>>);

impl Flights {
    /// Waits until no other link of `namespace` holds `key`, and holds it.
    pub async fn lead(&self, namespace: &Arc<str>, key: Key) -> OwnedMutexGuard<()> {
        let mut flights = self.0.lock().await;
        flights.retain(|_, flight| flight.strong_count() > 0);
        let entry = flights.entry((namespace.clone(), key)).or_default();
        let flight = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&flight);
        drop(flights);
        flight.lock_owned().await
    }
}
