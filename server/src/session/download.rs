//! Sends an outcome, and the pieces of its outputs that the client lacks.

use std::collections::HashSet;

use bytes::Bytes;
use ltod_proto::{Outcome, piece::Contents, server_message::Message};
use ltod_shared::{Digest, InvalidDigest, wire};
use tokio::task::block_in_place;
use tonic::Status;

use super::Session;

/// The pieces that the client has from an earlier link.
pub struct Held(HashSet<Digest>);

impl Held {
    pub fn new(digests: &[Bytes]) -> Result<Self, Status> {
        let digests = digests.iter().map(|digest| Digest::from_wire(digest));
        let digests = digests.collect::<Result<_, _>>();
        digests
            .map(Self)
            .map_err(|error| Status::invalid_argument(format!("a held piece: {error}")))
    }
}

impl Session {
    /// Whether all that the client lacks is intact. The rest is kept in the store but not read.
    pub(super) fn can_deliver(&self, outcome: &Outcome, held: &Held) -> anyhow::Result<bool> {
        for digest in stored_pieces(outcome)? {
            if held.0.contains(&digest) {
                self.lease.touch(&digest);
            } else if !self.lease.verify(&digest)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) async fn deliver(&self, outcome: Outcome, held: &Held) -> anyhow::Result<()> {
        let pieces = stored_pieces(&outcome)?;
        self.peer.send(Message::Outcome(outcome.into())).await?;
        for digest in pieces.into_iter().filter(|piece| !held.0.contains(piece)) {
            let contents = block_in_place(|| self.lease.read(&digest))?;
            let contents = contents
                .ok_or_else(|| Status::aborted("a stored output was damaged, and is dropped"))?;
            let mut chunks = wire::chunks(digest, &contents, 0);
            while let Some(chunk) = block_in_place(|| chunks.next()) {
                self.peer.send(Message::Chunk(chunk)).await?;
            }
        }
        Ok(())
    }
}

/// Each distinct digest once, in the order of the outputs.
fn stored_pieces(outcome: &Outcome) -> Result<Vec<Digest>, InvalidDigest> {
    let mut seen = HashSet::new();
    (outcome.outputs.iter())
        .flat_map(|output| &output.pieces)
        .filter_map(|piece| match &piece.contents {
            Some(Contents::Stored(blob)) => Some(blob),
            _ => None,
        })
        .filter(|blob| seen.insert(&blob.digest))
        .map(|blob| Digest::from_wire(&blob.digest))
        .collect()
}
