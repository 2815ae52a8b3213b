//! The thread that does the store's bookkeeping, so that no link waits for it.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant, SystemTime},
};

use crate::{
    Label, Result, Usage,
    entry::EntryId,
    labels,
    layout::discard,
    ledger::Ledger,
    shared::{Shared, sweep_uploads},
};

/// How long the janitor waits for more work before it flushes the index and sleeps.
const FLUSH_DELAY: Duration = Duration::from_secs(1);
/// One eviction frees this share of the limit, since it reads the whole ledger.
const SLACK_DIVISOR: u64 = 10;
const SMALL_CACHE_BYTES: u64 = 1 << 20;

pub enum Chore {
    Added(EntryId, u64),
    Dropped(EntryId),
    /// A lease has ended. Its entries stay pinned until their use is in the ledger.
    Released(Vec<EntryId>),
    Discard(PathBuf),
    Label(String, Label, Vec<EntryId>),
    UploadAbandoned,
    /// A write has failed, and nobody knows how much it needed.
    DiskFull,
    /// The disk's reserve is eaten into.
    DiskLow,
    Recount,
    Report(Sender<BTreeMap<String, Usage>>),
    Clear(String, Sender<Result<u64>>),
    Close,
}

pub struct Janitor {
    shared: Arc<Shared>,
    ledger: Ledger,
    max_size: u64,
    disk_full: bool,
    /// What the index and the folders took, and when.
    overhead: (u64, Instant),
    /// Set while all that is over the limit is pinned, so that evicting again is of no use.
    stuck: bool,
}

impl Janitor {
    pub fn new(shared: Arc<Shared>, max_size: u64) -> Self {
        Self {
            ledger: Ledger::load(shared.clone()),
            overhead: (shared.layout.overhead(), Instant::now()),
            shared,
            max_size,
            disk_full: false,
            stuck: false,
        }
    }

    pub fn run(mut self, queue: &Receiver<Chore>) {
        let leftovers = self.shared.layout.leftovers();
        leftovers.for_each(|path| discard(&path));
        sweep_uploads(&self.shared, self.max_size / SLACK_DIVISOR);
        let mut tidied = Instant::now();
        log_failure(self.tidy());
        while let Some(first) = self.next_chore(queue) {
            for chore in std::iter::once(first).chain(queue.try_iter()) {
                if matches!(chore, Chore::Close) {
                    log_failure(self.tidy());
                    return log_failure(self.ledger.save());
                }
                log_failure(self.perform(chore));
                // A queue that never empties must not put off eviction for ever.
                if tidied.elapsed() > FLUSH_DELAY {
                    break;
                }
            }
            log_failure(self.tidy());
            tidied = Instant::now();
        }
    }

    fn next_chore(&self, queue: &Receiver<Chore>) -> Option<Chore> {
        match queue.recv_timeout(FLUSH_DELAY) {
            Err(RecvTimeoutError::Timeout) => {
                log_failure(self.shared.index.flush());
                queue.recv().ok()
            }
            received => received.ok(),
        }
    }

    fn perform(&mut self, chore: Chore) -> Result<()> {
        match chore {
            Chore::Added(id, size) => self.ledger.add(&id, size, SystemTime::now())?,
            Chore::Dropped(id) => self.ledger.forget(&id)?,
            Chore::Released(ids) => self.release(&ids)?,
            Chore::Discard(path) => discard(&path),
            Chore::Label(namespace, label, ids) => {
                labels::apply(&self.shared.index, &namespace, &label, &ids)?;
            }
            Chore::UploadAbandoned => sweep_uploads(&self.shared, self.max_size / SLACK_DIVISOR),
            Chore::DiskFull => self.disk_full = true,
            Chore::Recount => self.ledger.recount()?,
            Chore::DiskLow => self.free(self.shared.layout.shortfall(0)),
            Chore::Report(reply) => {
                self.measure_overhead();
                log_failure(self.tidy());
                let _ = reply.send(self.ledger.totals());
            }
            Chore::Clear(namespace, reply) => drop(reply.send(self.ledger.clear(&namespace))),
            Chore::Close => {}
        }
        Ok(())
    }

    fn release(&mut self, ids: &[EntryId]) -> Result<()> {
        let touched = self.ledger.touch(ids, SystemTime::now());
        let mut pins = self.shared.pins.lock();
        ids.iter().for_each(|id| pins.remove(id));
        self.stuck = false;
        touched
    }

    fn free(&mut self, bytes: u64) {
        sweep_uploads(&self.shared, 0);
        self.ledger.free(bytes);
    }

    fn measure_overhead(&mut self) {
        self.overhead = (self.shared.layout.overhead(), Instant::now());
    }

    fn tidy(&mut self) -> Result<()> {
        if std::mem::take(&mut self.disk_full) {
            self.free(self.ledger.bytes() / 4 + self.shared.layout.shortfall(0));
        }
        self.ledger.recount_if_in_doubt()?;
        if self.overhead.1.elapsed() > FLUSH_DELAY {
            self.measure_overhead();
        }
        // Evicting does not shrink the index, so that may not crowd out every entry.
        let least = (self.max_size / 8).max(SMALL_CACHE_BYTES.min(self.max_size / 2));
        let limit = self.max_size.saturating_sub(self.overhead.0).max(least);
        if self.ledger.bytes() > limit && !self.stuck {
            let target = limit - limit / SLACK_DIVISOR;
            self.ledger.shrink_to(target, limit)?;
            self.stuck = self.ledger.bytes() > target;
        }
        Ok(())
    }
}

fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!(%error, "the store's bookkeeping failed");
    }
}
