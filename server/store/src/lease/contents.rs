//! Reading and writing blobs. A lease checks each against its digest before it is used.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use bytes::Bytes;
use ltod_shared::Digest;

use super::Lease;
use crate::{
    Error, Result, blobs,
    entry::{EntryId, Kind},
    error::if_present,
    janitor::Chore,
    layout::discard,
    remote::PARALLEL_REQUESTS,
};

impl Lease {
    /// Counts as a use of the blob, if the store has it, without looking.
    pub fn touch(&self, digest: &Digest) {
        self.pin(Kind::Blob, *digest);
    }

    /// Whether the blob is stored. Only reading it shows whether it is intact.
    pub fn contains(&self, digest: &Digest) -> Result<bool> {
        Ok(self.local_size(digest)?.is_some() || self.fetch_blob(digest)?.is_some())
    }

    pub fn local_size(&self, digest: &Digest) -> Result<Option<u64>> {
        if let Some(slot) = self.slot(digest) {
            return Ok(Some(slot.size.into()));
        }
        let (_, path) = self.pin_blob(digest);
        Ok(if_present(fs::metadata(&path), &path)?.map(|file| file.len()))
    }

    /// Gets from the remote tier those of `digests` that are not here, many at a time.
    pub fn prefetch(&self, digests: &[Digest]) {
        if self.remote().is_some() && !digests.is_empty() {
            thread::scope(|scope| {
                for share in digests.chunks(digests.len().div_ceil(PARALLEL_REQUESTS)) {
                    scope.spawn(|| share.iter().for_each(|digest| drop(self.contains(digest))));
                }
            });
        }
    }

    pub fn put(&self, contents: &[u8]) -> Result<Digest> {
        let digest = Digest::of(contents);
        if !self.verify_own_file(&digest)? {
            self.write(&digest, contents)?;
            self.publish_blob(&digest);
        }
        Ok(digest)
    }

    /// Moves a file from the scratch folder into the store. Returns its digest and size.
    pub fn put_file(&self, file: &Path) -> Result<(Digest, u64)> {
        let absent = || Error::at(file)(std::io::ErrorKind::NotFound.into());
        let (digest, size) = blobs::measure(file)?.ok_or_else(absent)?;
        let (id, path) = self.pin_blob(&digest);
        if !self.verify_own_file(&digest)? {
            blobs::install(file, &path)?;
            self.added(id, size);
            self.publish_blob(&digest);
        }
        Ok((digest, size))
    }

    /// The blob's file, to be read bit by bit. `None` if it is absent or damaged.
    pub fn open(&self, digest: &Digest) -> Result<Option<fs::File>> {
        let (_, path) = self.pin_blob(digest);
        match self.give_own_file(digest)? {
            true => if_present(fs::File::open(&path), &path),
            false => Ok(None),
        }
    }

    /// The blob's contents. A damaged blob is dropped, and reads as absent.
    pub fn read(&self, digest: &Digest) -> Result<Option<Bytes>> {
        if let Some(contents) = self.read_packed(digest)? {
            return Ok(Some(contents));
        }
        let (id, path) = self.pin_blob(digest);
        match if_present(blobs::read(&path), &path)? {
            Some(contents) if self.judge(id, Digest::of(&contents)) => Ok(Some(contents)),
            _ => self.fetch_blob(digest),
        }
    }

    /// Whether the blob is stored and intact. A damaged blob is dropped.
    pub fn verify(&self, digest: &Digest) -> Result<bool> {
        Ok(self.read_packed(digest)?.is_some()
            || self.verify_own_file(digest)?
            || self.fetch_blob(digest)?.is_some())
    }

    /// Makes the blob appear, read-only, at `at`. False if it is absent or damaged.
    pub fn stage(&self, digest: &Digest, at: &Path) -> Result<bool> {
        let intact = self.give_own_file(digest)?;
        if intact {
            blobs::link(&self.pin_blob(digest).1, at)?;
        }
        Ok(intact)
    }

    /// False if the blob is absent or damaged.
    fn give_own_file(&self, digest: &Digest) -> Result<bool> {
        if self.verify_own_file(digest)? {
            return Ok(true);
        }
        match self.read_packed(digest)? {
            Some(contents) => self.write(digest, &contents).map(|()| true),
            None => Ok(self.fetch_blob(digest)?.is_some()),
        }
    }

    fn verify_own_file(&self, digest: &Digest) -> Result<bool> {
        let (id, path) = self.pin_blob(digest);
        if self.knowing(&id, |known| known.intact) && path.exists() {
            return Ok(true);
        }
        Ok(blobs::measure(&path)?.is_some_and(|(actual, _)| self.judge(id, actual)))
    }

    /// Takes note of what a blob's file hashed to, and returns whether that is right.
    fn judge(&self, id: EntryId, actual: Digest) -> bool {
        let intact = actual == id.digest;
        self.knowing(&id, |known| known.intact = intact);
        if !intact {
            tracing::warn!(digest = %id.digest, "dropping a damaged blob");
            discard(&self.shared().layout.blob(&id));
            self.store().assign(Chore::Dropped(id));
        }
        intact
    }

    pub(crate) fn write(&self, digest: &Digest, contents: &[u8]) -> Result<()> {
        let (id, path) = self.pin_blob(digest);
        blobs::write(contents, &self.shared().layout.temporary(), &path)?;
        self.added(id, contents.len() as u64);
        Ok(())
    }

    fn fetch_blob(&self, digest: &Digest) -> Result<Option<Bytes>> {
        let fetched = self.fetch_remote(&self.pin(Kind::Blob, *digest));
        let intact = fetched.filter(|contents| Digest::of(contents) == *digest);
        if let Some(contents) = &intact {
            self.write(digest, contents)?;
        }
        Ok(intact)
    }

    pub(crate) fn publish_blob(&self, digest: &Digest) {
        if let Some(tier) = self.remote() {
            // A lease of its own, which holds this blob and not the whole link's.
            let lease = self.store().lease(self.namespace()).local_only();
            let id = lease.pin(Kind::Blob, *digest);
            let digest = *digest;
            tier.publish(&id, move || lease.read(&digest).ok()?);
        }
    }

    pub(crate) fn pin_blob(&self, digest: &Digest) -> (EntryId, PathBuf) {
        let id = self.pin(Kind::Blob, *digest);
        let path = self.shared().layout.blob(&id);
        (id, path)
    }
}
