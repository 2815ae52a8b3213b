//! The jobs that can run anywhere, summaries and units, on their way to the farm or to a core.

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::Result;
use ltod_jobs::{MODULE_FOLDER, Reply, Request};

use crate::{
    FarmJob, LinkExecutor,
    child::Role,
    schedule::{Core, Demand},
};

pub struct Done {
    pub reply: Reply,
    pub remote: bool,
    /// When the work began, after any wait for a core.
    pub started: Instant,
    pub took: Duration,
}

impl LinkExecutor {
    /// The job's modules must be in the scratch folder's [`MODULE_FOLDER`]. `cost`, in IR
    /// instructions, orders the link's waiting jobs.
    pub async fn run(&self, request: &Request, cost: u64) -> Result<Done> {
        let done = self.0.watchdog.guard(self.anywhere(request, cost)).await?;
        let (ms, remote) = (done.took.as_millis(), done.remote);
        match request {
            Request::Summarize(_) => tracing::debug!(cost, ms, remote, "summarized a module"),
            _ => tracing::debug!(cost, ms, remote, "compiled a unit"),
        }
        Ok(done)
    }

    async fn anywhere(&self, request: &Request, cost: u64) -> Result<Done> {
        let folder = self.0.lease.scratch().join(MODULE_FOLDER);
        let size = |file| fs::metadata(folder.join(file)).map_or(0, |about| about.len());
        let largest = request.modules().into_iter().map(size).max().unwrap_or(0);
        let (cores, demand) = (&self.0.account, Demand::spread(request, cost, largest));
        if let Some(farm) = &self.0.farm {
            let room = tokio::select! {
                biased;
                core = cores.acquire(demand), if !farm.comes_first() => {
                    return self.here(request, core).await;
                }
                room = farm.reserve(cost) => room,
            };
            // A slow farm must not keep a link waiting beside idle cores.
            let duplicate = async {
                let core = cores.acquire(demand.as_duplicate(cost)).await;
                self.here(request, core).await
            };
            let started = Instant::now();
            let job = FarmJob {
                request: request.clone(),
                folder,
                cost,
            };
            tokio::select! {
                done = duplicate, if !farm.comes_first() => return done,
                reply = farm.run(job, room) => if let Some(reply) = reply {
                    return Ok(Done::now(reply, true, started));
                }
            }
        }
        self.here(request, cores.acquire(demand).await).await
    }

    async fn here(&self, request: &Request, _core: Core) -> Result<Done> {
        let started = Instant::now();
        let reply = self.0.crew.ask(Role::Compile, request).await?;
        Ok(Done::now(reply, false, started))
    }
}

impl Done {
    fn now(reply: Reply, remote: bool, started: Instant) -> Self {
        Self {
            reply,
            remote,
            started,
            took: started.elapsed(),
        }
    }
}
