//! Opening a channel to the configured server.

use std::{error::Error, path::Path, time::Duration};

use anyhow::{Result, bail, ensure};
use hyper_util::rt::TokioIo;
use ltod_proto::NAMESPACE_HEADER;
use tonic::{
    Code, Request, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, ClientTlsConfig, Endpoint, Uri},
};

use super::local_server;
use crate::{
    failure::{Cause, Interrupted, outage},
    settings::Settings,
};

/// Large enough that a distant server never waits for an acknowledgement.
const WINDOW: u32 = 16 << 20;

/// Whether to start the per-user server if it is not running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    IfNeeded,
    Never,
}

/// How long a server may take.
pub struct Patience {
    connect: Duration,
    /// A server that is well takes a link at once, even if it then queues it.
    pub accept: Duration,
    /// Before a ping. The server sends something every five seconds.
    quiet: Duration,
    ping: Duration,
}

impl Patience {
    pub fn of(settings: &Settings) -> Self {
        let seconds = if settings.is_impatient {
            [3, 4, 6, 3]
        } else {
            [5, 30, 10, 20]
        };
        let [connect, accept, quiet, ping] = seconds.map(Duration::from_secs);
        Self {
            connect: connect.min(settings.timeout),
            accept: accept.min(settings.timeout),
            quiet,
            ping,
        }
    }

    /// Whether a connection that broke after this much silence did so for want of a ping's answer.
    pub fn has_run_out(&self, silence: Duration) -> bool {
        silence >= self.quiet
    }
}

pub struct Connection {
    pub channel: Channel,
    token: Option<String>,
    namespace: Option<String>,
}

impl Connection {
    /// A request that carries our token, and the namespace if one is named.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        for (name, text) in [
            ("authorization", &bearer),
            (NAMESPACE_HEADER, &self.namespace),
        ] {
            if let Some(text) = text {
                let mut value =
                    AsciiMetadataValue::try_from(text).expect("these settings are printable");
                value.set_sensitive(true);
                request.metadata_mut().insert(name, value);
            }
        }
        request
    }
}

pub async fn connect(settings: Settings, start: Start) -> Result<Connection> {
    let (patience, namespace) = (Patience::of(&settings), settings.namespace.clone());
    let Some(uri) = &settings.server else {
        let channel = connect_locally(&settings.dir, start, &patience).await?;
        return Ok(Connection {
            channel,
            token: None,
            namespace,
        });
    };
    let mut endpoint = endpoint(uri.clone(), &patience);
    if uri.scheme_str() == Some("https") {
        let configured = tls(&settings).and_then(|tls| Ok(endpoint.tls_config(tls)?));
        endpoint = configured.map_err(|error| Cause::Server.because(format!("{error:#}")))?;
    }
    let limit = patience.connect;
    match tokio::time::timeout(limit, endpoint.connect()).await {
        Ok(Ok(channel)) => Ok(Connection {
            channel,
            token: settings.token,
            namespace,
        }),
        Ok(Err(error)) => bail!(cannot_connect(&error)),
        Err(_) => Err(outage(format!("no connection within {limit:?}"))),
    }
}

/// What went wrong, for a person.
pub fn describe_status(status: &Status, settings: &Settings) -> String {
    let message = status.message();
    match (status.source(), status.code()) {
        (Some(source), _) => format!("the connection broke: {}", root_cause(source)),
        (_, Code::Unauthenticated) if settings.credentials_withheld => format!(
            "{message}; your credentials were not sent, because the project's file chose the \
             server or its CA: name them in your own settings too"
        ),
        (_, Code::Unimplemented) => "it does not speak this version of ltod's API".to_owned(),
        (_, code) if message.is_empty() => code.description().to_owned(),
        _ => message.to_owned(),
    }
}

async fn connect_locally(dir: &Path, start: Start, patience: &Patience) -> Result<Channel> {
    let dir = dir.to_owned();
    let opened = tokio::task::spawn_blocking(move || local_server::open(&dir, start)).await??;
    opened.set_nonblocking(true)?;
    let mut stream = Some(tokio::net::UnixStream::from_std(opened)?);
    // One stream only: a reconnection must go through `open`, which starts the server.
    let connector = tower::service_fn(move |_: Uri| {
        let stream = stream.take().map(TokioIo::new);
        async { stream.ok_or(std::io::Error::from(std::io::ErrorKind::NotConnected)) }
    });
    let endpoint = endpoint(Uri::from_static("http://localhost"), patience);
    let channel = endpoint.connect_with_connector(connector).await;
    Ok(channel.map_err(|error| cannot_connect(&error))?)
}

fn endpoint(uri: Uri, patience: &Patience) -> Endpoint {
    Endpoint::from(uri)
        .tcp_nodelay(true)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .http2_keep_alive_interval(patience.quiet)
        .keep_alive_timeout(patience.ping)
}

fn tls(settings: &Settings) -> Result<ClientTlsConfig> {
    let (certificate, key) = (settings.tls_cert.as_deref(), settings.tls_key.as_deref());
    ensure!(
        certificate.is_some() == key.is_some(),
        "LTOD_TLS_CERT and LTOD_TLS_KEY must be set together"
    );
    ltod_shared::tls::client(settings.tls_ca.as_deref(), certificate.zip(key))
}

fn cannot_connect(error: &tonic::transport::Error) -> Interrupted {
    Interrupted(format!("cannot connect: {}", root_cause(error)))
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    error.source().map_or(error, root_cause)
}
