//! The services, on each address that the settings name.

use std::{io::Write, path::Path, sync::Arc, time::Duration};

use anyhow::ensure;
use ltod_proto::{admin_server::AdminServer, linker_server::LinkerServer};
use tokio::task::JoinSet;
use tonic::{
    service::{Routes, interceptor::InterceptedService},
    transport::Server,
};

use crate::{
    access::{Credentials, Gate, Role},
    admin::AdminService,
    limits::MAX_MESSAGE_BYTES,
    listeners::{SocketFile, Tcp, bind_socket, is_loopback},
    metrics,
    session::LinkService,
    settings::Settings,
    state::State,
};

/// Enough to keep 200 MB/s flowing with 40 ms of delay.
const WINDOW_BYTES: u32 = 8 << 20;
const KEEPALIVE: Duration = Duration::from_secs(30);

type Servers = JoinSet<Result<(), tonic::transport::Error>>;

pub struct Endpoints {
    /// Each ends once the state says to stop.
    pub servers: Servers,
    pub socket_file: Option<SocketFile>,
}

impl Endpoints {
    pub async fn open(
        settings: &Settings,
        credentials: &Arc<Credentials>,
        state: &Arc<State>,
    ) -> anyhow::Result<Self> {
        let gate = |open_role| Gate {
            credentials: credentials.clone(),
            open_role,
            metrics: state.metrics.clone(),
        };
        let mut servers = Servers::new();
        if let Some(address) = &settings.metrics_listen {
            serve_metrics(address, state, &mut servers).await?;
        }
        let mut urls = Vec::new();
        if let Some(address) = &settings.listen {
            let address = Tcp::resolve(address).await?;
            let gate = gate(credentials.open_role_at(address)?);
            if let Err(reason) = state.executor.sandbox() {
                ensure!(
                    is_loopback(address) || settings.access.allow_unsandboxed,
                    "this host cannot sandbox workers ({reason}), so a client could read its files: \
                 listen on loopback, or else give --allow-unsandboxed"
                );
            }
            let tcp = Tcp::bind(address).await?;
            urls.push(serve_tcp(tcp, gate, state, &mut servers)?);
        }
        let mut socket_file = None;
        if let Some(path) = &settings.socket {
            socket_file = Some(serve_socket(path, gate(Role::Admin), state, &mut servers)?);
            urls.push(format!("unix://{}", path.display()));
        }
        urls.iter().for_each(|url| announce("listening", url));
        Ok(Self {
            servers,
            socket_file,
        })
    }
}

fn serve_tcp(
    tcp: Tcp,
    gate: Gate,
    state: &Arc<State>,
    servers: &mut Servers,
) -> anyhow::Result<String> {
    let credentials = gate.credentials.clone();
    let router = transport().add_routes(routes(state, gate)?);
    let stopping = state.stopping.clone().cancelled_owned();
    if !credentials.has_tls() {
        servers.spawn(router.serve_with_incoming_shutdown(tcp.incoming, stopping));
        return Ok(format!("http://{}", tcp.address));
    }
    servers.spawn(router.serve_with_incoming_shutdown(credentials.secure(tcp.incoming), stopping));
    Ok(format!("https://{}", tcp.address))
}

fn serve_socket(
    path: &Path,
    gate: Gate,
    state: &Arc<State>,
    servers: &mut Servers,
) -> anyhow::Result<SocketFile> {
    let (file, incoming) = bind_socket(path, state.clone())?;
    let router = transport().add_routes(routes(state, gate)?);
    let stopping = state.stopping.clone().cancelled_owned();
    servers.spawn(router.serve_with_incoming_shutdown(incoming, stopping));
    Ok(file)
}

async fn serve_metrics(
    address: &str,
    state: &Arc<State>,
    servers: &mut Servers,
) -> anyhow::Result<()> {
    let tcp = Tcp::bind(Tcp::resolve(address).await?).await?;
    let routes = Routes::from(metrics::router(state.clone()));
    let router = Server::builder().accept_http1(true).add_routes(routes);
    let stopping = state.stopping.clone().cancelled_owned();
    servers.spawn(router.serve_with_incoming_shutdown(tcp.incoming, stopping));
    announce("metrics", &format!("http://{}/metrics", tcp.address));
    Ok(())
}

fn transport() -> Server {
    Server::builder()
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(WINDOW_BYTES / 8)
        .http2_keepalive_interval(Some(KEEPALIVE))
        .http2_keepalive_timeout(Some(KEEPALIVE))
}

/// Health and reflection are outside the gate: load balancers have no token, and the API is public.
fn routes(state: &Arc<State>, gate: Gate) -> anyhow::Result<Routes> {
    let linker = LinkerServer::new(LinkService(state.clone()))
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    let admin = AdminServer::new(AdminService(state.clone()));
    let (_, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(ltod_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(InterceptedService::new(linker, gate.clone()))
        .add_service(InterceptedService::new(admin, gate))
        .add_service(health)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?))
}

fn announce(what: &str, url: &str) {
    tracing::info!(url, "{what}");
    // Whoever started the server may have stopped reading.
    let _ = writeln!(std::io::stdout(), "{what} on {url}");
}
