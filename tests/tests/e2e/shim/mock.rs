//! A server on loopback that follows a test's script.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use ltod_proto::{
    ClientMessage, Job, LinkRequest, MissingBlob, MissingBlobs, Outcome, Output, OutputKind, Piece,
    ServerMessage, client_message,
    linker_server::{Linker, LinkerServer},
    piece,
    server_message::Message,
};
use ltod_shared::{Digest, wire};
use ltod_tests::{Link, Project};
use tokio::{
    net::TcpListener,
    runtime::{Handle, Runtime},
    sync::mpsc,
};
use tokio_stream::wrappers::{ReceiverStream, TcpListenerStream};
use tonic::{Request, Response, Status, Streaming};

/// What [`Peer::deliver`] sends as the binary.
pub const BINARY: &[u8] = b"the new binary";

type Script = dyn Fn(&mut Peer) -> Result<(), Status> + Send + Sync;

pub struct Mock {
    pub url: String,
    attempts: Arc<AtomicUsize>,
    _runtime: Runtime,
}

impl Mock {
    /// A script's panic ends its stream early, which fails the link that the test expects.
    pub fn start(script: impl Fn(&mut Peer) -> Result<(), Status> + Send + Sync + 'static) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let attempts = Arc::new(AtomicUsize::new(0));
        let service = LinkerServer::new(Service(Arc::new(script), attempts.clone()));
        let server = tonic::transport::Server::builder();
        runtime.spawn(server.serve_with_incoming(service, TcpListenerStream::new(listener)));
        Self {
            url,
            attempts,
            _runtime: runtime,
        }
    }

    pub fn attempts(&self) -> usize {
        self.attempts.load(Ordering::SeqCst)
    }

    pub fn link(&self, project: &Project) -> Link {
        project.shim().env("LTOD_SERVER", &self.url)
    }
}

/// The shim, as a script sees it.
pub struct Peer {
    /// From 0.
    pub attempt: usize,
    pub request: LinkRequest,
    pub authorization: Option<String>,
    inbox: Streaming<ClientMessage>,
    outbox: mpsc::Sender<Result<ServerMessage, Status>>,
    runtime: Handle,
}

impl Peer {
    pub fn job(&self) -> &Job {
        self.request.job.as_ref().unwrap()
    }

    pub fn send(&self, message: Message) {
        let _ = self.outbox.blocking_send(Ok(ServerMessage {
            message: Some(message),
        }));
    }

    /// `None` once the shim has gone.
    pub fn receive(&mut self) -> Option<client_message::Message> {
        self.runtime.block_on(self.inbox.message()).ok()??.message
    }

    /// Asks for a small blob from `offset` on.
    pub fn fetch(&mut self, digest: Digest, offset: u64) -> Option<Vec<u8>> {
        let blobs = vec![MissingBlob {
            digest: digest.to_wire(),
            offset,
        }];
        self.send(Message::Missing(MissingBlobs { blobs }));
        let client_message::Message::Chunk(chunk) = self.receive()? else {
            panic!("a chunk was due");
        };
        assert_eq!(chunk.offset, offset);
        Some(wire::unpack(&chunk).unwrap())
    }

    pub fn main_digest(&self) -> Digest {
        let mut files = self.job().inputs.iter().flat_map(|input| &input.file);
        let main = files.find(|file| file.path == "main.o").unwrap();
        wire::digest_of(wire::file_blobs(main).next().unwrap()).unwrap()
    }

    /// Announces [`BINARY`], after any other outputs.
    pub fn announce(&self, mut outputs: Vec<Output>) {
        outputs.push(output(
            OutputKind::Binary,
            "",
            piece::Contents::Stored(wire::blob_of(BINARY)),
        ));
        let status = ltod_proto::Status::Linked.into();
        self.send(Message::Outcome(Box::new(Outcome {
            status,
            outputs,
            ..Outcome::default()
        })));
    }

    pub fn send_binary(&self, contents: &[u8]) {
        self.send(Message::Chunk(wire::pack(Digest::of(BINARY), 0, contents)));
    }

    pub fn deliver(&self) -> Result<(), Status> {
        self.announce(Vec::new());
        self.send_binary(BINARY);
        Ok(())
    }
}

pub fn output(kind: OutputKind, suffix: &str, contents: piece::Contents) -> Output {
    let pieces = vec![Piece {
        contents: Some(contents),
    }];
    Output {
        kind: kind.into(),
        suffix: suffix.to_owned(),
        pieces,
    }
}

struct Service(Arc<Script>, Arc<AtomicUsize>);

#[tonic::async_trait]
impl Linker for Service {
    type LinkStream = ReceiverStream<Result<ServerMessage, Status>>;

    async fn link(
        &self,
        call: Request<Streaming<ClientMessage>>,
    ) -> Result<Response<Self::LinkStream>, Status> {
        let authorization = call.metadata().get("authorization");
        let authorization = authorization.map(|value| value.to_str().unwrap().to_owned());
        let mut inbox = call.into_inner();
        let first = inbox.message().await?.and_then(|first| first.message);
        let Some(client_message::Message::Request(request)) = first else {
            panic!("a link starts with its request");
        };
        let (outbox, replies) = mpsc::channel(4);
        let attempt = self.1.fetch_add(1, Ordering::SeqCst);
        let runtime = Handle::current();
        let mut peer = Peer {
            attempt,
            request,
            authorization,
            inbox,
            outbox,
            runtime,
        };
        let script = self.0.clone();
        std::thread::spawn(move || {
            if let Err(status) = script(&mut peer) {
                let _ = peer.outbox.blocking_send(Err(status));
            }
        });
        Ok(Response::new(ReceiverStream::new(replies)))
    }
}
