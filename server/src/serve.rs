//! `ltod serve`: start, serve until told to stop or idle, then drain.

use std::{
    io::Write,
    num::NonZeroUsize,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use futures::future;
use ltod_exec::{Executor, ExecutorConfig, Flights};
use ltod_proto::{admin_server::AdminServer, linker_server::LinkerServer};
use ltod_shared::Key;
use ltod_store::Store;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::watch,
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;
use tonic::{
    service::{Routes, interceptor::InterceptedService},
    transport::Server,
};

use crate::{
    access::Gate,
    admin::AdminService,
    admission::Admission,
    limits::MAX_MESSAGE_BYTES,
    listeners::{Credentials, SocketFile, Tcp, bind_socket, is_loopback},
    logging, metrics,
    session::LinkService,
    settings::Settings,
    state::State,
    stats::Stats,
};

/// A server that has just stopped listening may still be closing the store.
const STORE_PATIENCE: Duration = Duration::from_secs(5);
const STORE_RETRY: Duration = Duration::from_millis(20);
/// Enough to keep 200 MB/s flowing with 40 ms of delay.
const WINDOW_BYTES: u32 = 8 << 20;
const KEEPALIVE: Duration = Duration::from_secs(30);
/// For the last replies to leave, once no link is left.
const FAREWELL: Duration = Duration::from_secs(1);

type Servers = JoinSet<Result<(), tonic::transport::Error>>;

pub fn run(settings: Settings) -> anyhow::Result<()> {
    ensure!(
        settings.listen.is_some() || settings.socket.is_some(),
        "give --listen HOST:PORT or --socket PATH"
    );
    logging::start(settings.log_format, settings.log_level);
    raise_descriptor_limit();
    tokio::runtime::Runtime::new()?.block_on(serve(settings))
}

async fn serve(settings: Settings) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let credentials = Credentials::read(&settings.access)?;
    let state = Arc::new(open_state(&settings)?);
    let mut servers = Servers::new();
    if let Some(address) = &settings.metrics_listen {
        serve_metrics(address, &state, &mut servers).await?;
    }
    let mut urls = Vec::new();
    if let Some(address) = &settings.listen {
        let address = Tcp::resolve(address).await?;
        let gate = credentials.tcp_gate(address)?;
        if let Err(reason) = state.executor.sandbox() {
            ensure!(
                is_loopback(address) || settings.access.allow_unsandboxed,
                "this host cannot sandbox workers ({reason}), so a client could read its files: \
                 listen on loopback, or else give --allow-unsandboxed"
            );
        }
        let tcp = Tcp::bind(address).await?;
        urls.push(serve_tcp(tcp, gate, &credentials, &state, &mut servers)?);
    }
    let mut socket_file = None;
    if let Some(path) = &settings.socket {
        socket_file = Some(serve_socket(path, &credentials, &state, &mut servers)?);
        urls.push(format!("unix://{}", path.display()));
    }
    urls.iter().for_each(|url| announce("listening", url));

    let reason = tokio::select! {
        () = signals.next() => "signal",
        () = state.stopping.cancelled() => "request",
        () = idle(&state, settings.idle_timeout.map(Into::into)) => "idle",
        Some(_) = servers.join_next() => "a listener has closed",
    };
    tracing::info!(reason, links = *state.sessions.borrow(), "stopping");
    drop(socket_file);
    state.stopping.cancel();
    drain(&state, &mut signals, settings.drain_timeout.into()).await;
    let _ = timeout(FAREWELL, servers.join_all()).await;
    Ok(())
}

fn open_state(settings: &Settings) -> anyhow::Result<State> {
    let executor = start_executor(settings)?;
    let limits = settings.limits.clone();
    let max_links = limits
        .max_links
        .map_or(2 * executor.jobs(), NonZeroUsize::get);
    let store = open_store(settings)?;
    Ok(State {
        executor,
        admission: Admission::new(max_links, limits.max_queue),
        limits,
        flights: Flights::default(),
        stats: Stats::load(store.clone()),
        store,
        sessions: watch::Sender::new(0),
        stopping: CancellationToken::new(),
    })
}

fn open_store(settings: &Settings) -> anyhow::Result<Store> {
    let options = ltod_store::Options {
        max_size: settings.max_cache_size.0,
        remote: settings.remote.tier(&settings.farm)?,
    };
    let started = Instant::now();
    loop {
        match Store::open(&settings.data_dir, options.clone()) {
            Err(ltod_store::Error::InUse(_)) if started.elapsed() < STORE_PATIENCE => {
                std::thread::sleep(STORE_RETRY);
            }
            opened => return opened.context("cannot open the store"),
        }
    }
}

/// Stands for all of our own code that can change an output.
pub fn code_identity() -> Key {
    Key::builder("code")
        .field(ltod_llvm::BRIDGE_ID)
        .field(env!("LTOD_SOURCES_ID"))
        .finish()
}

fn start_executor(settings: &Settings) -> anyhow::Result<Executor> {
    let worker_program = std::env::current_exe()?;
    let executor = Executor::new(ExecutorConfig {
        farm: ltod_farm::from_options(&settings.farm, &worker_program, code_identity())?,
        worker_program,
        code_identity: code_identity(),
        options: settings.executor.clone(),
    })?;
    if let Err(reason) = executor.sandbox() {
        tracing::warn!(reason, "workers run without a sandbox");
    }
    Ok(executor)
}

fn serve_tcp(
    tcp: Tcp,
    gate: Gate,
    credentials: &Credentials,
    state: &Arc<State>,
    servers: &mut Servers,
) -> anyhow::Result<String> {
    let (mut server, scheme) = match &credentials.tls {
        Some(tls) => (transport().tls_config(tls.clone())?, "https"),
        None => (transport(), "http"),
    };
    let router = server.add_routes(routes(state, gate)?);
    let stopping = state.stopping.clone().cancelled_owned();
    servers.spawn(router.serve_with_incoming_shutdown(tcp.incoming, stopping));
    Ok(format!("{scheme}://{}", tcp.address))
}

fn serve_socket(
    path: &Path,
    credentials: &Credentials,
    state: &Arc<State>,
    servers: &mut Servers,
) -> anyhow::Result<SocketFile> {
    let (file, incoming) = bind_socket(path)?;
    let router = transport().add_routes(routes(state, credentials.socket_gate())?);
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

async fn idle(state: &State, limit: Option<Duration>) {
    let Some(limit) = limit else {
        return future::pending().await;
    };
    let mut sessions = state.sessions.subscribe();
    while timeout(limit, sessions.changed()).await.is_ok() || *sessions.borrow() > 0 {}
}

async fn drain(state: &State, signals: &mut Signals, limit: Duration) {
    let mut sessions = state.sessions.subscribe();
    let draining = async {
        let _ = sessions.wait_for(|open| *open == 0).await;
        if let Some(tier) = state.store.remote() {
            tier.written().await;
        }
    };
    let drained = tokio::select! {
        ended = timeout(limit, draining) => ended.is_ok(),
        () = signals.next() => false,
    };
    if !drained {
        tracing::warn!("giving up on the links that still run");
    }
}

/// Each client and each worker takes descriptors, and the usual soft limit is 1,024.
fn raise_descriptor_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
