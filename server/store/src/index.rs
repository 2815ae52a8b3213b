//! sled, with a checksum on each value, and a way back from every failure.
//!
//! After one failed write sled refuses all work, and on damaged files it may panic. Either way
//! the database is closed, and the next operation opens it again or starts a new one.

use std::{
    fs, io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use parking_lot::RwLock;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error, Result,
    layout::discard,
    seal::{seal, unseal},
};

const CACHE_BYTES: u64 = 16 << 20;
const LOCK_ATTEMPTS: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
/// Rows read under one hold of the database, which cannot be reopened meanwhile.
const SCAN_BATCH: usize = 4096;

/// The first byte of each key.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Table {
    Entries = b'e',
    Labels = b'l',
    Members = b'm',
    Notes = b'n',
    Records = b'r',
}

pub struct Index {
    path: PathBuf,
    database: RwLock<Option<sled::Db>>,
    lost_writes: AtomicBool,
    set_aside: AtomicBool,
}

enum Failure {
    Damaged(String),
    Io(io::Error),
}

impl Index {
    pub fn open(path: PathBuf) -> Result<Self> {
        let index = Self {
            path,
            database: RwLock::new(None),
            lost_writes: AtomicBool::new(false),
            set_aside: AtomicBool::new(false),
        };
        index.reopen()?;
        Ok(index)
    }

    /// Whether rows may have gone missing since this was last asked.
    pub fn take_lost_writes(&self) -> bool {
        self.lost_writes.swap(false, Ordering::Relaxed)
    }

    pub fn was_set_aside(&self) -> bool {
        self.set_aside.load(Ordering::Relaxed)
    }

    /// A row that cannot be read, for whatever reason, is absent.
    pub fn get<T: DeserializeOwned>(&self, table: Table, key: &[u8]) -> Option<T> {
        let key = full_key(table, key);
        let sealed = self.attempt(|database| database.get(&key)).ok()??;
        unseal(&key, &sealed)
    }

    pub fn insert<T: Serialize>(&self, table: Table, key: &[u8], value: &T) -> Result<()> {
        let key = full_key(table, key);
        let sealed = seal(&key, value)?;
        self.attempt(|database| database.insert(key, sealed).map(drop))
    }

    pub fn remove(&self, table: Table, key: &[u8]) -> Result<()> {
        self.attempt(|database| database.remove(full_key(table, key)).map(drop))
    }

    pub fn flush(&self) -> Result<()> {
        self.attempt(|database| database.flush().map(drop))
    }

    /// Shows `visit` each key of `table`, with its value unless that is damaged.
    pub fn scan<T: DeserializeOwned>(
        &self,
        table: Table,
        mut visit: impl FnMut(&[u8], Option<T>) -> Result<()>,
    ) -> Result<()> {
        let (mut from, end) = (vec![table as u8], vec![table as u8 + 1]);
        loop {
            let rows: Vec<_> = self.attempt(|database| {
                let rest = database.range(&from[..]..&end[..]);
                rest.take(SCAN_BATCH).collect()
            })?;
            for (key, sealed) in &rows {
                visit(&key[1..], unseal(key, sealed))?;
            }
            match rows.last() {
                Some((key, _)) => from = [key, &[0][..]].concat(),
                None => return Ok(()),
            }
        }
    }

    fn attempt<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        let outcome = loop {
            let database = self.database.read();
            if let Some(database) = &*database {
                break guarded(|| operation(database));
            }
            drop(database);
            self.reopen()?;
        };
        outcome.map_err(|failure| self.close_after(failure))
    }

    fn close_after(&self, failure: Failure) -> Error {
        let mut slot = self.database.write();
        self.lost_writes.store(true, Ordering::Relaxed);
        if let Some(database) = slot.take() {
            // Closing flushes, which is as likely to fail as what came before.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(database)));
            if let Failure::Damaged(reason) = &failure {
                self.set_aside(reason);
            }
        }
        self.explain(failure)
    }

    fn reopen(&self) -> Result<()> {
        let mut slot = self.database.write();
        if slot.is_none() {
            let opened = match open_database(&self.path) {
                Err(Failure::Damaged(reason)) => {
                    self.set_aside(&reason);
                    open_database(&self.path)
                }
                other => other,
            };
            *slot = Some(opened.map_err(|failure| self.explain(failure))?);
        }
        Ok(())
    }

    fn set_aside(&self, reason: &str) {
        let aside = self.path.with_extension("damaged");
        tracing::warn!(reason, aside = %aside.display(), "the index is damaged; rebuilding it");
        self.set_aside.store(true, Ordering::Relaxed);
        discard(&aside);
        if fs::rename(&self.path, &aside).is_err() {
            discard(&self.path);
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        match failure {
            Failure::Damaged(reason) => Error::Index(reason),
            Failure::Io(cause) => Error::at(&self.path)(cause),
        }
    }
}

fn open_database(path: &Path) -> std::result::Result<sled::Db, Failure> {
    let config = sled::Config::new()
        .path(path)
        .cache_capacity(CACHE_BYTES)
        // The janitor flushes after work, so that an idle server never wakes.
        .flush_every_ms(None);
    // sled's own threads hold its lock for a moment after it is closed.
    for _ in 1..LOCK_ATTEMPTS {
        match guarded(|| config.open()) {
            Err(Failure::Io(error)) if error.kind() == io::ErrorKind::Other => {
                thread::sleep(LOCK_PAUSE);
            }
            opened => return opened,
        }
    }
    guarded(|| config.open())
}

fn guarded<T>(operation: impl FnOnce() -> sled::Result<T>) -> std::result::Result<T, Failure> {
    use io::ErrorKind::{InvalidData, InvalidInput, IsADirectory, NotADirectory, UnexpectedEof};
    match catch_unwind(AssertUnwindSafe(operation)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error)))
            if !matches!(
                error.kind(),
                InvalidData | InvalidInput | IsADirectory | NotADirectory | UnexpectedEof
            ) =>
        {
            Err(Failure::Io(error))
        }
        Ok(Err(error)) => Err(Failure::Damaged(error.to_string())),
        Err(_) => Err(Failure::Damaged("sled panicked".into())),
    }
}

fn full_key(table: Table, key: &[u8]) -> Vec<u8> {
    [&[table as u8], key].concat()
}
