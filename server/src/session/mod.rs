//! The `Linker` service: one task for each link's stream.

mod attempt;
mod download;
mod link;
mod peer;
mod upload;
mod warming;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures::FutureExt;
use ltod_proto::{
    Accepted, ClientMessage, LinkRequest, Outcome, PROTOCOL, ServerMessage, client_message,
    linker_server::Linker, server_message::Message,
};
use ltod_store::Lease;
use tokio::{sync::mpsc, task::block_in_place, time::timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument;

use self::{download::Held, peer::Peer};
use crate::{access::Caller, state::State, status};

/// Messages that may wait to be sent. Each holds at most a chunk.
const OUTBOX_CAPACITY: usize = 8;

pub struct LinkService(pub Arc<State>);

#[tonic::async_trait]
impl Linker for LinkService {
    type LinkStream = ReceiverStream<Result<ServerMessage, Status>>;

    async fn link(
        &self,
        request: Request<Streaming<ClientMessage>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        let caller = Caller::of(&request)?;
        let open = OpenStream::new(self.0.clone());
        if self.0.stopping.is_cancelled() {
            return Err(Status::unavailable("the server is shutting down"));
        }
        let (outbox, replies) = mpsc::channel(OUTBOX_CAPACITY);
        let patience = self.0.limits.client_timeout.into();
        let session = Session {
            id: format!("{:016x}", fastrand::u64(..)),
            lease: self.0.store.lease(&caller.namespace),
            peer: Peer::new(request.into_inner(), outbox, patience),
            state: self.0.clone(),
            caller,
        };
        let namespace = &*session.caller.namespace;
        // At the level of errors, so that the id is on every line that is logged at all.
        let span = tracing::error_span!("link", link_id = session.id, namespace);
        tokio::spawn(session.run().instrument(span).map(|()| drop(open)));
        Ok(Response::new(ReceiverStream::new(replies)))
    }
}

/// Keeps the server from exiting.
struct OpenStream(Arc<State>);

impl OpenStream {
    fn new(state: Arc<State>) -> Self {
        state.sessions.send_modify(|open| *open += 1);
        Self(state)
    }
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        self.0.sessions.send_modify(|open| *open -= 1);
    }
}

struct Session {
    id: String,
    state: Arc<State>,
    caller: Caller,
    lease: Lease,
    peer: Peer,
}

impl Session {
    async fn run(self) {
        let served = tokio::select! {
            served = AssertUnwindSafe(self.serve()).catch_unwind() => served,
            // Dropping the link's future ends its processes.
            () = self.peer.gone() => return tracing::info!("cancelled by the client"),
        };
        let failure = match served {
            Ok(served) => served.err().map(|e| status::of(&e, &self.state)),
            Err(_) => Some(Status::internal("the server panicked; see its log")),
        };
        if let Some(status) = &failure {
            tracing::warn!(code = ?status.code(), reason = ?status.message(), "failed");
        }
        drop(self.lease);
        self.peer.close(failure).await;
    }

    async fn serve(&self) -> anyhow::Result<()> {
        let request = self.accept().await?;
        let held = Held::new(&request)?;
        let started = Instant::now();
        let decided = self.decide_in_time(&request, &held).await;
        if !warming::is_upload_only(&request) {
            self.count(decided.as_ref().ok());
        }
        let outcome = decided?;
        log_outcome(&outcome, started);
        self.deliver(outcome, &held).await
    }

    async fn accept(&self) -> Result<LinkRequest, Status> {
        let client_message::Message::Request(request) = self.peer.receive().await? else {
            return Err(Status::invalid_argument("a link starts with its request"));
        };
        if request.protocol > PROTOCOL {
            return Err(Status::failed_precondition(format!(
                "the server is too old: it speaks protocol {PROTOCOL}, and the shim {}",
                request.protocol
            )));
        }
        let link_id = self.id.clone();
        let accepted = Message::Accepted(Accepted { link_id });
        self.peer.send(accepted).await?;
        Ok(request)
    }

    async fn decide_in_time(&self, request: &LinkRequest, held: &Held) -> anyhow::Result<Outcome> {
        let _running = self.state.stats.running(&self.caller.namespace);
        let limit = self.state.limits.link_timeout;
        let decided = tokio::select! {
            // First, so that it is listening before any progress is reported.
            biased;
            never = self.peer.keep_alive() => match never {},
            decided = timeout(limit.into(), self.decide(request, held)) => decided,
        };
        decided.map_err(|_| {
            Status::resource_exhausted(format!(
                "the link took longer than the server's --link-timeout of {limit}"
            ))
        })?
    }

    fn count(&self, outcome: Option<&Outcome>) {
        let linked = outcome.is_some_and(|outcome| outcome.status() == ltod_proto::Status::Linked);
        let summary = outcome.and_then(|outcome| outcome.summary.as_ref());
        self.state.stats.update(&self.caller.namespace, |counters| {
            counters.links += 1;
            counters.links_failed += u64::from(!linked);
            counters.saved_ms += summary.map_or(0, |summary| summary.saved_ms);
            match summary {
                Some(summary) if summary.result_cache_hit => counters.result_hits += 1,
                Some(summary) => {
                    counters.shards += u64::from(summary.shards);
                    counters.shards_compiled += u64::from(summary.shards_compiled);
                }
                None => {}
            }
        });
        block_in_place(|| self.state.stats.save());
    }
}

fn log_outcome(outcome: &Outcome, started: Instant) {
    let summary = outcome.summary.clone().unwrap_or_default();
    tracing::info!(
        status = ?outcome.status(),
        result_cache_hit = summary.result_cache_hit,
        shards = summary.shards,
        shards_compiled = summary.shards_compiled,
        milliseconds = started.elapsed().as_millis() as u64,
        "finished"
    );
}
