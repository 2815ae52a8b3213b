//! Compiled units by content, and the units that are being compiled right now.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Result;
use bytes::Bytes;
use ltod_jobs::{CodeOptions, CompileJob, Compiled, Stage, frame};
use ltod_shared::{Digest, Key};
use ltod_store::Lease;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

use crate::CompiledUnit;

pub(crate) fn unit_key(identity: Key, job: &CompileJob) -> Result<Key> {
    // Listed in full, so that a new field cannot be left out of the key.
    let CompileJob {
        options,
        stage,
        bitcode,
    } = job;
    let key = Key::builder("unit")
        .field(identity.0.0)
        .field(frame::encode(&(options, stage))?)
        .field(bitcode);
    Ok(key.finish())
}

/// Leads to the key of a unit that this server has written before.
pub(crate) fn shortcut_key(
    identity: Key,
    options: &CodeOptions,
    stage: Stage,
    ir_hash: [u8; 32],
) -> Result<Key> {
    let key = Key::builder("unit shortcut")
        .field(identity.0.0)
        .field(frame::encode(&(options, stage))?)
        .field(ir_hash);
    Ok(key.finish())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub object: Digest,
    /// Stored without its object.
    pub compiled: Compiled,
    pub work: Duration,
}

/// Misses if the object has been evicted or damaged.
pub(crate) fn fetch(lease: &Lease, key: &Key) -> Result<Option<Record>> {
    let Some(mut record) = lease.recall::<Record>(key)? else {
        return Ok(None);
    };
    Ok(lease.read(&record.object)?.map(|object| {
        record.compiled.object = object;
        record
    }))
}

/// The optimizer waits for this, so the remote tier is left alone.
pub(crate) fn fetch_by_shortcut(lease: &Lease, shortcut: &Key) -> Result<Option<Record>> {
    let lease = lease.local_only();
    let key = lease.recall(shortcut)?;
    key.map_or(Ok(None), |key| fetch(&lease, &key))
}

pub(crate) fn remember_shortcut(lease: &Lease, shortcut: &Key, key: &Key) -> Result<()> {
    Ok(lease.local_only().remember(shortcut, key)?)
}

pub(crate) fn remember(lease: &Lease, key: &Key, unit: &CompiledUnit) -> Result<()> {
    let record = Record {
        object: unit.digest,
        compiled: Compiled {
            object: Bytes::new(),
            ..unit.compiled.clone()
        },
        work: unit.work,
    };
    Ok(lease.remember(key, &record)?)
}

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
    fn every_part_of_a_job_is_in_its_key_and_its_shortcut() {
        let job = CompileJob {
            options: CodeOptions::default(),
            stage: Stage::Tail,
            bitcode: "code".into(),
        };
        let keys = |identity, job: &CompileJob| {
            let ir_hash = Digest::of(&job.bitcode).0;
            let shortcut = shortcut_key(key(identity), &job.options, job.stage, ir_hash);
            [unit_key(key(identity), job), shortcut].map(Result::unwrap)
        };
        let original = keys("llvm", &job);
        let assert_differ =
            |other: [Key; 2]| assert!(other.iter().all(|key| !original.contains(key)));
        assert_differ(keys("another llvm", &job));

        let changes: [fn(&mut CompileJob); 4] = [
            |job| job.bitcode = "other".into(),
            |job| job.stage = Stage::CodegenOnly,
            |job| job.options.codegen_level = 3,
            |job| job.options.llvm_args.push("-mcpu=apple-m1".into()),
        ];
        for change in changes {
            let mut changed = job.clone();
            change(&mut changed);
            assert_differ(keys("llvm", &changed));
        }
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
