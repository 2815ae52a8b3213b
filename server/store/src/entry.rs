//! Names for what the store holds.

use std::{collections::HashMap, sync::Arc};

use ltod_shared::Digest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Blob,
    Pack,
    Record,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EntryId {
    pub kind: Kind,
    pub digest: Digest,
    pub namespace: Arc<str>,
}

impl EntryId {
    /// Another entry of the same namespace.
    pub fn sibling(&self, kind: Kind, digest: Digest) -> Self {
        Self {
            kind,
            digest,
            namespace: self.namespace.clone(),
        }
    }

    pub fn to_key(&self) -> Vec<u8> {
        let kind = match self.kind {
            Kind::Blob => b"b",
            Kind::Pack => b"p",
            Kind::Record => b"r",
        };
        [kind, &self.digest.0[..], self.namespace.as_bytes()].concat()
    }

    pub fn from_key(key: &[u8]) -> Option<Self> {
        let (kind, rest) = key.split_first()?;
        let (digest, namespace) = rest.split_first_chunk()?;
        Some(Self {
            kind: match kind {
                b'b' => Kind::Blob,
                b'p' => Kind::Pack,
                b'r' => Kind::Record,
                _ => return None,
            },
            digest: Digest(*digest),
            namespace: str::from_utf8(namespace).ok()?.into(),
        })
    }
}

/// How many leases hold each entry.
#[derive(Default)]
pub struct Pins(HashMap<EntryId, usize>);

impl Pins {
    pub fn add(&mut self, id: EntryId) {
        *self.0.entry(id).or_default() += 1;
    }

    pub fn remove(&mut self, id: &EntryId) {
        match self.0.get_mut(id) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(id)),
        }
    }

    pub fn holds(&self, id: &EntryId) -> bool {
        self.0.contains_key(id)
    }
}
