//! What all links share.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use ltod_store::Lease;

use crate::{
    Farm, Identity, LinkExecutor, Load, Options,
    farm::SharedFarm,
    flights::Flights,
    linux,
    options::Limits,
    process::Spawner,
    schedule::{Pool, Urgency},
    toolchain::Toolchain,
};

pub struct ExecutorConfig {
    /// Run as `<worker_program> worker`, with [`WorkerArgs`](crate::WorkerArgs).
    pub worker_program: PathBuf,
    /// Of our own code alone.
    pub code_identity: Identity,
    pub options: Options,
    pub farm: Option<Arc<dyn Farm>>,
}

#[derive(Clone)]
pub struct Executor(Arc<Shared>);

pub(crate) struct Shared {
    pub spawner: Arc<Spawner>,
    pub pool: Arc<Pool>,
    pub flights: Flights,
    pub limits: Limits,
    pub farm: Option<SharedFarm>,
    sandbox: Result<(), String>,
}

impl Executor {
    /// Must be called within a Tokio runtime.
    pub fn new(config: ExecutorConfig) -> Result<Self> {
        let options = &config.options;
        let farm_first = options.jobs == Some(0);
        ensure!(
            !farm_first || config.farm.is_some(),
            "--jobs 0 needs --remote-executor"
        );
        let emitter = options.emitter.as_deref();
        let toolchain = Toolchain::find(&config.worker_program, emitter, config.code_identity)?;
        let sandbox = linux::probe().map_err(|error| format!("{error:#}"));
        Ok(Self(Arc::new(Shared {
            spawner: Arc::new(Spawner::new(toolchain, sandbox.is_ok())?),
            pool: Pool::new(options.cores(), options.memory().as_u64()),
            flights: Flights::default(),
            limits: options.limits(),
            farm: config.farm.map(|farm| SharedFarm::new(farm, farm_first)),
            sandbox,
        })))
    }

    /// Of our code, LLVM and the emitter. Hosts with the same packages agree on it.
    pub fn identity(&self) -> Identity {
        self.0.spawner.toolchain.identity
    }

    /// Why workers run unconfined on this host, if they do.
    pub fn sandbox(&self) -> Result<(), &str> {
        self.0.sandbox.as_ref().copied().map_err(String::as_str)
    }

    pub fn jobs(&self) -> usize {
        self.load().cores
    }

    pub fn load(&self) -> Load {
        self.0.pool.load()
    }

    /// Starts no process.
    pub fn begin(&self, lease: Lease) -> LinkExecutor {
        LinkExecutor::new(self.0.clone(), lease, Urgency::Awaited)
    }

    /// For a link that nobody waits for. It gets only the cores that no other link wants.
    pub fn begin_background(&self, lease: Lease) -> LinkExecutor {
        LinkExecutor::new(self.0.clone(), lease, Urgency::Background)
    }
}
