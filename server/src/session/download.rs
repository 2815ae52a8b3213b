//! Sends an outcome, and the pieces of its outputs that the client lacks.

use std::{collections::HashSet, os::unix::fs::FileExt};

use ltod_proto::{LinkRequest, Outcome, piece::Contents, server_message::Message};
use ltod_shared::{Digest, InvalidDigest, wire};
use tonic::Status;

use super::Session;

/// The pieces that the client has from an earlier link.
pub enum Held {
    These(HashSet<Digest>),
    /// The client wants no output.
    All,
}

impl Held {
    fn has(&self, piece: &Digest) -> bool {
        match self {
            Self::These(pieces) => pieces.contains(piece),
            Self::All => true,
        }
    }

    pub fn new(request: &LinkRequest) -> Result<Self, Status> {
        if request.warming.is_some() {
            return Ok(Self::All);
        }
        let digests = request.held.iter().map(|digest| Digest::from_wire(digest));
        let digests = digests.collect::<Result<_, _>>();
        digests
            .map(Self::These)
            .map_err(|error| Status::invalid_argument(format!("a held piece: {error}")))
    }
}

impl Session {
    /// Whether all that the client lacks is intact. The rest is kept in the store but not read.
    pub(super) fn can_deliver(&self, outcome: &Outcome, held: &Held) -> anyhow::Result<bool> {
        let pieces = stored_pieces(outcome)?.into_iter();
        let (held, wanted): (Vec<_>, Vec<_>) = pieces.partition(|piece| held.has(piece));
        held.iter().for_each(|digest| self.lease.touch(digest));
        self.lease.prefetch(&wanted);
        for digest in &wanted {
            if !self.lease.verify(digest)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) async fn deliver(&self, outcome: Outcome, held: &Held) -> anyhow::Result<()> {
        let pieces = stored_pieces(&outcome)?;
        self.peer.send(Message::Outcome(outcome.into())).await?;
        for digest in pieces.into_iter().filter(|piece| !held.has(piece)) {
            let file = self.state.on_disk(|| self.lease.open(&digest)).await?;
            let file =
                file.ok_or_else(|| Status::aborted("a stored output was damaged, and is dropped"))?;
            let size = file.metadata()?.len();
            for offset in (0..size.max(1)).step_by(wire::CHUNK_SIZE) {
                let pack = || {
                    let mut part = vec![0; wire::CHUNK_SIZE.min((size - offset) as usize)];
                    file.read_exact_at(&mut part, offset)
                        .map(|()| wire::pack(digest, offset, &part))
                };
                let chunk = self.state.on_disk(pack).await?;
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
