//! The `Linker` service: one task for each link's stream.

mod attempt;
mod download;
mod ending;
mod link;
mod peer;
mod upload;
mod warming;

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use ltod_proto::{
    Accepted, ClientMessage, LinkRequest, Outcome, PROTOCOL, ServerMessage, client_message,
    linker_server::Linker, server_message::Message,
};
use ltod_shared::ld64::flag;
use ltod_store::Lease;
use tokio::{sync::mpsc, time::timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument;

use self::{download::Held, peer::Peer};
use crate::{
    access::Caller,
    limits::brief,
    state::State,
    status::{self, Cause},
};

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
        self.0.check_fit()?;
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
        let (user, peer) = (&*session.caller.user, session.caller.peer());
        let span = tracing::error_span!("link", link_id = session.id, namespace, user, peer);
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
    async fn run(mut self) {
        let cancel = self
            .state
            .links
            .begin(&self.id, &self.caller, self.peer.watch_progress());
        let served = match self.accept().await {
            Err(status) => Err(status.into()),
            // Dropping the link's future ends its processes.
            Ok(request) => tokio::select! {
                served = AssertUnwindSafe(self.serve(&request)).catch_unwind() => {
                    served.unwrap_or_else(|_| Err(Status::internal("the server panicked; see its log").into()))
                }
                () = self.peer.gone() => return self.end_cancelled("the client"),
                () = cancel.cancelled() => {
                    self.end_cancelled("request");
                    drop(self.lease);
                    return self.peer.close(Some(Status::cancelled("the link was cancelled with ltoctl"))).await;
                }
            },
        };
        let failure = served.err().map(|error| self.react(&error));
        drop(self.lease);
        self.peer.close(failure).await;
    }

    /// Mends what the server can, so that the client's next try fares better.
    fn react(&self, error: &anyhow::Error) -> Status {
        let (cause, mut status) = status::of(error);
        match cause {
            Cause::DiskFull => self.state.store.make_room(),
            Cause::Upgrade => self.state.stopping.cancel(),
            Cause::Internal if !self.state.store.is_in_place() => {
                status = self.state.check_fit().err().unwrap_or(status);
            }
            _ => {}
        }
        self.end_refused(cause, &status);
        status
    }

    async fn serve(&self, request: &LinkRequest) -> anyhow::Result<()> {
        let held = Held::new(request)?;
        let decided = self.decide_in_time(request, &held).await;
        if !warming::is_upload_only(request) {
            self.count(decided.as_ref().ok()).await;
        }
        let outcome = decided?;
        self.end_with(&outcome);
        self.deliver(outcome, &held).await
    }

    async fn accept(&mut self) -> Result<LinkRequest, Status> {
        self.peer.report_phase("starting");
        let client_message::Message::Request(request) = self.peer.receive().await? else {
            return Err(Status::invalid_argument("a link starts with its request"));
        };
        if request.protocol > PROTOCOL {
            return Err(Status::failed_precondition(format!(
                "the server is too old: it speaks protocol {PROTOCOL}, and the shim {}",
                request.protocol
            )));
        }
        if request.from_scratch {
            self.lease = self.lease.without_records();
        }
        let output = request.job.as_ref().and_then(|job| job.value(flag::O));
        self.state
            .links
            .name(&self.id, &brief(output.unwrap_or_default().into()));
        self.state.metrics.handed_over(&request.handovers);
        let accepted = Accepted {
            link_id: self.id.clone(),
            from_scratch: request.from_scratch,
            namespace: self.caller.namespace.to_string(),
            toolchain: self.state.executor.identity().link.to_string(),
            llvm_version: ltod_llvm::llvm_version(),
            takes_bundles: true,
        };
        self.peer.send(Message::Accepted(accepted)).await?;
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
}
