//! The jobs that can run anywhere, on their way to the farm or to a core.

use std::{
    future,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use ltod_jobs::{MODULE_FOLDER, Reply, Request};

use crate::{
    FarmJob, LinkExecutor, Turn,
    child::Role,
    link::Accounts,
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
    /// The job's modules must be in the scratch folder's [`MODULE_FOLDER`]. `cost` is its share
    /// of a farm's batch. With its `turn`, the job also stands in the
    /// queue of each link that waits for it, and so has the priority of the most urgent.
    pub async fn run(
        &self,
        request: &Request,
        cost: u64,
        demand: Demand,
        turn: Option<&Turn>,
    ) -> Result<Done> {
        self.0
            .watchdog
            .guard(self.anywhere(request, cost, demand, turn))
            .await
    }

    async fn anywhere(
        &self,
        request: &Request,
        cost: u64,
        demand: Demand,
        turn: Option<&Turn>,
    ) -> Result<Done> {
        let folder = self.0.lease.scratch().join(MODULE_FOLDER);
        let core = |demand| {
            self.first_granted(
                turn,
                move |link| async move { link.cores.acquire(demand).await },
            )
        };
        if let Some(farm) = &self.0.accounts.farm {
            let room = self.first_granted(turn, move |link| async move {
                match &link.farm {
                    Some(farm) => farm.reserve(cost).await,
                    None => future::pending().await,
                }
            });
            let room = tokio::select! {
                biased;
                core = core(demand), if !farm.comes_first() => {
                    return self.here(request, core).await;
                }
                room = room => room,
            };
            // A slow farm must not keep a link waiting beside idle cores.
            let duplicate = async {
                self.here(request, core(demand.as_duplicate(cost)).await)
                    .await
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
        self.here(request, core(demand).await).await
    }

    async fn first_granted<F>(&self, turn: Option<&Turn>, ask: impl Fn(Arc<Accounts>) -> F) -> Core
    where
        F: Future<Output = Core>,
    {
        match turn {
            Some(Turn(turn)) => turn.first_of_waiters(ask).await,
            None => ask(self.0.accounts.clone()).await,
        }
    }

    async fn here(&self, request: &Request, _core: Core) -> Result<Done> {
        let (_busy, started) = (self.0.busy.clone(), Instant::now());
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
