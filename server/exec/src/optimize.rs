//! The conversation with a link's optimizer, which writes only the units that are not recognized.

use std::{fs, time::Instant};

use anyhow::Result;
use futures::stream::{self, BoxStream, StreamExt};
use ltod_jobs::{CompileJob, OptimizeJob, Reply, Request, Unit};
use ltod_shared::Key;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    CompiledUnit, LinkExecutor, UnitCode, cache, child::Role, farm::FarmAccount, schedule::Demand,
};

pub enum Optimizing {
    Unit(Unit, Box<UnitCode>),
    Other(Reply),
}

impl LinkExecutor {
    /// The job holds one core until its last reply, however slowly the stream is read.
    pub fn optimize(
        &self,
        job: OptimizeJob,
        use_cache: bool,
    ) -> BoxStream<'static, Result<Optimizing>> {
        self.0.optimizer_warmed.call_once(|| ());
        let (sender, mut replies) = mpsc::unbounded_channel();
        let link = self.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let job = link.run_optimizer(job, use_cache, &sender);
            let last = link.0.watchdog.guard(job).await;
            sender.send(last.map(Optimizing::Other)).ok();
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
        use_cache: bool,
        streamed: &mpsc::UnboundedSender<Result<Optimizing>>,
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

        let (identity, options) = (
            self.0.shared.spawner.toolchain.identity,
            job.options.clone(),
        );
        worker.send(&Request::Optimize(job)).await?;
        loop {
            let unit = match worker.receive().await? {
                Reply::Unit(unit) => unit,
                last if last.ends_job() => return Ok(last),
                other => {
                    streamed.send(Ok(Optimizing::Other(other))).ok();
                    continue;
                }
            };
            let shortcut = cache::shortcut_key(identity, &options, unit.stage, unit.ir_hash)?;
            let shortcut = use_cache.then_some(shortcut);
            let recognized = self.recognize(shortcut).await?;
            worker.send(&recognized.is_none()).await?;
            let code = match recognized {
                Some(compiled) => UnitCode::Recognized(compiled),
                None => match worker.receive().await? {
                    Reply::Bitcode(bitcode) => {
                        let (options, stage) = (options.clone(), unit.stage);
                        let job = CompileJob {
                            options,
                            stage,
                            bitcode,
                        };
                        UnitCode::Written { job, shortcut }
                    }
                    failure => return Ok(failure),
                },
            };
            streamed.send(Ok(Optimizing::Unit(unit, code.into()))).ok();
        }
    }

    async fn recognize(&self, shortcut: Option<Key>) -> Result<Option<CompiledUnit>> {
        let Some(shortcut) = shortcut else {
            return Ok(None);
        };
        let (lease, started) = (self.0.lease.clone(), Instant::now());
        let record = spawn_blocking(move || cache::fetch_by_shortcut(&lease, &shortcut)).await??;
        Ok(record.map(|record| CompiledUnit::cached(record, started)))
    }
}
