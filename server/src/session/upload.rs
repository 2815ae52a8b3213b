//! Gets from the client the blobs that the store lacks.

use std::collections::HashMap;

use ltod_proto::{Chunk, MissingBlob, MissingBlobs, client_message, server_message::Message};
use ltod_shared::{Digest, wire};
use ltod_store::{Lease, Upload};
use tonic::Status;

use super::Session;
use crate::limits::Declared;

/// Storing a blob up to this size takes less time than moving to another thread.
const SMALL_BYTES: u64 = 8192;

/// What it takes for a blob to count as stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// Its file is there. Whoever reads it will notice any damage.
    Presence,
    Contents,
}

/// Hears of each blob as soon as it is in the store.
type Arrived<'a> = &'a (dyn Fn(&Digest) + Sync);

struct Incoming {
    blob: Declared,
    upload: Upload,
    resumed: bool,
}

impl Session {
    pub(super) async fn fetch(
        &self,
        lease: &Lease,
        blobs: &[Declared],
        check: Check,
    ) -> anyhow::Result<()> {
        self.fetch_with(lease, blobs, check, &|_| ()).await
    }

    pub(super) async fn fetch_with(
        &self,
        lease: &Lease,
        blobs: &[Declared],
        check: Check,
        arrived: Arrived<'_>,
    ) -> anyhow::Result<()> {
        let mut missing = self
            .state
            .on_disk(|| find_missing(lease, blobs, check))
            .await?;
        if check == Check::Presence {
            self.count_saved(total_size(blobs) - total_size(&missing));
        }
        while !missing.is_empty() {
            missing = self.receive(lease, &missing, arrived).await?;
        }
        Ok(())
    }

    pub(super) fn count_saved(&self, bytes: u64) {
        let stats = &self.state.stats;
        stats.update(&self.caller.namespace, |counters| {
            counters.saved_bytes += bytes
        });
    }

    /// Returns the blobs to ask for again, because what an earlier upload left of them was bad.
    async fn receive(
        &self,
        lease: &Lease,
        blobs: &[Declared],
        arrived: Arrived<'_>,
    ) -> anyhow::Result<Vec<Declared>> {
        self.peer.report_phase("upload");
        let begin_all = || blobs.iter().map(|blob| begin(lease, *blob)).collect();
        let incoming: Vec<_> = self.state.on_disk(begin_all).await;
        let blobs = incoming.iter().map(Incoming::request).collect();
        (self.peer.send(Message::Missing(MissingBlobs { blobs }))).await?;

        let by_digest = incoming.into_iter().map(|blob| (blob.blob.digest, blob));
        let mut pending: HashMap<_, _> = by_digest.collect();
        let mut again = Vec::new();
        while !pending.is_empty() {
            let client_message::Message::Chunk(chunk) = self.peer.receive().await? else {
                return Err(Status::invalid_argument("expected a chunk of a missing blob").into());
            };
            let is_small = Digest::from_wire(&chunk.digest).is_ok_and(|it| {
                pending
                    .get(&it)
                    .is_some_and(|it| it.blob.size <= SMALL_BYTES)
            });
            let mut absorb = || self.absorb(&mut pending, &chunk, arrived);
            again.extend(if is_small {
                absorb()
            } else {
                self.state.on_disk(absorb).await
            }?);
        }
        Ok(again)
    }

    fn absorb(
        &self,
        pending: &mut HashMap<Digest, Incoming>,
        chunk: &Chunk,
        arrived: Arrived,
    ) -> anyhow::Result<Option<Declared>> {
        let mut incoming = (Digest::from_wire(&chunk.digest).ok())
            .and_then(|digest| pending.remove(&digest))
            .ok_or_else(|| Status::invalid_argument("a chunk is of no blob that was asked for"))?;
        let data = incoming.unpack(chunk)?;
        let complete = chunk.offset + data.len() as u64 == incoming.blob.size;
        self.state.stats.update(&self.caller.namespace, |counters| {
            counters.uploaded_bytes += data.len() as u64;
            counters.uploaded_blobs += u64::from(complete);
        });
        if !complete {
            incoming.upload.append(&data)?;
            pending.insert(incoming.blob.digest, incoming);
            return Ok(None);
        }
        match incoming.upload.finish_with(&data) {
            Err(ltod_store::Error::Mismatch(_)) if incoming.resumed => Ok(Some(incoming.blob)),
            finished => {
                finished?;
                arrived(&incoming.blob.digest);
                Ok(None)
            }
        }
    }
}

impl Incoming {
    fn request(&self) -> MissingBlob {
        MissingBlob {
            digest: self.blob.digest.to_wire(),
            offset: self.upload.received(),
        }
    }

    fn unpack(&self, chunk: &Chunk) -> Result<Vec<u8>, Status> {
        let Declared { digest, size } = self.blob;
        let invalid = |cause: &str| Status::invalid_argument(format!("blob {digest}: {cause}"));
        if chunk.offset != self.upload.received() {
            return Err(invalid("a chunk is out of order"));
        }
        let data = wire::unpack(chunk).map_err(|error| invalid(&error.to_string()))?;
        match (data.len() as u64, size - chunk.offset) {
            (0, 1..) => Err(invalid("a chunk is empty")),
            (length, left) if length > left => Err(invalid("it is longer than was declared")),
            _ => Ok(data),
        }
    }
}

pub(super) fn total_size(blobs: &[Declared]) -> u64 {
    blobs.iter().map(|blob| blob.size).sum()
}

fn begin(lease: &Lease, blob: Declared) -> Incoming {
    let mut upload = lease.begin_upload(&blob.digest);
    if upload.received() >= blob.size {
        upload.restart();
    }
    Incoming {
        blob,
        resumed: upload.received() > 0,
        upload,
    }
}

fn find_missing(lease: &Lease, blobs: &[Declared], check: Check) -> anyhow::Result<Vec<Declared>> {
    let mut doubtful = Vec::new();
    for blob in blobs {
        if check == Check::Contents || lease.local_size(&blob.digest)? != Some(blob.size) {
            doubtful.push(blob);
        }
    }
    lease.prefetch(&doubtful.iter().map(|blob| blob.digest).collect::<Vec<_>>());
    let mut missing = Vec::new();
    for blob @ Declared { digest, size } in doubtful {
        if !lease.verify(digest)? {
            missing.push(*blob);
        } else if lease.local_size(digest)? != Some(*size) {
            let lie = format!("blob {digest} is not of the size that was declared");
            return Err(Status::invalid_argument(lie).into());
        }
    }
    Ok(missing)
}
