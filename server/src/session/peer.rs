//! The client at the other end of a link's stream.

use std::{convert::Infallible, time::Duration};

use ltod_proto::{
    Answer, ClientMessage, Lookup, Lookups, Progress, ServerMessage, client_message,
    server_message::Message,
};
use tokio::{
    sync::{Mutex, mpsc, watch},
    time::{sleep, timeout},
};
use tonic::{Code, Status, Streaming};

use crate::limits::MAX_MESSAGE_BYTES;

/// The longest that a client goes without a message. It gives up on a silent server.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// The shortest time between two progress messages.
const PROGRESS_PAUSE: Duration = Duration::from_millis(100);
/// How long a client gets to take the last messages and hang up.
const LINGER: Duration = Duration::from_secs(10);

pub struct Peer {
    inbox: Mutex<Streaming<ClientMessage>>,
    outbox: mpsc::Sender<Result<ServerMessage, Status>>,
    progress: watch::Sender<Progress>,
    patience: Duration,
}

impl Peer {
    pub fn new(
        inbox: Streaming<ClientMessage>,
        outbox: mpsc::Sender<Result<ServerMessage, Status>>,
        patience: Duration,
    ) -> Self {
        Self {
            inbox: Mutex::new(inbox),
            outbox,
            progress: watch::Sender::default(),
            patience,
        }
    }

    pub async fn send(&self, message: Message) -> Result<(), Status> {
        let message = Some(message);
        let sending = self.outbox.send(Ok(ServerMessage { message }));
        let sent = self.patiently(sending).await?;
        sent.map_err(|_| Status::cancelled("the client has gone"))
    }

    pub async fn receive(&self) -> Result<client_message::Message, Status> {
        let mut inbox = self.inbox.lock().await;
        match self.patiently(inbox.message()).await? {
            Ok(Some(ClientMessage { message })) => {
                message.ok_or_else(|| Status::invalid_argument("a message is of no known kind"))
            }
            Ok(None) => Err(Status::cancelled("the client stopped sending too early")),
            Err(status) if status.code() == Code::OutOfRange => Err(Status::resource_exhausted(
                format!("a message is past the limit of {MAX_MESSAGE_BYTES} bytes"),
            )),
            Err(status) => Err(status),
        }
    }

    /// Has the client search for libraries. Returns one answer for each.
    pub async fn ask(&self, lookups: &[Lookup]) -> Result<Vec<Answer>, Status> {
        if lookups.is_empty() {
            return Ok(Vec::new());
        }
        let question = Lookups {
            lookups: lookups.to_vec(),
        };
        self.send(Message::Lookups(question)).await?;
        match self.receive().await? {
            client_message::Message::Answers(reply) if reply.answers.len() == lookups.len() => {
                Ok(reply.answers)
            }
            _ => Err(Status::invalid_argument("each lookup needs one answer")),
        }
    }

    pub fn report(&self, progress: Progress) {
        self.progress.send_replace(progress);
    }

    pub fn watch_progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    pub fn report_phase(&self, phase: &str) {
        self.report(Progress {
            phase: phase.into(),
            ..Progress::default()
        });
    }

    /// Sends the latest progress when it changes, and again whenever it has not for a while.
    pub async fn keep_alive(&self) -> Infallible {
        let mut progress = self.progress.subscribe();
        loop {
            let _ = timeout(HEARTBEAT, progress.changed()).await;
            let message = Some(Message::Progress(progress.borrow_and_update().clone()));
            // A client with unread messages needs no sign of life.
            let _ = self.outbox.try_send(Ok(ServerMessage { message }));
            sleep(PROGRESS_PAUSE).await;
        }
    }

    pub async fn gone(&self) {
        self.outbox.closed().await;
    }

    /// Ends the stream, and waits for the client's end: an exit before that could cut it short.
    pub async fn close(self, failure: Option<Status>) {
        let Self { inbox, outbox, .. } = self;
        let closing = async move {
            if let Some(status) = failure {
                let _ = outbox.send(Err(status)).await;
            }
            drop(outbox);
            let mut inbox = inbox.into_inner();
            while let Ok(Some(_)) = inbox.message().await {}
        };
        let _ = timeout(LINGER, closing).await;
    }

    async fn patiently<T>(&self, step: impl Future<Output = T>) -> Result<T, Status> {
        timeout(self.patience, step).await.map_err(|_| {
            Status::deadline_exceeded(format!(
                "the client kept the server waiting past its --client-timeout of {}",
                humantime::format_duration(self.patience)
            ))
        })
    }
}
