//! The size and last use of every entry, and eviction by them. Only the janitor keeps it.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    sync::{Arc, atomic::Ordering},
    time::{SystemTime, UNIX_EPOCH},
};

use crate::{
    Result,
    entry::{EntryId, Kind},
    index::Table,
    labels,
    layout::discard,
    packs::{self, Slot},
    rows::{Record, Row, Usage, cost},
    shared::Shared,
};

/// Present only while the store is closed, so its absence means that the last run was cut short.
const TOTALS_NOTE: &[u8] = b"store/blocks";
/// Release 0.1's, in bytes. It must not outlive a run, in case that release opens the store again.
const OLD_TOTALS_NOTE: &[u8] = b"store/totals";

pub struct Ledger {
    shared: Arc<Shared>,
    totals: BTreeMap<String, Usage>,
    /// Whether the rows and totals are known to match what is stored.
    exact: bool,
}

impl Ledger {
    pub fn load(shared: Arc<Shared>) -> Self {
        let totals = shared.index.get(Table::Notes, TOTALS_NOTE);
        let take = |note| shared.index.remove(Table::Notes, note);
        let is_latest = shared
            .index
            .get::<BTreeMap<String, Usage>>(Table::Notes, OLD_TOTALS_NOTE)
            .is_none();
        let taken = take(TOTALS_NOTE).and_then(|()| take(OLD_TOTALS_NOTE));
        Self {
            exact: taken.and_then(|()| shared.index.flush()).is_ok()
                && totals.is_some()
                && is_latest,
            totals: totals.unwrap_or_default(),
            shared,
        }
    }

    pub fn save(&self) -> Result<()> {
        let index = &self.shared.index;
        if self.exact && !index.take_lost_writes() {
            index.insert(Table::Notes, TOTALS_NOTE, &self.totals)?;
        }
        index.flush()
    }

    pub fn totals(&self) -> BTreeMap<String, Usage> {
        self.totals.clone()
    }

    pub fn bytes(&self) -> u64 {
        self.totals.values().map(|usage| usage.bytes).sum()
    }

    pub fn add(&mut self, id: &EntryId, size: u64, used: SystemTime) -> Result<()> {
        self.uncount(id);
        self.count(id, size);
        let used = microseconds(used);
        self.write(id, Row { used, size })
    }

    /// The use of a member is a use of its pack.
    pub fn touch(&self, ids: &[EntryId], used: SystemTime) -> Result<()> {
        let (used, mut packs) = (microseconds(used), HashSet::new());
        let touch = |id: &EntryId| {
            Some(self.write(
                id,
                Row {
                    used,
                    ..self.row(id)?
                },
            ))
        };
        for id in ids {
            if touch(id).transpose()?.is_none() && id.kind == Kind::Blob {
                let slot = Slot::of(id, &self.shared.index);
                packs.extend(slot.map(|slot| id.sibling(Kind::Pack, slot.pack)));
            }
        }
        packs.iter().filter_map(touch).collect()
    }

    pub fn forget(&mut self, id: &EntryId) -> Result<()> {
        self.uncount(id);
        self.shared.index.remove(Table::Entries, &id.to_key())
    }

    /// Evicts the least recently used entries that no lease holds, until `target` bytes are left.
    pub fn shrink_to(&mut self, target: u64, limit: u64) -> Result<()> {
        let labelled = labels::all_keys(&self.shared.index)?;
        let mut candidates = Vec::new();
        self.shared
            .index
            .scan(Table::Entries, |key, row: Option<Row>| {
                let Row { used, size } = row.unwrap_or_default();
                let size = EntryId::from_key(key).map_or(0, |id| cost(&id, size));
                candidates.push((labelled.contains(key), used, size, key.to_vec()));
                Ok(())
            })?;
        candidates.sort_unstable();
        let labelled = candidates.iter().filter(|(labelled, ..)| *labelled);
        let mut labelled_bytes: u64 = labelled.map(|(_, _, size, _)| size).sum();
        let shared = self.shared.clone();
        for (labelled, _, size, key) in candidates {
            // What is labelled goes only if it is past the limit by itself, whatever links hold.
            if self.bytes() <= target || labelled && labelled_bytes <= limit {
                break;
            }
            let Some(id) = EntryId::from_key(&key) else {
                continue;
            };
            // Held throughout, since a lease pins an entry before it looks for it.
            let pins = shared.pins.lock();
            if !pins.holds(&id) {
                self.remove(&id)?;
                shared.evicted_entries.fetch_add(1, Ordering::Relaxed);
                shared.evicted_bytes.fetch_add(size, Ordering::Relaxed);
                labelled_bytes -= if labelled { size } else { 0 };
            }
        }
        Ok(())
    }

    /// Gives the disk this many bytes back, whatever the limit.
    pub fn free(&mut self, bytes: u64) {
        let target = self.bytes().saturating_sub(bytes);
        if self.shrink_to(target, target).is_err() {
            let pins = self.shared.pins.lock();
            (self.shared.layout).discard_oldest_blobs(bytes, |id| !pins.holds(id));
            self.exact = false;
        }
    }

    /// A running link can do without any record, but not without its blobs.
    pub fn clear(&mut self, namespace: &str) -> Result<u64> {
        self.recount_if_in_doubt()?;
        let (shared, before) = (self.shared.clone(), self.bytes());
        for name in labels::list(&shared.index, namespace)?.keys() {
            labels::remove(&shared.index, namespace, name)?;
        }
        shared.index.scan(Table::Entries, |key, _: Option<Row>| {
            let pins = shared.pins.lock();
            let id = EntryId::from_key(key).filter(|id| *id.namespace == *namespace);
            let id = id.filter(|id| id.kind == Kind::Record || !pins.holds(id));
            id.map_or(Ok(()), |id| self.remove(&id))
        })?;
        shared.index.flush()?;
        Ok(before - self.bytes())
    }

    fn remove(&mut self, id: &EntryId) -> Result<()> {
        match id.kind {
            Kind::Blob => discard(&self.shared.layout.blob(id)),
            Kind::Pack => {
                packs::for_members(id, &self.shared, Slot::forget)?;
                discard(&self.shared.layout.blob(id));
            }
            Kind::Record => self.shared.index.remove(Table::Records, &id.to_key())?,
        }
        self.forget(id)
    }

    /// Recounts the store if a crash or a failure of the index has left the ledger in doubt.
    pub fn recount_if_in_doubt(&mut self) -> Result<()> {
        if self.shared.index.take_lost_writes() || !self.exact {
            self.recount()?;
        }
        Ok(())
    }

    /// Makes the rows and totals match the files and records that exist.
    pub fn recount(&mut self) -> Result<()> {
        self.exact = false;
        self.totals.clear();
        self.count_rows()?;
        packs::forget_orphans(&self.shared)?;
        self.adopt_strays()?;
        self.exact = true;
        Ok(())
    }

    fn count_rows(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        let record = |key: &[u8]| shared.index.get::<Record>(Table::Records, key);
        shared.index.scan(Table::Entries, |key, row: Option<Row>| {
            let stored = EntryId::from_key(key).filter(|id| match id.kind {
                Kind::Blob | Kind::Pack => shared.layout.blob(id).exists(),
                Kind::Record => record(key).is_some(),
            });
            match stored.zip(row) {
                Some((id, row)) => self.count(&id, row.size),
                None => shared.index.remove(Table::Entries, key)?,
            }
            Ok(())
        })
    }

    fn adopt_strays(&mut self) -> Result<()> {
        let shared = self.shared.clone();
        for (path, id) in shared.layout.blob_files() {
            if let Some(id) = id.filter(|id| self.row(id).is_none())
                && let Ok(file) = fs::metadata(path)
            {
                if id.kind == Kind::Pack {
                    packs::for_members(&id, &shared, Slot::note)?;
                }
                self.add(&id, file.len(), file.modified().unwrap_or(UNIX_EPOCH))?;
            }
        }
        shared.index.scan(Table::Records, |key, record| {
            match EntryId::from_key(key).zip(record) {
                Some((id, _)) if self.row(&id).is_some() => Ok(()),
                Some((id, record)) => self.add(&id, Record::size(&record), SystemTime::now()),
                None => shared.index.remove(Table::Records, key),
            }
        })
    }

    fn row(&self, id: &EntryId) -> Option<Row> {
        self.shared.index.get(Table::Entries, &id.to_key())
    }

    fn write(&self, id: &EntryId, row: Row) -> Result<()> {
        self.shared.index.insert(Table::Entries, &id.to_key(), &row)
    }

    fn count(&mut self, id: &EntryId, size: u64) {
        let usage = self.totals.entry(id.namespace.to_string()).or_default();
        usage.bytes += cost(id, size);
        usage.entries += 1;
    }

    fn uncount(&mut self, id: &EntryId) {
        if let Some((row, usage)) = self.row(id).zip(self.totals.get_mut(&*id.namespace)) {
            usage.bytes = usage.bytes.saturating_sub(cost(id, row.size));
            usage.entries = usage.entries.saturating_sub(1);
        }
    }
}

fn microseconds(time: SystemTime) -> u64 {
    let elapsed = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_micros() as u64
}
