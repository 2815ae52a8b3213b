//! Holds one link to its limits of time and memory.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::{Failure, Host, ThisHost, options::Limits};

pub(crate) struct Watchdog {
    limits: Limits,
    usage: Mutex<Usage>,
    verdict: SetOnce<Failure>,
}

struct Usage {
    processes: HashSet<u32>,
    /// For how long the link has had at least one core.
    worked: Duration,
    checked: Instant,
}

/// Counts a process's memory against its link until dropped.
pub(crate) struct Watched {
    watchdog: Arc<Watchdog>,
    pid: u32,
}

impl Watchdog {
    pub fn new(limits: Limits) -> Arc<Self> {
        let usage = Usage {
            processes: HashSet::new(),
            worked: Duration::ZERO,
            checked: Instant::now(),
        };
        Arc::new(Self {
            limits,
            usage: Mutex::new(usage),
            verdict: SetOnce::new(),
        })
    }

    pub fn watch(self: &Arc<Self>, pid: u32) -> Watched {
        self.usage.lock().processes.insert(pid);
        Watched {
            watchdog: self.clone(),
            pid,
        }
    }

    /// Takes one sample, and returns the link's memory. `working` says whether it has a core.
    pub fn check(&self, working: bool) -> u64 {
        let mut usage = self.usage.lock();
        let last = std::mem::replace(&mut usage.checked, Instant::now());
        if working {
            usage.worked += last.elapsed();
        }
        let processes = usage.processes.iter().copied();
        let memory: u64 = processes.filter_map(ThisHost::memory_of).sum();

        let Limits { time, .. } = self.limits;
        if memory > self.limits.memory.as_u64() {
            let failure = Failure::MemoryLimit(self.limits.memory);
            self.verdict.set(failure).ok();
        } else if usage.worked > time {
            self.verdict.set(Failure::TimeLimit(time)).ok();
        }
        memory
    }

    /// Runs `job` until the link passes a limit. Dropping the job kills its process.
    pub async fn guard<T>(&self, job: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            failure = self.verdict.wait() => Err(failure.clone().into()),
            result = job => result,
        }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.watchdog.usage.lock().processes.remove(&self.pid);
    }
}
