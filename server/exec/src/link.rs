//! Running one link's jobs.

use std::{
    ffi::OsString,
    fs,
    process::Output,
    sync::{Arc, Once, Weak},
    time::Duration,
};

use anyhow::Result;
use futures::stream::{self, BoxStream, StreamExt};
use ltod_jobs::{OptimizeJob, Reply, Request};
use ltod_store::Lease;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    child::Role,
    crew::Crew,
    executor::Shared,
    farm::FarmAccount,
    schedule::{Account, Demand, Urgency},
    watchdog::Watchdog,
};

/// How often a link's time and memory are measured.
const SAMPLING: Duration = Duration::from_millis(50);

/// Dropping a job's future kills its process, and dropping the last clone kills the idle ones.
#[derive(Clone)]
pub struct LinkExecutor(pub(crate) Arc<Link>);

pub(crate) struct Link {
    pub shared: Arc<Shared>,
    pub lease: Lease,
    pub account: Account,
    pub farm: Option<FarmAccount>,
    pub crew: Crew,
    pub watchdog: Arc<Watchdog>,
    optimizer_warmed: Once,
}

impl LinkExecutor {
    pub(crate) fn new(shared: Arc<Shared>, lease: Lease, urgency: Urgency) -> Self {
        let watchdog = Watchdog::new(shared.limits);
        let link = Arc::new(Link {
            account: shared.pool.join(urgency),
            farm: shared.farm.as_ref().map(|farm| farm.join(urgency)),
            crew: Crew::new(shared.spawner.clone(), watchdog.clone(), lease.clone()),
            optimizer_warmed: Once::new(),
            shared,
            lease,
            watchdog,
        });
        tokio::spawn(supervise(Arc::downgrade(&link)));
        Self(link)
    }

    /// Runs a [`Request::Scan`] or a [`Request::Verify`] of a file in the scratch folder.
    pub async fn inspect(&self, request: Request) -> Result<Reply> {
        let link = &self.0;
        let job = async {
            let _core = link.account.acquire(Demand::inspect(&request)).await;
            let mut worker = link.crew.hire(Role::Inspect, &[]).await?;
            link.optimizer_warmed
                .call_once(|| self.warm(Role::Optimize));
            let reply = worker.ask(&request).await?;
            if !matches!(reply, Reply::Failed(_)) {
                link.crew.rest(worker, &[]);
            }
            Ok(reply)
        };
        link.watchdog.guard(job).await
    }

    /// The job holds one core until its last reply, however slowly the stream is read.
    pub async fn optimize(&self, job: OptimizeJob) -> Result<BoxStream<'static, Result<Reply>>> {
        self.0.optimizer_warmed.call_once(|| ());
        let (sender, mut replies) = mpsc::unbounded_channel();
        let link = self.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let job = link.run_optimizer(job, &sender);
            sender.send(link.0.watchdog.guard(job).await).ok();
        }));
        let stream = stream::poll_fn(move |context| {
            let _runs_while_read = &task;
            replies.poll_recv(context)
        });
        Ok(stream.boxed())
    }

    /// Sends on the streamed replies, and returns the last.
    async fn run_optimizer(
        &self,
        job: OptimizeJob,
        streamed: &mpsc::UnboundedSender<Result<Reply>>,
    ) -> Result<Reply> {
        let sizes = job.modules.iter().map(|module| {
            let path = self.0.lease.scratch().join(&module.path);
            fs::metadata(path).map_or(0, |about| about.len())
        });
        let demand = Demand::optimize(sizes.sum());
        let _core = self.0.account.acquire(demand).await;
        let mut worker = self.0.crew.hire(Role::Optimize, &[]).await?;
        let farm_first = self.0.farm.as_ref().is_some_and(FarmAccount::comes_first);
        if job.sharding.is_some() && !farm_first {
            self.warm(Role::Compile);
        }
        self.warm(Role::Emit);

        worker.send(&Request::Optimize(job)).await?;
        loop {
            let reply = worker.receive().await?;
            if reply.ends_job() {
                return Ok(reply);
            }
            streamed.send(Ok(reply)).ok();
        }
    }

    /// Runs ld64.lld in the scratch folder, where it may write only under `out`. A link error is
    /// an [`Output`] like any other.
    pub async fn emit(&self, args: Vec<OsString>) -> Result<Output> {
        let link = &self.0;
        let job = async {
            let _core = link.account.acquire(Demand::emit()).await;
            link.crew.hire(Role::Emit, &[]).await?.emit(&args).await
        };
        link.watchdog.guard(job).await
    }

    /// Only while no job waits for a core: on a busy server it would cost memory and save nothing.
    fn warm(&self, role: Role) {
        let load = self.0.shared.pool.load();
        if load.cores > 1 && load.waiting == 0 {
            let link = self.0.clone();
            tokio::spawn(async move { link.crew.warm(role).await });
        }
    }
}

async fn supervise(link: Weak<Link>) {
    loop {
        tokio::time::sleep(SAMPLING).await;
        let Some(link) = link.upgrade() else { return };
        link.watchdog.check(link.account.is_running());
        link.crew.dismiss_unneeded();
    }
}
