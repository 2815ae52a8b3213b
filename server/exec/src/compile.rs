//! One unit's way to its object: the cache, another link's work in flight, the farm or a core.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ltod_jobs::{CompileJob, Compiled, Reply, Request};
use ltod_shared::{Digest, Key};
use ltod_store::Lease;
use tokio::task::spawn_blocking;

use crate::{
    LinkExecutor, Rejected, cache,
    child::Role,
    schedule::{Core, Demand},
};

#[derive(Clone, Debug)]
pub struct CompiledUnit {
    pub compiled: Compiled,
    /// Of the object, which is in the store unless the diagnostics hold an error.
    pub digest: Digest,
    pub cached: bool,
    pub remote: bool,
    /// When the work began, after any wait for a core.
    pub started: Instant,
    pub took: Duration,
    /// What compiling took, whether now or when the unit was cached.
    pub work: Duration,
}

pub enum UnitCode {
    /// Its IR hash led to an object, so its bitcode was not written.
    Recognized(CompiledUnit),
    /// Without a `shortcut`, the unit is neither looked up nor remembered.
    Written {
        job: CompileJob,
        shortcut: Option<Key>,
    },
}

impl LinkExecutor {
    /// `cost` orders the link's waiting units, longest first. If LLVM refuses the unit, the error
    /// is [`Rejected`].
    pub async fn compile(&self, code: UnitCode, cost: u64) -> Result<CompiledUnit> {
        match code {
            UnitCode::Recognized(unit) => Ok(unit),
            UnitCode::Written {
                job,
                shortcut: Some(shortcut),
            } => self.compile_once(job, cost, shortcut).await,
            UnitCode::Written { job, .. } => self.compile_and_store(job, cost, None).await,
        }
    }

    async fn compile_once(
        &self,
        job: CompileJob,
        cost: u64,
        shortcut: Key,
    ) -> Result<CompiledUnit> {
        let shared = &self.0.shared;
        let (identity, hashed) = (shared.spawner.toolchain.identity, job.clone());
        let lease = self.0.lease.clone();
        let key = spawn_blocking(move || {
            let key = cache::unit_key(identity, &hashed)?;
            cache::remember_shortcut(&lease, &shortcut, &key).map(|()| key)
        });
        let key = key.await??;

        let namespace = self.0.lease.namespace();
        let _turn = shared.flights.take_turn(namespace, key).await;
        let (lease, started) = (self.0.lease.clone(), Instant::now());
        match spawn_blocking(move || cache::fetch(&lease, &key)).await?? {
            Some(record) => Ok(CompiledUnit::cached(record, started)),
            None => self.compile_and_store(job, cost, Some(key)).await,
        }
    }

    async fn compile_and_store(
        &self,
        job: CompileJob,
        cost: u64,
        key: Option<Key>,
    ) -> Result<CompiledUnit> {
        let compiling = self.compile_anywhere(&job, cost);
        let unit = self.0.watchdog.guard(compiling).await?;
        let ms = unit.took.as_millis();
        tracing::debug!(cost, ms, remote = unit.remote, "compiled a unit");
        let lease = self.0.lease.clone();
        spawn_blocking(move || unit.store(&lease, key)).await?
    }

    async fn compile_anywhere(&self, job: &CompileJob, cost: u64) -> Result<CompiledUnit> {
        let (cores, demand) = (&self.0.account, Demand::compile(job, cost));
        if let Some(farm) = &self.0.farm {
            let room = tokio::select! {
                biased;
                core = cores.acquire(demand), if !farm.comes_first() => {
                    return self.compile_here(job, core).await;
                }
                room = farm.reserve(cost) => room,
            };
            // A slow farm must not keep a link waiting beside idle cores.
            let duplicate = async {
                let core = cores.acquire(Demand::duplicate(job, cost)).await;
                self.compile_here(job, core).await
            };
            let started = Instant::now();
            tokio::select! {
                unit = duplicate, if !farm.comes_first() => return unit,
                compiled = farm.compile(job, cost, room) => if let Some(compiled) = compiled {
                    let unit = CompiledUnit::finished(compiled, started);
                    return Ok(CompiledUnit { remote: true, ..unit });
                }
            }
        }
        self.compile_here(job, cores.acquire(demand).await).await
    }

    async fn compile_here(&self, job: &CompileJob, _core: Core) -> Result<CompiledUnit> {
        let started = Instant::now();
        let llvm_args = &job.options.llvm_args;
        let mut worker = self.0.crew.hire(Role::Compile, llvm_args).await?;
        let compiled = match worker.ask(&Request::Compile(job.clone())).await? {
            Reply::Compiled(compiled) => compiled,
            Reply::Failed(reason) => bail!(Rejected(reason)),
            _ => bail!("{} answered another job", Role::Compile.description()),
        };
        let unit = CompiledUnit::finished(compiled, started);
        if unit.compiled.is_sound() {
            self.0.crew.rest(worker, llvm_args);
        }
        Ok(unit)
    }
}

impl CompiledUnit {
    pub(crate) fn cached(record: cache::Record, started: Instant) -> Self {
        Self {
            digest: record.object,
            cached: true,
            work: record.work,
            ..Self::finished(record.compiled, started)
        }
    }

    /// Its digest is filled in by whoever touches the store.
    fn finished(compiled: Compiled, started: Instant) -> Self {
        let took = started.elapsed();
        Self {
            compiled,
            digest: Digest([0; 32]),
            cached: false,
            remote: false,
            started,
            took,
            work: took,
        }
    }

    fn store(mut self, lease: &Lease, key: Option<Key>) -> Result<Self> {
        if !self.compiled.is_sound() {
            self.digest = Digest::of(&self.compiled.object);
            return Ok(self);
        }
        self.digest = lease.put(&self.compiled.object)?;
        if let Some(key) = key {
            cache::remember(lease, &key, &self)?;
        }
        Ok(self)
    }
}
