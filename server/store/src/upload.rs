//! Blobs that arrive in parts, and may be resumed after a lost connection or a restart.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use ltod_shared::Digest;

use crate::{Error, Lease, Result, blobs, janitor::Chore, layout::discard, shared::Shared};

/// A blob on its way in. If it is dropped unfinished, a later upload goes on from there.
pub struct Upload {
    lease: Lease,
    digest: Digest,
    path: PathBuf,
    resumable: bool,
    received: u64,
}

impl Lease {
    pub fn begin_upload(&self, digest: &Digest) -> Upload {
        let Shared {
            layout, uploads, ..
        } = self.shared();
        let partial = layout.upload(&self.pin_blob(digest).0);
        // A second client that sends the same blob at the same time gets a file of its own.
        let resumable = uploads.lock().insert(partial.clone());
        let path = if resumable {
            partial
        } else {
            layout.temporary()
        };
        Upload {
            lease: self.clone(),
            digest: *digest,
            received: fs::metadata(&path).map_or(0, |file| file.len()),
            path,
            resumable,
        }
    }
}

impl Upload {
    pub fn received(&self) -> u64 {
        self.received
    }

    /// Throws away what has been received.
    pub fn restart(&mut self) {
        discard(&self.path);
        self.received = 0;
    }

    pub fn append(&mut self, data: &[u8]) -> Result<()> {
        let file = File::options().create(true).append(true).open(&self.path);
        file.and_then(|mut file| file.write_all(data))
            .map_err(Error::at(&self.path))
            .inspect_err(|_| self.restart())?;
        self.received += data.len() as u64;
        Ok(())
    }

    /// Stores what was received if it has the right digest, and otherwise throws it away.
    pub fn finish(mut self) -> Result<()> {
        let stored = self.store();
        self.restart();
        stored
    }

    /// [`Self::append`], then [`Self::finish`]. A blob that comes in one part is not read back.
    pub fn finish_with(mut self, data: &[u8]) -> Result<()> {
        if self.received > 0 {
            return self.append(data).and_then(|()| self.finish());
        }
        if Digest::of(data) != self.digest {
            return Err(Error::Mismatch(self.digest));
        }
        self.lease.write(&self.digest, data)?;
        self.lease.publish_blob(&self.digest);
        Ok(())
    }

    fn store(&self) -> Result<()> {
        let measured = blobs::measure(&self.path)?;
        let (_, size) = measured
            .filter(|(actual, _)| *actual == self.digest)
            .ok_or(Error::Mismatch(self.digest))?;
        let (id, path) = self.lease.pin_blob(&self.digest);
        blobs::install(&self.path, &path)?;
        self.lease.added(id, size);
        self.lease.publish_blob(&self.digest);
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.resumable {
            return discard(&self.path);
        }
        self.lease.shared().uploads.lock().remove(&self.path);
        if self.received > 0 {
            self.lease.store().assign(Chore::UploadAbandoned);
        }
    }
}
