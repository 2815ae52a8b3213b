//! What the index holds of an entry.

use bytes::Bytes;
use ltod_shared::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    disk::in_blocks,
    entry::{EntryId, Kind},
    index::{Index, Table},
};

/// About what a record's key, checksum and row in the ledger take.
const RECORD_OVERHEAD: u64 = 128;

#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    Inline(Bytes),
    InBlob(Digest),
}

impl Record {
    pub(crate) fn size(&self) -> u64 {
        match self {
            Self::Inline(payload) => RECORD_OVERHEAD + payload.len() as u64,
            Self::InBlob(_) => RECORD_OVERHEAD,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub bytes: u64,
    pub entries: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Row {
    /// Microseconds since 1970.
    pub used: u64,
    pub size: u64,
}

/// What the entry with this key takes of the disk, if it is stored.
pub(crate) fn cost_of(index: &Index, key: &[u8]) -> Option<u64> {
    let row: Row = index.get(Table::Entries, key)?;
    Some(cost(&EntryId::from_key(key)?, row.size))
}

pub(crate) fn cost(id: &EntryId, size: u64) -> u64 {
    match id.kind {
        Kind::Blob | Kind::Pack => in_blocks(size),
        Kind::Record => size,
    }
}
