//! The work that is being done right now, by its key.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ltod_shared::Key;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

/// One lock for each unit in flight. Its holder compiles, and whoever comes next finds the unit
/// in the cache, or compiles it if the holder failed or was cancelled.
#[derive(Default)]
pub struct Flights(Mutex<FlightTable>);

#[derive(Default)]
struct FlightTable {
    locks: HashMap<(String, Key), Weak<AsyncMutex<()>>>,
    sweep_at: usize,
}

impl Flights {
    pub async fn take_turn(&self, namespace: &str, key: Key) -> OwnedMutexGuard<()> {
        let lock = self.0.lock().lock_for(namespace, key);
        lock.lock_owned().await
    }
}

impl FlightTable {
    fn lock_for(&mut self, namespace: &str, key: Key) -> Arc<AsyncMutex<()>> {
        if self.locks.len() >= self.sweep_at {
            self.locks.retain(|_, lock| lock.strong_count() > 0);
            self.sweep_at = 2 * self.locks.len() + 1;
        }
        let entry = self.locks.entry((namespace.into(), key)).or_default();
        let lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&lock);
        lock
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn key(name: &str) -> Key {
        Key::builder(name).finish()
    }

    #[test]
    fn only_the_same_unit_in_the_same_namespace_waits() {
        let flights = Flights::default();
        let turn = |namespace, name| flights.take_turn(namespace, key(name)).now_or_never();
        let leader = turn("team", "unit").unwrap();
        assert!(turn("team", "unit").is_none());
        assert!(turn("team", "another unit").is_some());
        assert!(turn("another team", "unit").is_some());
        drop(leader);
        assert!(turn("team", "unit").is_some());
    }

    #[test]
    fn finished_flights_are_forgotten() {
        let mut table = FlightTable::default();
        for number in 0..1000 {
            table.lock_for("team", key(&number.to_string()));
        }
        assert!(table.locks.len() < 4);
    }
}
