//! A client that speaks the link stream one message at a time, so that a test can stop anywhere.

use std::{collections::HashMap, sync::LazyLock};

use ltod_proto::{
    Answer, Answers, Blob, ClientMessage, File, Flag, Input, Job, LinkRequest, MissingBlob,
    Outcome, PROTOCOL, ServerMessage, client_message, file::Contents, linker_client::LinkerClient,
    server_message::Message,
};
use ltod_shared::{Digest, wire};
use ltod_tests::{Project, Server};
use tokio::{runtime::Runtime, sync::mpsc};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Request, Status, Streaming, transport::Channel};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn connect(server: &Server) -> Channel {
    let endpoint = Channel::from_shared(server.url().to_owned()).unwrap();
    RUNTIME.block_on(endpoint.connect()).unwrap()
}

/// A request for an x86-64 executable, with the contents of the blobs that it names.
#[derive(Clone)]
pub struct Order {
    pub request: LinkRequest,
    pub blobs: HashMap<Digest, Vec<u8>>,
    pub token: Option<&'static str>,
}

impl Order {
    pub fn of(project: &Project, objects: &[&str]) -> Self {
        Self::of_contents(objects.iter().map(|name| (*name, project.read(name))))
    }

    pub fn of_contents<'a>(files: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Self {
        let mut job = Job {
            working_directory: "/project".into(),
            ..Job::default()
        };
        job.flags = [
            "-arch x86_64",
            "-platform_version macos 13.0 13.0",
            "-undefined dynamic_lookup",
            "-o app",
        ]
        .map(flag)
        .into();
        let mut blobs = HashMap::new();
        for (path, contents) in files {
            let file = File {
                path: path.into(),
                contents: Some(Contents::Blob(wire::blob_of(&contents))),
                modified: 0,
            };
            job.inputs.push(Input {
                file: Some(file),
                ..Input::default()
            });
            blobs.insert(Digest::of(&contents), contents);
        }
        let request = LinkRequest {
            protocol: PROTOCOL,
            job: Some(job),
            ..LinkRequest::default()
        };
        Self {
            request,
            blobs,
            token: None,
        }
    }

    pub fn with_token(mut self, token: &'static str) -> Self {
        self.token = Some(token);
        self
    }

    pub fn job(&mut self) -> &mut Job {
        self.request.job.as_mut().unwrap()
    }

    pub fn first_blob(&mut self) -> &mut Blob {
        match &mut self.job().inputs[0].file.as_mut().unwrap().contents {
            Some(Contents::Blob(blob)) => blob,
            _ => panic!("the first input is not a plain file"),
        }
    }

    /// Sends the request and no more.
    pub fn place(&self, server: &Server) -> Conversation {
        let mut conversation = self.open(server);
        conversation.send(client_message::Message::Request(self.request.clone()));
        conversation
    }

    /// Opens a stream and sends nothing.
    pub fn open(&self, server: &Server) -> Conversation {
        let (outbox, messages) = mpsc::unbounded_channel();
        let mut request = Request::new(UnboundedReceiverStream::new(messages));
        if let Some(token) = self.token {
            let header = format!("Bearer {token}").parse().unwrap();
            request.metadata_mut().insert("authorization", header);
        }
        let response = RUNTIME.block_on(LinkerClient::new(connect(server)).link(request));
        Conversation {
            outbox,
            inbox: response.map(tonic::Response::into_inner),
            blobs: self.blobs.clone(),
        }
    }
}

pub fn flag(words: &str) -> Flag {
    let mut words = words.split(' ').map(String::from);
    Flag {
        name: words.next().unwrap(),
        values: words.collect(),
        file: None,
    }
}

/// Dropping it cancels the link.
pub struct Conversation {
    outbox: mpsc::UnboundedSender<ClientMessage>,
    inbox: Result<Streaming<ServerMessage>, Status>,
    blobs: HashMap<Digest, Vec<u8>>,
}

/// How a conversation ended.
#[derive(Debug, Default)]
pub struct Ending {
    pub outcome: Outcome,
    pub uploaded_blobs: usize,
    pub downloaded: Vec<Digest>,
}

impl Ending {
    pub fn was_hit(&self) -> bool {
        self.outcome.summary.as_ref().unwrap().result_cache_hit
    }

    #[track_caller]
    pub fn assert_linked(self) -> Self {
        let status = self.outcome.status();
        assert_eq!(status, ltod_proto::Status::Linked, "{self:?}");
        self
    }
}

impl Conversation {
    pub fn send(&mut self, message: client_message::Message) {
        let message = Some(message);
        // If the server has hung up, reading says why.
        let _ = self.outbox.send(ClientMessage { message });
    }

    pub fn send_chunk(&mut self, digest: Digest, offset: usize, part: &[u8]) {
        let chunk = wire::pack(digest, offset as u64, part);
        self.send(client_message::Message::Chunk(chunk));
    }

    fn next(&mut self) -> Result<Option<Message>, Status> {
        let inbox = self.inbox.as_mut().map_err(|refusal| refusal.clone())?;
        let message = RUNTIME.block_on(inbox.message())?;
        Ok(message.map(|message| message.message.unwrap()))
    }

    /// Reads up to the server's first request for blobs, and leaves that unanswered.
    pub fn until_missing(&mut self) -> Vec<MissingBlob> {
        loop {
            if let Message::Missing(missing) = self.next().unwrap().unwrap() {
                return missing.blobs;
            }
        }
    }

    /// Plays along up to the first lookup. The link then keeps its turn until [`Self::resume`].
    pub fn until_lookups(&mut self) -> usize {
        self.play_until(|message| match message {
            Message::Lookups(lookups) => Some(lookups.lookups.len()),
            _ => None,
        })
    }

    /// Plays along until the link has its inputs and waits for its turn.
    pub fn until_queued(&mut self) {
        self.play_until(|message| match message {
            Message::Progress(progress) if progress.phase == "queued" => Some(()),
            _ => None,
        });
    }

    /// Answers that nothing was found, and plays along to the end.
    pub fn resume(mut self, lookups: usize) -> Ending {
        self.find_nothing(lookups);
        self.finish().unwrap().assert_linked()
    }

    /// Plays along to the end.
    pub fn finish(mut self) -> Result<Ending, Status> {
        let mut ending = Ending::default();
        while let Some(message) = self.next()? {
            self.play(message, &mut ending);
        }
        Ok(ending)
    }

    /// Sends nothing more, and asserts that the server ends the stream with this refusal.
    #[track_caller]
    pub fn assert_refused(mut self, code: Code, text: &str) {
        let status = loop {
            match self.next() {
                Ok(message) => assert!(message.is_some(), "the link was not refused"),
                Err(status) => break status,
            }
        };
        assert_eq!(status.code(), code, "{status}");
        assert!(status.message().contains(text), "{status}");
    }

    pub fn upload(&mut self, blobs: &[MissingBlob]) {
        for blob in blobs {
            let digest = Digest::from_wire(&blob.digest).unwrap();
            let contents = self.blobs.get(&digest).cloned().unwrap_or_default();
            for chunk in wire::chunks(digest, &contents, blob.offset) {
                self.send(client_message::Message::Chunk(chunk));
            }
        }
    }

    fn play_until<T>(&mut self, stop: impl Fn(&Message) -> Option<T>) -> T {
        loop {
            let message = self.next().unwrap().expect("the link ended too early");
            match stop(&message) {
                Some(found) => return found,
                None => self.play(message, &mut Ending::default()),
            }
        }
    }

    fn play(&mut self, message: Message, ending: &mut Ending) {
        match message {
            Message::Accepted(_) | Message::Progress(_) => {}
            Message::Missing(missing) => {
                ending.uploaded_blobs += missing.blobs.len();
                self.upload(&missing.blobs);
            }
            Message::Lookups(lookups) => self.find_nothing(lookups.lookups.len()),
            Message::Outcome(outcome) => ending.outcome = *outcome,
            Message::Chunk(chunk) if chunk.offset > 0 => {}
            Message::Chunk(chunk) => {
                let digest = Digest::from_wire(&chunk.digest).unwrap();
                ending.downloaded.push(digest);
            }
        }
    }

    fn find_nothing(&mut self, lookups: usize) {
        let answers = vec![Answer::default(); lookups];
        self.send(client_message::Message::Answers(Answers { answers }));
    }
}
