//! Runs a link's optimizer, whose replies are a stream.

use std::fs;

use anyhow::Result;
use futures::stream::{self, BoxStream, StreamExt};
use ltod_jobs::{OptimizeJob, Reply, Request};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{LinkExecutor, child::Role, schedule::Demand};

/// Each may hold a unit's bitcode.
const UNREAD_REPLIES: usize = 4;

impl LinkExecutor {
    /// The job holds one core until its last reply.
    pub fn optimize(&self, job: OptimizeJob) -> BoxStream<'static, Result<Reply>> {
        let (sender, mut replies) = mpsc::channel(UNREAD_REPLIES);
        let link = self.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let job = link.run_optimizer(job, &sender);
            sender.send(link.0.watchdog.guard(job).await).await.ok();
        }));
        let stream = stream::poll_fn(move |context| {
            let _runs_while_read = &task;
            replies.poll_recv(context)
        });
        stream.boxed()
    }

    /// Sends on the streamed replies, and returns the last.
    async fn run_optimizer(
        &self,
        job: OptimizeJob,
        streamed: &mpsc::Sender<Result<Reply>>,
    ) -> Result<Reply> {
        let sizes = job.modules.iter().map(|module| {
            let path = self.0.lease.scratch().join(&module.path);
            fs::metadata(path).map_or(0, |about| about.len())
        });
        let demand = Demand::optimize(sizes.sum());
        let _core = self.0.accounts.cores.acquire(demand).await;
        let mut worker = self.0.crew.hire(Role::Optimize, None).await?;
        self.warm_emitter();
        worker.send(&Request::Optimize(job)).await?;
        loop {
            match worker.receive().await? {
                last if last.ends_job() => return Ok(last),
                reply => _ = streamed.send(Ok(reply)).await,
            }
        }
    }
}
