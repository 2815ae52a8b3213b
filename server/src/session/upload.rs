//! Gets from the client the blobs that the store lacks.

use std::collections::HashMap;

use ltod_proto::{
    Bundle, Chunk, MissingBlob, MissingBlobs, client_message, server_message::Message,
};
use ltod_shared::{Digest, is_bitcode, wire};
use ltod_store::{Lease, Upload};
use tonic::Status;

use super::Session;
use crate::limits::Declared;

/// What it takes for a blob to count as stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    /// Its file is there. Whoever reads it will notice any damage.
    Presence,
    Contents,
}

/// Hears of bitcode as soon as it is in the store, unless its upload was resumed.
type Arrived<'a> = &'a (dyn Fn(&Digest) + Sync);

struct Incoming {
    blob: Declared,
    /// A small blob's begins with its first chunk, since it may come in a bundle instead.
    upload: Option<Upload>,
    resumed: bool,
    is_bitcode: bool,
}

enum Absorbed {
    Whole,
    Part(Incoming),
    /// What an earlier upload had left of it was bad.
    Spoiled(Declared),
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
            match self.peer.receive().await? {
                client_message::Message::Chunk(chunk) => {
                    let incoming = take(&mut pending, &chunk.digest)?;
                    let absorb = || self.absorb(lease, incoming, &chunk, arrived);
                    match self.state.on_disk(absorb).await? {
                        Absorbed::Whole => {}
                        Absorbed::Part(it) => _ = pending.insert(it.blob.digest, it),
                        Absorbed::Spoiled(blob) => again.push(blob),
                    }
                }
                client_message::Message::Bundle(bundle) => {
                    let absorb = || self.absorb_bundle(lease, &mut pending, &bundle, arrived);
                    self.state.on_disk(absorb).await?;
                }
                _ => Err(Status::invalid_argument(
                    "expected a chunk of a missing blob",
                ))?,
            }
        }
        Ok(again)
    }

    fn absorb(
        &self,
        lease: &Lease,
        mut incoming: Incoming,
        chunk: &Chunk,
        arrived: Arrived,
    ) -> anyhow::Result<Absorbed> {
        let (blob, data) = (incoming.blob, incoming.unpack(chunk)?);
        let complete = chunk.offset + data.len() as u64 == blob.size;
        incoming.is_bitcode |= chunk.offset == 0 && is_bitcode(&data);
        self.count_uploaded(data.len(), complete.into());
        let mut upload = incoming.upload.take().unwrap_or_else(|| {
            let mut upload = lease.begin_upload(&blob.digest);
            upload.restart();
            upload
        });
        if !complete {
            upload.append(&data)?;
            incoming.upload = Some(upload);
            return Ok(Absorbed::Part(incoming));
        }
        match upload.finish_with(&data) {
            Err(ltod_store::Error::Mismatch(_)) if incoming.resumed => Ok(Absorbed::Spoiled(blob)),
            finished => {
                finished?;
                if incoming.is_bitcode {
                    arrived(&blob.digest);
                }
                Ok(Absorbed::Whole)
            }
        }
    }

    fn absorb_bundle(
        &self,
        lease: &Lease,
        pending: &mut HashMap<Digest, Incoming>,
        bundle: &Bundle,
        arrived: Arrived,
    ) -> anyhow::Result<()> {
        let invalid = |cause: &str| Status::invalid_argument(format!("a bundle: {cause}"));
        let joined = wire::unbundle(bundle).map_err(|error| invalid(&error.to_string()))?;
        let (mut rest, mut members) = (&joined[..], Vec::new());
        for digest in &bundle.digests {
            let Incoming { blob, upload, .. } = take(pending, digest)?;
            if upload.is_some() {
                Err(invalid("a blob in it is large, or was begun in chunks"))?;
            }
            let contents = rest.split_off(..blob.size as usize);
            let contents = contents.ok_or_else(|| invalid("it is shorter than was declared"))?;
            members.push((blob.digest, contents));
        }
        if members.is_empty() || !rest.is_empty() {
            Err(invalid("it is empty, or longer than was declared"))?;
        }
        self.count_uploaded(joined.len(), members.len());
        lease.put_together(&members)?;
        let modules = members.iter().filter(|(_, contents)| is_bitcode(contents));
        modules.for_each(|(digest, _)| arrived(digest));
        Ok(())
    }

    fn count_uploaded(&self, bytes: usize, blobs: usize) {
        self.state.stats.update(&self.caller.namespace, |counters| {
            counters.uploaded_bytes += bytes as u64;
            counters.uploaded_blobs += blobs as u64;
        });
    }
}

impl Incoming {
    fn request(&self) -> MissingBlob {
        MissingBlob {
            digest: self.blob.digest.to_wire(),
            offset: self.received(),
        }
    }

    fn received(&self) -> u64 {
        self.upload.as_ref().map_or(0, Upload::received)
    }

    fn unpack(&self, chunk: &Chunk) -> Result<Vec<u8>, Status> {
        let Declared { digest, size } = self.blob;
        let invalid = |cause: &str| Status::invalid_argument(format!("blob {digest}: {cause}"));
        if chunk.offset != self.received() {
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

fn take(pending: &mut HashMap<Digest, Incoming>, digest: &[u8]) -> Result<Incoming, Status> {
    (Digest::from_wire(digest).ok())
        .and_then(|digest| pending.remove(&digest))
        .ok_or_else(|| Status::invalid_argument("a chunk is of no blob that was asked for"))
}

pub(super) fn total_size(blobs: &[Declared]) -> u64 {
    blobs.iter().map(|blob| blob.size).sum()
}

fn begin(lease: &Lease, blob: Declared) -> Incoming {
    let mut upload = (blob.size > wire::LARGEST_BUNDLED).then(|| lease.begin_upload(&blob.digest));
    if let Some(upload) = upload.as_mut().filter(|it| it.received() >= blob.size) {
        upload.restart();
    }
    Incoming {
        blob,
        resumed: upload.as_ref().is_some_and(|it| it.received() > 0),
        upload,
        is_bitcode: false,
    }
}

fn find_missing(lease: &Lease, blobs: &[Declared], check: Check) -> anyhow::Result<Vec<Declared>> {
    let (mut doubtful, mut missing) = (Vec::new(), Vec::new());
    for blob in blobs {
        match lease.local_size(&blob.digest)? {
            Some(size) if size == blob.size && check == Check::Presence => {}
            None if !lease.has_remote_tier() => missing.push(*blob),
            _ => doubtful.push(blob),
        }
    }
    lease.prefetch(&doubtful.iter().map(|blob| blob.digest).collect::<Vec<_>>());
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
