//! Blobs on their way to and from the server.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use ltod_proto::{Chunk, ClientMessage, Outcome, client_message::Message, piece};
use ltod_shared::{Digest, wire};
use tokio::sync::mpsc;

use crate::{failure::Changed, inputs::Contents};

/// One blob that the server lacks, from `offset` on.
pub struct Upload {
    pub digest: Digest,
    pub contents: Contents,
    pub offset: u64,
}

pub enum UploadEvent {
    Sent { bytes: u64, ends_blob: bool },
    Finished { started: Instant },
    Failed(Changed),
}

/// Runs on a thread of its own, so that the stream is read while it is written.
pub fn upload(
    uploads: Vec<Upload>,
    outbox: &mpsc::Sender<ClientMessage>,
    notify: impl Fn(UploadEvent),
) {
    let started = Instant::now();
    for Upload {
        digest,
        contents,
        offset,
    } in uploads
    {
        let bytes = match contents.read() {
            Ok(bytes) => bytes,
            Err(changed) => return notify(UploadEvent::Failed(changed)),
        };
        for chunk in wire::chunks(digest, &bytes, offset) {
            let ends_blob = chunk.offset as usize + wire::CHUNK_SIZE >= bytes.len();
            notify(UploadEvent::Sent {
                bytes: chunk.data.len() as u64,
                ends_blob,
            });
            let message = Some(Message::Chunk(chunk));
            if outbox.blocking_send(ClientMessage { message }).is_err() {
                return;
            }
        }
    }
    notify(UploadEvent::Finished { started });
}

/// The pieces of an outcome that are still to arrive.
pub struct Download {
    /// Each with its announced size, and what has come so far.
    pending: HashMap<Digest, (u64, Vec<u8>)>,
    pub complete: HashMap<Digest, Bytes>,
}

impl Download {
    pub fn new(outcome: &Outcome, held: &[Bytes]) -> Result<Self> {
        let held: HashSet<_> = held.iter().collect();
        let mut pending = HashMap::new();
        for piece in outcome.outputs.iter().flat_map(|output| &output.pieces) {
            if let Some(piece::Contents::Stored(blob)) = &piece.contents
                && !held.contains(&blob.digest)
            {
                pending.insert(wire::digest_of(blob)?, (blob.size, Vec::new()));
            }
        }
        Ok(Self {
            pending,
            complete: HashMap::new(),
        })
    }

    pub fn is_done(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        let digest = Digest::from_wire(&chunk.digest)?;
        let (size, mut bytes) = self.pending.remove(&digest).unwrap_or_default();
        ensure!(
            chunk.offset == bytes.len() as u64,
            "a chunk arrived out of turn"
        );
        let part = wire::unpack(chunk)?;
        bytes.extend(&part);
        if (bytes.len() as u64) < size && !part.is_empty() {
            self.pending.insert(digest, (size, bytes));
        } else {
            let is_whole = bytes.len() as u64 == size && Digest::of(&bytes) == digest;
            ensure!(is_whole, "an output does not match its digest");
            self.complete.insert(digest, bytes.into());
        }
        Ok(())
    }
}
