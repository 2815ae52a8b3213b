//! Opening a channel to the configured server.

use std::{error::Error, path::Path, time::Duration};

use anyhow::{Result, bail, ensure};
use hyper_util::rt::TokioIo;
use tonic::{
    Code, Request, Status,
    transport::{Channel, ClientTlsConfig, Endpoint, Uri},
};

use super::local_server;
use crate::{
    failure::{Cause, Interrupted},
    settings::Settings,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(10);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(20);
/// Large enough that a distant server never waits for an acknowledgement.
const WINDOW: u32 = 16 << 20;

/// Whether to start the per-user server if it is not running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    IfNeeded,
    Never,
}

pub struct Connection {
    pub channel: Channel,
    token: Option<String>,
}

impl Connection {
    /// A request that carries our token.
    pub fn request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(token) = &self.token {
            let mut value =
                tonic::metadata::AsciiMetadataValue::try_from(format!("Bearer {token}"))
                    .expect("the settings hold only printable tokens");
            value.set_sensitive(true);
            request.metadata_mut().insert("authorization", value);
        }
        request
    }
}

pub async fn connect(settings: Settings, start: Start) -> Result<Connection> {
    let Some(uri) = &settings.server else {
        let channel = connect_locally(&settings.dir, start).await?;
        return Ok(Connection {
            channel,
            token: None,
        });
    };
    let mut endpoint = endpoint(uri.clone());
    if uri.scheme_str() == Some("https") {
        let configured = tls(&settings).and_then(|tls| Ok(endpoint.tls_config(tls)?));
        endpoint = configured.map_err(|error| Cause::Server.because(format!("{error:#}")))?;
    }
    let limit = CONNECT_TIMEOUT.min(settings.timeout);
    match tokio::time::timeout(limit, endpoint.connect()).await {
        Ok(Ok(channel)) => Ok(Connection {
            channel,
            token: settings.token,
        }),
        Ok(Err(error)) => bail!(cannot_connect(&error)),
        Err(_) => Err(Cause::Server.because(format!("no connection within {limit:?}"))),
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

async fn connect_locally(dir: &Path, start: Start) -> Result<Channel> {
    let dir = dir.to_owned();
    let opened = tokio::task::spawn_blocking(move || local_server::open(&dir, start)).await??;
    opened.set_nonblocking(true)?;
    let mut stream = Some(tokio::net::UnixStream::from_std(opened)?);
    // One stream only: a reconnection must go through `open`, which starts the server.
    let connector = tower::service_fn(move |_: Uri| {
        let stream = stream.take().map(TokioIo::new);
        async { stream.ok_or(std::io::Error::from(std::io::ErrorKind::NotConnected)) }
    });
    let endpoint = endpoint(Uri::from_static("http://localhost"));
    let channel = endpoint.connect_with_connector(connector).await;
    Ok(channel.map_err(|error| cannot_connect(&error))?)
}

fn endpoint(uri: Uri) -> Endpoint {
    Endpoint::from(uri)
        .tcp_nodelay(true)
        .initial_stream_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
        .keep_alive_timeout(KEEPALIVE_TIMEOUT)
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
