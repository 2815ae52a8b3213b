//! Small values by key: symbol tables, compiled shards and results.

use ltod_shared::Key;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Lease, Result,
    entry::{EntryId, Kind},
    index::Table,
    janitor::Chore,
    rows::Record,
    seal::{seal, unseal},
};

/// sled rewrites a value whenever its neighbours change, so larger ones go in blobs.
const MAX_INLINE_BYTES: usize = 1024;
impl Lease {
    /// What was remembered under `key`, unless it has been evicted or damaged since.
    pub fn recall<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        if !self.has_records {
            return Ok(None);
        }
        let id = self.pin(Kind::Record, key.0);
        let stored = self.shared().index.get(Table::Records, &id.to_key());
        let payload = match stored.or_else(|| self.fetch_record(id)) {
            Some(Record::Inline(payload)) => Some(payload),
            Some(Record::InBlob(digest)) => self.read(&digest)?,
            None => None,
        };
        Ok(payload.and_then(|payload| postcard::from_bytes(&payload).ok()))
    }

    pub fn remember<T: Serialize>(&self, key: &Key, value: &T) -> Result<()> {
        if !self.has_records {
            return Ok(());
        }
        let id = self.pin(Kind::Record, key.0);
        let payload = postcard::to_stdvec(value)?;
        let record = if payload.len() > MAX_INLINE_BYTES {
            Record::InBlob(self.put(&payload)?)
        } else {
            Record::Inline(payload.into())
        };
        if let Some(tier) = self.remote() {
            let sealed = seal(&id.to_key(), &record)?;
            tier.publish(&id, || Some(sealed.into()));
        }
        self.insert(id, &record)
    }

    fn fetch_record(&self, id: EntryId) -> Option<Record> {
        let record = unseal(&id.to_key(), &self.fetch_remote(&id)?)?;
        // A record that cannot be kept here is still right.
        let _ = self.insert(id, &record);
        Some(record)
    }

    fn insert(&self, id: EntryId, record: &Record) -> Result<()> {
        let (index, key) = (&self.shared().index, id.to_key());
        // The write that runs into damage replaces the index, so a second one can succeed.
        (index.insert(Table::Records, &key, record))
            .or_else(|_| index.insert(Table::Records, &key, record))?;
        self.store().assign(Chore::Added(id, record.size()));
        Ok(())
    }
}
