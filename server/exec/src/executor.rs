//! What all links share.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, ensure};
use ltod_store::Lease;

use crate::{
    Failure, Farm, Host, Identity, LinkExecutor, Load, Options, ThisHost, farm::SharedFarm,
    flights::Flights, link::Accounts, options::Limits, process::Spawner, schedule::Pool,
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
    pub flights: Flights<Accounts>,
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
        let toolchain = Toolchain::find(&config.worker_program, options, config.code_identity)?;
        let sandbox =
            ThisHost::check_sandbox(&toolchain.worker).map_err(|error| format!("{error:#}"));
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

    /// Fails once an upgrade has replaced this program, LLVM or the emitter.
    pub fn check_unchanged(&self) -> Result<(), Failure> {
        self.0.spawner.toolchain.check_unchanged()
    }

    /// Starts no process.
    pub fn begin(&self, lease: Lease, manner: Manner) -> LinkExecutor {
        LinkExecutor::new(self.0.clone(), lease, manner)
    }
}

/// How one link's jobs run.
#[derive(Clone, Copy)]
pub struct Manner {
    /// Nobody waits for it, so it gets only the cores that no other link wants.
    pub in_background: bool,
    pub uses_farm: bool,
}
