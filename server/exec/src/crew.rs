//! The processes of one link. No process ever serves two links.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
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
    /// `None` until it has had a job.
    experience: Option<Experience>,
}

struct Experience {
    /// LLVM's options are global, and cannot be set twice.
    llvm_args: Vec<String>,
    finished: Instant,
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
    pub async fn hire(&self, role: Role, llvm_args: &[String]) -> Result<Worker> {
        self.spawner.toolchain.check_unchanged()?;
        match self.take_idle(role, llvm_args) {
            Some(worker) => Ok(worker),
            None => self.start(role).await,
        }
    }

    /// Keeps a worker whose job ended well for the next job.
    pub fn rest(&self, worker: Worker, llvm_args: &[String]) {
        let experience = Some(Experience {
            llvm_args: llvm_args.to_vec(),
            finished: Instant::now(),
        });
        self.idle.lock().push(Idle { worker, experience });
    }

    /// Starts a worker ahead of need, since loading LLVM takes a while. If that fails, so will
    /// [`Self::hire`], which has someone to tell.
    pub async fn warm(&self, role: Role) {
        if let Ok(worker) = self.start(role).await {
            let experience = None;
            self.idle.lock().push(Idle { worker, experience });
        }
    }

    pub fn dismiss_unneeded(&self) {
        self.idle.lock().retain(|idle| {
            let experience = idle.experience.as_ref();
            experience.is_none_or(|it| it.finished.elapsed() < PATIENCE)
        });
    }

    fn take_idle(&self, role: Role, llvm_args: &[String]) -> Option<Worker> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|idle| idle.worker.is_alive());
        let place = idle.iter().rposition(|idle| {
            let experience = idle.experience.as_ref();
            idle.worker.role == role && experience.is_none_or(|it| it.llvm_args == llvm_args)
        })?;
        Some(idle.remove(place).worker)
    }

    async fn start(&self, role: Role) -> Result<Worker> {
        let scratch = self.lease.scratch();
        fs::create_dir_all(scratch.join(OUTPUT_FOLDER))?;
        let child = self.spawner.spawn(role, scratch).await?;
        let pid = child.id().context("a new process has an id")?;
        Worker::new(role, child, self.watchdog.watch(pid))
    }
}
