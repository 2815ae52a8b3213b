//! Blobs on their way to and from the server.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Write,
    time::Instant,
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use ltod_proto::{Chunk, ClientMessage, Outcome, client_message::Message, piece};
use ltod_shared::{Digest, wire};
use tokio::sync::mpsc;

use crate::{failure::Changed, inputs::Contents};

/// A larger download goes to a temporary file.
const LARGEST_IN_MEMORY: u64 = 32 << 20;

/// The server keeps and evicts a bundle whole, which pays only for many blobs.
const FEWEST_BUNDLED: usize = 64;
const MOST_IN_A_BUNDLE: usize = wire::CHUNK_SIZE / wire::LARGEST_BUNDLED as usize;

/// One blob that the server lacks, from `offset` on.
pub struct Upload {
    pub digest: Digest,
    pub contents: Contents,
    pub offset: u64,
}

pub enum UploadEvent {
    Sent { bytes: usize, whole_blobs: usize },
    Finished { started: Instant },
    Failed(Changed),
}

/// Runs on a thread of its own, so that the stream is read while it is written.
pub fn upload(
    uploads: Vec<Upload>,
    may_bundle: bool,
    outbox: &mpsc::Sender<ClientMessage>,
    notify: impl Fn(UploadEvent),
) {
    let started = Instant::now();
    let send = |bytes, whole_blobs, message| {
        notify(UploadEvent::Sent { bytes, whole_blobs });
        let message = Some(message);
        Ok(outbox.blocking_send(ClientMessage { message })?)
    };
    let is_small = |it: &Upload| it.offset == 0 && it.contents.size() <= wire::LARGEST_BUNDLED;
    let bundles = may_bundle && uploads.iter().filter(|it| is_small(it)).count() >= FEWEST_BUNDLED;
    let (bundled, alone): (Vec<_>, _) = uploads.into_iter().partition(|it| bundles && is_small(it));
    let sent = (alone.iter().try_for_each(|it| send_chunks(it, &send))).and_then(|()| {
        (bundled.chunks(MOST_IN_A_BUNDLE)).try_for_each(|it| send_bundle(it, &send))
    });
    match sent.map_err(anyhow::Error::downcast) {
        Ok(()) => notify(UploadEvent::Finished { started }),
        Err(Ok(changed)) => notify(UploadEvent::Failed(changed)),
        // The stream has ended, and its reader knows why.
        Err(Err(_)) => {}
    }
}

/// Takes a message, after the size of its data and the number of blobs that it completes.
type Sender<'a> = &'a dyn Fn(usize, usize, Message) -> Result<()>;

fn send_chunks(upload: &Upload, send: Sender) -> Result<()> {
    let size = upload.contents.size();
    upload.contents.each_part(|offset, part| {
        let (start, end) = (
            offset.max(upload.offset.min(size)),
            offset + part.len() as u64,
        );
        if start < end || end == size {
            let chunk = wire::pack(upload.digest, start, &part[(start - offset) as usize..]);
            send(
                chunk.data.len(),
                (end == size).into(),
                Message::Chunk(chunk),
            )?;
        }
        Ok(())
    })
}

fn send_bundle(uploads: &[Upload], send: Sender) -> Result<()> {
    let mut joined = Vec::new();
    for upload in uploads {
        joined.extend_from_slice(&upload.contents.clone().read()?);
    }
    let bundle = wire::bundle(uploads.iter().map(|it| it.digest), &joined);
    send(bundle.data.len(), uploads.len(), Message::Bundle(bundle))
}

/// The pieces of an outcome that are still to arrive.
pub struct Download {
    pending: HashMap<Digest, Pending>,
    pub complete: HashMap<Digest, Contents>,
}

#[derive(Default)]
struct Pending {
    size: u64,
    hasher: Option<Box<blake3::Hasher>>,
    bytes: Vec<u8>,
    spool: Option<File>,
}

impl Download {
    pub fn new(outcome: &Outcome, held: &[Bytes]) -> Result<Self> {
        let held: HashSet<_> = held.iter().collect();
        let mut pending = HashMap::new();
        for piece in outcome.outputs.iter().flat_map(|output| &output.pieces) {
            if let Some(piece::Contents::Stored(blob)) = &piece.contents
                && !held.contains(&blob.digest)
            {
                let spool = (blob.size > LARGEST_IN_MEMORY)
                    .then(tempfile::tempfile)
                    .transpose()?;
                pending.insert(
                    wire::digest_of(blob)?,
                    Pending {
                        size: blob.size,
                        spool,
                        ..Pending::default()
                    },
                );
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
        let mut piece = self.pending.remove(&digest).unwrap_or_default();
        let hasher = piece.hasher.get_or_insert_default();
        ensure!(
            chunk.offset == hasher.count(),
            "a chunk arrived out of turn"
        );
        let part = wire::unpack(chunk)?;
        hasher.update(&part);
        match &mut piece.spool {
            Some(file) => file.write_all(&part)?,
            None => piece.bytes.extend(&part),
        }
        if hasher.count() < piece.size && !part.is_empty() {
            self.pending.insert(digest, piece);
            return Ok(());
        }
        let is_whole = hasher.count() == piece.size && Digest::from(hasher.finalize()) == digest;
        ensure!(is_whole, "an output does not match its digest");
        let contents = match piece.spool {
            Some(file) => Contents::Spooled(file.into(), piece.size),
            None => Contents::Memory(piece.bytes.into()),
        };
        self.complete.insert(digest, contents);
        Ok(())
    }
}
