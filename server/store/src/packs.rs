//! Small blobs that arrived together share a file, since a file costs far more than its bytes.
//!
//! A pack is stored, counted and evicted like a blob. The index says where each member lies, and
//! can be rebuilt from the pack.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
};

use ltod_shared::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    entry::{EntryId, Kind},
    index::{Index, Table},
    shared::Shared,
};

/// Where a member lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub pack: Digest,
    offset: u32,
    pub size: u32,
}

impl Slot {
    pub fn of(member: &EntryId, index: &Index) -> Option<Self> {
        index.get(Table::Members, &member.to_key())
    }

    pub fn note(&self, member: &EntryId, index: &Index) -> Result<()> {
        index.insert(Table::Members, &member.to_key(), self)
    }

    /// Leaves the row alone if the member has arrived again since, in another pack.
    pub fn forget(&self, member: &EntryId, index: &Index) -> Result<()> {
        match Self::of(member, index) == Some(*self) {
            true => index.remove(Table::Members, &member.to_key()),
            false => Ok(()),
        }
    }

    /// Fewer bytes if the pack has been cut short.
    pub fn read(&self, pack: &File) -> io::Result<Vec<u8>> {
        let mut contents = vec![0; self.size as usize];
        match pack.read_exact_at(&mut contents, self.offset.into()) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Vec::new()),
            read => read.map(|()| contents),
        }
    }
}

pub fn join(members: &[(Digest, &[u8])]) -> Vec<u8> {
    let mut pack = Vec::new();
    for (digest, contents) in members {
        pack.extend_from_slice(&digest.0);
        pack.extend_from_slice(&(contents.len() as u32).to_le_bytes());
        pack.extend_from_slice(contents);
    }
    pack
}

/// The members of a pack, up to the first that is cut short.
pub fn slots(pack: &EntryId, contents: &[u8]) -> impl Iterator<Item = (EntryId, Slot)> {
    let mut rest = contents;
    std::iter::from_fn(move || {
        let (digest, after) = rest.split_first_chunk()?;
        let (size, after) = after.split_first_chunk()?;
        let slot = Slot {
            pack: pack.digest,
            offset: (contents.len() - after.len()) as u32,
            size: u32::from_le_bytes(*size),
        };
        rest = after.get(slot.size as usize..)?;
        Some((pack.sibling(Kind::Blob, Digest(*digest)), slot))
    })
}

/// Applies [`Slot::note`] or [`Slot::forget`] to each member of a stored pack.
pub fn for_members(
    pack: &EntryId,
    shared: &Shared,
    action: fn(&Slot, &EntryId, &Index) -> Result<()>,
) -> Result<()> {
    let contents = fs::read(shared.layout.blob(pack)).unwrap_or_default();
    slots(pack, &contents).try_for_each(|(member, slot)| action(&slot, &member, &shared.index))
}

/// Removes the rows that lead to no pack.
pub fn forget_orphans(shared: &Shared) -> Result<()> {
    let mut exists = HashMap::new();
    let is_stored = |pack: &EntryId| shared.layout.blob(pack).exists();
    (shared.index).scan(Table::Members, |key, slot: Option<Slot>| {
        let found = EntryId::from_key(key).zip(slot);
        let pack = found.map(|(member, slot)| member.sibling(Kind::Pack, slot.pack));
        match pack.is_some_and(|pack| *exists.entry(pack).or_insert_with_key(is_stored)) {
            true => Ok(()),
            false => shared.index.remove(Table::Members, key),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pack_that_is_cut_anywhere_lists_its_whole_members() {
        let members = [&b"first"[..], b"", b"third"].map(|it| (Digest::of(it), it));
        let contents = join(&members);
        let pack = EntryId {
            kind: Kind::Pack,
            digest: Digest::of(&contents),
            namespace: "team".into(),
        };
        for length in 0..=contents.len() {
            let found = slots(&pack, &contents[..length]).map(|(member, slot)| {
                let bytes = &contents[slot.offset as usize..][..slot.size as usize];
                (member.digest, bytes)
            });
            let whole = [41, 77, 118].iter().filter(|end| **end <= length).count();
            assert_eq!(found.collect::<Vec<_>>(), members[..whole]);
        }
    }
}
