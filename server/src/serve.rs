//! `ltod serve`: start, serve until told to stop or idle, then drain.

use std::{sync::Arc, time::Duration};

use anyhow::ensure;
use futures::future;
use ltod_exec::{Host, ThisHost};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::timeout,
};

use crate::{
    access::Credentials, audit, endpoints::Endpoints, logging, metrics::Metrics,
    settings::Settings, state::State,
};

/// For the last replies to leave, once no link is left.
const FAREWELL: Duration = Duration::from_secs(1);

pub fn run(settings: Settings) -> anyhow::Result<()> {
    ensure!(
        settings.listen.is_some() || settings.socket.is_some(),
        "give --listen HOST:PORT or --socket PATH"
    );
    logging::start(settings.log_format, settings.log_level);
    raise_descriptor_limit();
    // On a busy machine Tokio would start hundreds, and each keeps a megabyte or two.
    let threads = 24 + 4 * std::thread::available_parallelism()?.get();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.max_blocking_threads(threads).enable_all().build()?;
    runtime.block_on(serve(settings))
}

async fn serve(settings: Settings) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let hangups = signal(SignalKind::hangup())?;
    let credentials = Arc::new(Credentials::read(&settings.access)?);
    let state = Arc::new(State::open(&settings)?);
    let Endpoints {
        mut servers,
        socket_file,
    } = Endpoints::open(&settings, &credentials, &state).await?;
    let stopping = &state.stopping;
    tokio::spawn(
        stopping
            .clone()
            .run_until_cancelled_owned(audit::run(state.clone())),
    );
    let reloads = reload_on(hangups, credentials, state.metrics.clone());
    tokio::spawn(stopping.clone().run_until_cancelled_owned(reloads));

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
    ensure!(
        state.store.is_in_place(),
        "{} was deleted",
        settings.data_dir.display()
    );
    Ok(())
}

async fn reload_on(mut hangups: Signal, credentials: Arc<Credentials>, metrics: Arc<Metrics>) {
    while hangups.recv().await.is_some() {
        let reloaded = credentials.reload();
        metrics.reloaded(reloaded.is_ok());
        match reloaded {
            Ok(()) => tracing::info!("reloaded the tokens and certificates"),
            Err(error) => tracing::error!(
                error = format!("{error:#}"),
                "cannot reload; the old ones stay"
            ),
        }
    }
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
    limit.current = Some(
        limit
            .maximum
            .unwrap_or(u64::MAX)
            .min(ThisHost::MOST_DESCRIPTORS),
    );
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
