//! Reading and writing the members of packs.

use std::{collections::VecDeque, fs::File, path::PathBuf, sync::Arc};

use bytes::Bytes;
use ltod_shared::Digest;
use parking_lot::Mutex;

use super::Lease;
use crate::{
    Error, Result, blobs,
    entry::Kind,
    error::if_present,
    packs::{self, Slot},
};

/// Members are mostly read in the order in which they came, by a few threads.
const MOST_OPEN: usize = 8;

#[derive(Default)]
pub(super) struct OpenPacks(Mutex<VecDeque<(Digest, Arc<File>)>>);

impl Lease {
    /// Stores small blobs in one file, if each has its digest.
    pub fn put_together(&self, members: &[(Digest, &[u8])]) -> Result<()> {
        if let Some((digest, _)) = members.iter().find(|(it, bytes)| Digest::of(bytes) != *it) {
            return Err(Error::Mismatch(*digest));
        }
        let (shared, contents) = (self.shared(), packs::join(members));
        let pack = self.pin(Kind::Pack, Digest::of(&contents));
        let (temporary, path) = (shared.layout.temporary(), shared.layout.blob(&pack));
        blobs::write(&contents, &temporary, &path)?;
        // One of them may be the damaged file that this one replaces.
        self.holdings.open_packs.0.lock().clear();
        let noted = packs::slots(&pack, &contents).try_for_each(|(member, slot)| {
            self.knowing(&member, |known| known.slot = Some(slot));
            slot.note(&member, &shared.index)?;
            self.publish_blob(&member.digest);
            Ok(())
        });
        self.added(pack, contents.len() as u64);
        noted
    }

    /// Where the blob lies, if it is in a pack that is stored. That pack is then pinned.
    pub(super) fn slot(&self, digest: &Digest) -> Option<Slot> {
        let (shared, member) = (self.shared(), self.id(Kind::Blob, *digest));
        if let Some(slot) = self.knowing(&member, |known| known.slot) {
            return Some(slot);
        }
        let slot = Slot::of(&member, &shared.index)?;
        self.knowing(&self.id(Kind::Pack, slot.pack), |known| {
            known.intact = known.intact || self.path_of(slot.pack).exists();
            known.intact.then_some(())
        })?;
        self.knowing(&member, |known| known.slot = Some(slot));
        Some(slot)
    }

    /// A damaged member is forgotten, and its neighbours stay.
    pub(super) fn read_packed(&self, digest: &Digest) -> Result<Option<Bytes>> {
        let Some(slot) = self.slot(digest) else {
            return Ok(None);
        };
        let contents = self.open_pack(slot.pack)?.map(|file| slot.read(&file));
        let contents = contents
            .transpose()
            .map_err(|cause| Error::at(&self.path_of(slot.pack))(cause))?;
        let intact = contents.filter(|contents| Digest::of(contents) == *digest);
        if intact.is_none() {
            tracing::warn!(%digest, "dropping a damaged blob");
            let member = self.id(Kind::Blob, *digest);
            self.knowing(&member, |known| known.slot = None);
            slot.forget(&member, &self.shared().index)?;
        }
        Ok(intact.map(Bytes::from))
    }

    fn open_pack(&self, pack: Digest) -> Result<Option<Arc<File>>> {
        let mut open = self.holdings.open_packs.0.lock();
        if let Some((_, file)) = open.iter().find(|(digest, _)| *digest == pack) {
            return Ok(Some(file.clone()));
        }
        let path = self.path_of(pack);
        let file = if_present(File::open(&path), &path)?.map(Arc::new);
        open.truncate(MOST_OPEN - 1);
        if let Some(file) = &file {
            open.push_front((pack, file.clone()));
        }
        Ok(file)
    }

    fn path_of(&self, pack: Digest) -> PathBuf {
        self.shared().layout.blob(&self.id(Kind::Pack, pack))
    }
}
