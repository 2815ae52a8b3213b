//! The processes of one link. No process ever serves two links.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use ltod_jobs::{MODULE_FOLDER, Reply, Request};
use ltod_store::Lease;
use parking_lot::Mutex;

use crate::{
    child::{OUTPUT_FOLDER, Role},
    process::Spawner,
    watchdog::Watchdog,
    worker::Worker,
};

/// A worker that has had no job for this long gives its memory back.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Crew {
    idle: Mutex<Vec<Idle>>,
    spawner: Arc<Spawner>,
    watchdog: Arc<Watchdog>,
    lease: Lease,
}

struct Idle {
    worker: Worker,
    /// LLVM's options are global, and cannot be set twice.
    llvm_args: Option<Vec<String>>,
    /// `None` until it has had a job.
    finished: Option<Instant>,
}

impl Crew {
    pub fn new(spawner: Arc<Spawner>, watchdog: Arc<Watchdog>, lease: Lease) -> Self {
        Self {
            idle: Mutex::default(),
            spawner,
            watchdog,
            lease,
        }
    }

    /// An idle worker that can take a job with these options, or else a new one.
    pub async fn hire(&self, role: Role, llvm_args: Option<&[String]>) -> Result<Worker> {
        Ok(self.find(role, llvm_args).await?.worker)
    }

    /// Runs a job that streams nothing. If it ends well, its worker is kept for the next.
    pub async fn ask(&self, role: Role, request: &Request) -> Result<Reply> {
        let mut hired = self.find(role, request.llvm_args()).await?;
        let reply = hired.worker.ask(request).await?;
        if reply.is_sound() {
            hired.llvm_args = request.llvm_args().map(<[_]>::to_vec).or(hired.llvm_args);
            hired.finished = Some(Instant::now());
            self.idle.lock().push(hired);
        }
        Ok(reply)
    }

    /// Starts a worker ahead of need, since loading LLVM takes a while. If that fails, so will
    /// [`Self::hire`], which has someone to tell.
    pub async fn warm(&self, role: Role) {
        if let Ok(fresh) = self.start(role).await {
            self.idle.lock().push(fresh);
        }
    }

    pub fn dismiss_unneeded(&self) {
        let is_needed = |idle: &Idle| idle.finished.is_none_or(|at| at.elapsed() < PATIENCE);
        self.idle.lock().retain(is_needed);
    }

    async fn find(&self, role: Role, llvm_args: Option<&[String]>) -> Result<Idle> {
        self.spawner.toolchain.check_unchanged()?;
        match self.take_idle(role, llvm_args) {
            Some(idle) => Ok(idle),
            None => self.start(role).await,
        }
    }

    /// The one that worked last, which has the most modules at hand.
    fn take_idle(&self, role: Role, llvm_args: Option<&[String]>) -> Option<Idle> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|idle| idle.worker.is_alive());
        let fits = |(_, idle): &(usize, &Idle)| {
            let own = idle.llvm_args.as_deref();
            idle.worker.role == role
                && (own.is_none() || own == Some(llvm_args.unwrap_or_default()))
        };
        let fitting = idle.iter().enumerate().filter(fits);
        let (place, _) = fitting.max_by_key(|(_, idle)| idle.finished)?;
        Some(idle.remove(place))
    }

    async fn start(&self, role: Role) -> Result<Idle> {
        let scratch = self.lease.scratch();
        for folder in [OUTPUT_FOLDER, MODULE_FOLDER] {
            fs::create_dir_all(scratch.join(folder))?;
        }
        let child = self.spawner.spawn(role, scratch).await?;
        let pid = child.id().context("a new process has an id")?;
        Ok(Idle {
            worker: Worker::new(role, child, self.watchdog.watch(pid))?,
            llvm_args: None,
            finished: None,
        })
    }
}
