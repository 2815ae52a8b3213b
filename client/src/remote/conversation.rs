//! One link's stream, and the attempts that it may take.

use std::{
    collections::HashMap,
    error::Error,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use ltod_proto::{
    Accepted, Answer, Answers, ClientMessage, LinkRequest, Lookup, Lookups, MissingBlob,
    MissingBlobs, Outcome, ServerMessage, client_message, linker_client::LinkerClient,
    server_message::Message,
};
use ltod_shared::{Digest, retry};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

use super::{
    Connection, Start, connect,
    connect::Patience,
    describe_status,
    progress::ProgressLine,
    transfer::{self, Download, Upload, UploadEvent},
};
use crate::{
    failure::{Cause, Interrupted, outage},
    inputs::Contents,
    report::Report,
    settings::Settings,
};

const RETRIES: usize = 3;
const MAX_MESSAGE: usize = 256 << 20;
const CHUNKS_IN_FLIGHT: usize = 8;

/// An outcome, and the pieces of its outputs that we did not hold.
pub struct Delivery {
    pub outcome: Outcome,
    pub pieces: HashMap<Digest, Contents>,
}

/// Where a link's libraries and blobs come from.
pub trait Supplier {
    fn answer(&mut self, lookup: &Lookup) -> Result<Answer>;
    /// `None` for a blob that is no part of the link.
    fn contents(&self, digest: &Digest) -> Option<Contents>;
}

pub struct Conversation<'a> {
    pub settings: &'a Settings,
    pub supplier: &'a mut dyn Supplier,
    pub report: &'a mut Report,
}

/// The two directions of one attempt.
struct Stream {
    outbox: mpsc::Sender<ClientMessage>,
    inbox: Streaming<ServerMessage>,
    notify: mpsc::UnboundedSender<UploadEvent>,
    upload_events: mpsc::UnboundedReceiver<UploadEvent>,
}

impl Conversation<'_> {
    /// `connecting` was begun earlier, to overlap with hashing.
    pub async fn link(
        &mut self,
        mut connecting: JoinHandle<Result<Connection>>,
        request: &LinkRequest,
    ) -> Result<Delivery> {
        let mut pauses = retry::pauses().take(RETRIES);
        loop {
            self.report.attempts += 1;
            let attempt = async { self.attempt(connecting.await??, request).await };
            let interrupted = match attempt
                .await
                .map_err(anyhow::Error::downcast::<Interrupted>)
            {
                Ok(delivery) => return Ok(delivery),
                Err(Ok(interrupted)) => interrupted,
                Err(Err(error)) => return Err(error),
            };
            let pause = pauses.next().ok_or_else(|| outage(interrupted.0))?;
            tokio::time::sleep(pause).await;
            connecting = tokio::spawn(connect(self.settings.clone(), Start::IfNeeded));
        }
    }

    async fn attempt(&mut self, connection: Connection, request: &LinkRequest) -> Result<Delivery> {
        let mut stream = self.open(&connection, request).await?;
        let mut progress = ProgressLine::new();
        let mut may_bundle = false;
        let outcome = loop {
            match self.next(&mut stream).await? {
                Message::Accepted(accepted) => {
                    may_bundle = accepted.takes_bundles;
                    self.note_accepted(accepted, request)?;
                }
                Message::Missing(missing) => self.start_upload(&missing, may_bundle, &stream)?,
                Message::Lookups(lookups) => self.answer(&lookups, &stream)?,
                Message::Progress(step) => progress.show(&step),
                Message::Outcome(outcome) => break *outcome,
                Message::Chunk(_) => bail!(Cause::Server.because("it sent a chunk too early")),
            }
        };
        if request.warming.is_some() {
            return Ok(Delivery {
                outcome,
                pieces: HashMap::new(),
            });
        }
        let started = Instant::now();
        let garbled = |error: anyhow::Error| Interrupted(error.to_string());
        let mut download = Download::new(&outcome, &request.held).map_err(garbled)?;
        while !download.is_done() {
            if let Message::Chunk(chunk) = self.next(&mut stream).await? {
                self.report.downloaded_bytes += chunk.data.len() as u64;
                download.accept(&chunk).map_err(garbled)?;
            }
        }
        self.report.time("download", started);
        Ok(Delivery {
            outcome,
            pieces: download.complete,
        })
    }

    async fn open(&self, connection: &Connection, request: &LinkRequest) -> Result<Stream> {
        let (outbox, outgoing) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let message = Some(client_message::Message::Request(request.clone()));
        outbox.send(ClientMessage { message }).await?;
        let mut client =
            LinkerClient::new(connection.channel.clone()).max_decoding_message_size(MAX_MESSAGE);
        let call = client.link(connection.request(ReceiverStream::new(outgoing)));
        let limit = Patience::of(self.settings).accept;
        let response = timeout(limit, call).await.map_err(|_| silent_for(limit))?;
        let inbox = response
            .map_err(|status| self.classify(&status))?
            .into_inner();
        let (notify, upload_events) = mpsc::unbounded_channel();
        Ok(Stream {
            outbox,
            inbox,
            notify,
            upload_events,
        })
    }

    /// The server's next message. An upload that moves on counts as a sign of life too.
    async fn next(&mut self, stream: &mut Stream) -> Result<Message> {
        loop {
            let waiting = Instant::now();
            tokio::select! {
                biased;
                Some(event) = stream.upload_events.recv() => self.note(event)?,
                received = stream.inbox.message() => match received {
                    Ok(Some(ServerMessage { message: Some(message) })) => return Ok(message),
                    // From a newer server, and of no concern to this shim.
                    Ok(Some(ServerMessage { message: None })) => {}
                    Ok(None) => bail!(Interrupted("it hung up in the middle of the link".into())),
                    Err(status) if status.source().is_some() && self.settings.is_impatient && Patience::of(self.settings).has_run_out(waiting.elapsed()) => {
                        return Err(silent_for(Duration::from_secs(waiting.elapsed().as_secs())));
                    }
                    Err(status) => return Err(self.classify(&status)),
                },
                () = tokio::time::sleep(self.settings.timeout) => {
                    return Err(silent_for(self.settings.timeout));
                }
            }
        }
    }

    fn note_accepted(&mut self, accepted: Accepted, request: &LinkRequest) -> Result<()> {
        if request.from_scratch && !accepted.from_scratch {
            bail!(Cause::Server.because("it is too old to link without its caches"));
        }
        self.report.add_accepted(accepted);
        Ok(())
    }

    fn note(&mut self, event: UploadEvent) -> Result<()> {
        match event {
            UploadEvent::Sent { bytes, whole_blobs } => {
                self.report.uploaded_bytes += bytes as u64;
                self.report.uploaded_blobs += whole_blobs as u64;
            }
            UploadEvent::Finished { started } => self.report.time("upload", started),
            UploadEvent::Failed(changed) => bail!(changed),
        }
        Ok(())
    }

    fn start_upload(
        &self,
        missing: &MissingBlobs,
        may_bundle: bool,
        stream: &Stream,
    ) -> Result<()> {
        let upload = |blob: &MissingBlob| {
            let digest = Digest::from_wire(&blob.digest).ok()?;
            let contents = self.supplier.contents(&digest)?;
            Some(Upload {
                digest,
                contents,
                offset: blob.offset,
            })
        };
        let uploads: Option<Vec<_>> = missing.blobs.iter().map(upload).collect();
        let uploads = uploads.ok_or_else(|| {
            Cause::Server.because("it asked for a file that is no part of this link")
        })?;
        let (outbox, notify) = (stream.outbox.clone(), stream.notify.clone());
        std::thread::spawn(move || {
            transfer::upload(uploads, may_bundle, &outbox, |event| {
                drop(notify.send(event))
            })
        });
        Ok(())
    }

    fn answer(&mut self, lookups: &Lookups, stream: &Stream) -> Result<()> {
        let answer = |lookup| self.supplier.answer(lookup);
        let answers = lookups.lookups.iter().map(answer).collect::<Result<_>>()?;
        let message = Some(client_message::Message::Answers(Answers { answers }));
        // It may have to wait behind chunks, and meanwhile the stream must still be read.
        tokio::spawn({
            let outbox = stream.outbox.clone();
            async move { outbox.send(ClientMessage { message }).await.ok() }
        });
        Ok(())
    }

    fn classify(&self, status: &Status) -> anyhow::Error {
        let reason = describe_status(status, self.settings);
        let is_transport = status.source().is_some();
        match status.code() {
            Code::Unavailable | Code::Aborted | Code::DataLoss => Interrupted(reason).into(),
            _ if is_transport => Interrupted(reason).into(),
            _ => Cause::Server.because(reason),
        }
    }
}

fn silent_for(limit: Duration) -> anyhow::Error {
    outage(format!(
        "no answer for {}",
        humantime::format_duration(limit)
    ))
}
