//! What all requests share.

use std::{
    num::NonZeroUsize,
    os::unix::net::UnixStream,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use ltod_exec::{Executor, ExecutorConfig, Flights, Identity, Manner, Stamps};
use ltod_link::Workspace;
use ltod_shared::Key;
use ltod_store::{Lease, Store};
use tokio::{
    sync::{Semaphore, watch},
    task::block_in_place,
};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    admission::Admission,
    audit::Audits,
    links::Links,
    metrics::Metrics,
    settings::{Limits, Settings},
    stats::Stats,
};

/// A server that has just stopped listening may still be closing the store.
const STORE_PATIENCE: Duration = Duration::from_secs(5);
const STORE_RETRY: Duration = Duration::from_millis(20);

const DISK_TURNS_PER_CORE: usize = 4;

pub struct State {
    pub store: Store,
    pub executor: Executor,
    pub limits: Limits,
    pub admission: Admission,
    /// Of identical links, the second waits for the first and then finds its result in the cache.
    pub flights: Flights<()>,
    pub links: Links,
    pub audits: Audits,
    pub metrics: Arc<Metrics>,
    pub max_cache_size: u64,
    pub stats: Stats,
    /// The number of open link streams.
    pub sessions: watch::Sender<usize>,
    /// Cancelled once the server takes no more links.
    pub stopping: CancellationToken,
    watched: Stamps,
    disk_turns: Semaphore,
}

impl State {
    pub fn open(settings: &Settings) -> anyhow::Result<Self> {
        let executor = start_executor(settings)?;
        let limits = settings.limits.clone();
        let max_links = limits
            .max_links
            .map_or(2 * executor.jobs(), NonZeroUsize::get);
        let store = open_store(settings)?;
        Ok(Self {
            disk_turns: Semaphore::new(DISK_TURNS_PER_CORE * executor.jobs().max(2)),
            watched: Stamps::of(settings.exit_on_change.iter().cloned()),
            links: Links::default(),
            audits: Audits::new(settings.audit_rate),
            metrics: Arc::new(Metrics::new()?),
            max_cache_size: settings.max_cache_size.0,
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

    /// Stops the server if it has outlived its store or its programs, so that another can start.
    pub fn check_fit(&self) -> Result<(), Status> {
        let upgrade = self
            .executor
            .check_unchanged()
            .and_then(|()| self.watched.check());
        let reason = match upgrade {
            _ if !self.store.is_in_place() => "its folder was deleted".to_owned(),
            Err(upgrade) => upgrade.to_string(),
            Ok(()) if self.stopping.is_cancelled() => {
                return Err(Status::unavailable("the server is shutting down"));
            }
            Ok(()) => return Ok(()),
        };
        tracing::warn!(reason, "the server cannot go on");
        self.stopping.cancel();
        Err(Status::unavailable(format!(
            "the server is shutting down: {reason}"
        )))
    }

    /// Runs work that blocks. Each such takes a thread and its memory, so only a few run at once.
    pub async fn on_disk<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.disk_turns.acquire().await;
        block_in_place(work)
    }

    /// With a scratch folder and processes of its own.
    pub fn new_workspace(&self, lease: &Lease, manner: Manner) -> anyhow::Result<Workspace> {
        let lease = lease.renew();
        lease.prepare_scratch()?;
        let executor = self.executor.begin(lease.clone(), manner);
        Ok(Workspace::new(lease, executor))
    }
}

fn open_store(settings: &Settings) -> anyhow::Result<Store> {
    let options = ltod_store::Options {
        max_size: settings.max_cache_size.0,
        remote: settings.remote.tier(&settings.farm)?,
    };
    let is_served = || (settings.socket.iter()).any(|path| UnixStream::connect(path).is_ok());
    let (started, was_served) = (Instant::now(), is_served());
    loop {
        match Store::open(&settings.data_dir, options.clone()) {
            // A holder that makes its deleted socket again is here to stay.
            Err(ltod_store::Error::InUse(_))
                if started.elapsed() < STORE_PATIENCE && (was_served || !is_served()) =>
            {
                std::thread::sleep(STORE_RETRY);
            }
            opened => return opened.context("cannot open the store"),
        }
    }
}

/// Stands for our own code. Whoever declares an `--llvm-identity` vouches for how it was built.
pub fn code_identity(declared: Option<&str>) -> Identity {
    let worker = Key::builder("code").field(ltod_llvm::BRIDGE_ID);
    let worker = match declared {
        Some(name) => worker.field(name).field(ltod_llvm::llvm_version()),
        None => worker.field(ltod_llvm::BRIDGE_CXXFLAGS),
    };
    Identity {
        worker: worker.finish(),
        link: worker.field(env!("LTOD_SOURCES_ID")).finish(),
    }
}

fn start_executor(settings: &Settings) -> anyhow::Result<Executor> {
    let worker_program = std::env::current_exe()?;
    let declared = settings.executor.llvm_identity.as_deref();
    let code_identity = code_identity(declared);
    let executor = Executor::new(ExecutorConfig {
        farm: ltod_farm::from_options(
            &settings.farm,
            &worker_program,
            code_identity.worker,
            declared,
        )?,
        worker_program,
        code_identity,
        options: settings.executor.clone(),
    })?;
    if let Err(reason) = executor.sandbox() {
        tracing::warn!(reason, "workers run without a sandbox");
    }
    Ok(executor)
}
