//! Runs a job whose replies are a stream, in a worker of its own.

use anyhow::Result;
use futures::stream::{self, BoxStream, StreamExt};
use ltod_jobs::{Reply, Request};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{LinkExecutor, child::Role, schedule::Demand};

/// Each may hold a large module.
const UNREAD_REPLIES: usize = 4;

impl LinkExecutor {
    /// The job holds one core until its last reply.
    pub fn stream(&self, request: Request, demand: Demand) -> BoxStream<'static, Result<Reply>> {
        let (sender, mut replies) = mpsc::channel(UNREAD_REPLIES);
        let link = self.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let job = link.run_streamed(request, demand, &sender);
            sender.send(link.0.watchdog.guard(job).await).await.ok();
        }));
        let stream = stream::poll_fn(move |context| {
            let _runs_while_read = &task;
            replies.poll_recv(context)
        });
        stream.boxed()
    }

    /// Sends on the streamed replies, and returns the last.
    async fn run_streamed(
        &self,
        request: Request,
        demand: Demand,
        streamed: &mpsc::Sender<Result<Reply>>,
    ) -> Result<Reply> {
        let _core = self.0.accounts.cores.acquire(demand).await;
        let mut worker = self.0.crew.hire(Role::Optimize, None).await?;
        worker.send(&request).await?;
        loop {
            match worker.receive().await? {
                last if last.ends_job() => return Ok(last),
                reply => _ = streamed.send(Ok(reply)).await,
            }
        }
    }
}
