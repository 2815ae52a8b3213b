//! What all requests share.

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use anyhow::Context;
use ltod_exec::{Executor, ExecutorConfig, Flights, Identity};
use ltod_shared::Key;
use ltod_store::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    admission::Admission,
    settings::{Limits, Settings},
    stats::Stats,
};

/// A server that has just stopped listening may still be closing the store.
const STORE_PATIENCE: Duration = Duration::from_secs(5);
const STORE_RETRY: Duration = Duration::from_millis(20);

pub struct State {
    pub store: Store,
    pub executor: Executor,
    pub limits: Limits,
    pub admission: Admission,
    /// Of identical links, the second waits for the first and then finds its result in the cache.
    pub flights: Flights,
    pub stats: Stats,
    /// The number of open link streams.
    pub sessions: watch::Sender<usize>,
    /// Cancelled once the server takes no more links.
    pub stopping: CancellationToken,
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

/// Stands for our own code.
pub fn code_identity() -> Identity {
    let worker = Key::builder("code").field(ltod_llvm::BRIDGE_ID);
    Identity {
        worker: worker.finish(),
        link: worker.field(env!("LTOD_SOURCES_ID")).finish(),
    }
}

fn start_executor(settings: &Settings) -> anyhow::Result<Executor> {
    let worker_program = std::env::current_exe()?;
    let executor = Executor::new(ExecutorConfig {
        farm: ltod_farm::from_options(&settings.farm, &worker_program, code_identity().worker)?,
        worker_program,
        code_identity: code_identity(),
        options: settings.executor.clone(),
    })?;
    if let Err(reason) = executor.sandbox() {
        tracing::warn!(reason, "workers run without a sandbox");
    }
    Ok(executor)
}
