//! What each kind of job asks of the executor.

use std::fs;

use anyhow::Result;
use futures::stream::BoxStream;
use ltod_exec::{Demand, Done, Rank, Turn};
use ltod_jobs::{MODULE_FOLDER, OptimizeJob, Reply, Request};

use crate::workspace::Workspace;

/// Roughly how much larger bitcode is once loaded.
const LOADED_GROWTH: u64 = 20;
/// Roughly what an instruction takes while code is generated for it.
const INSTRUCTION_MEMORY: u64 = 4096;

/// Only a long shard goes ahead of its turn: neighbours take from the same modules, which a worker
/// then still has loaded.
pub fn length_class(cost: u64) -> u64 {
    const LONG: u64 = 8000;
    cost / LONG
}

impl Workspace {
    pub(crate) async fn inspect(&self, request: Request) -> Result<Reply> {
        let rank = match request {
            Request::Verify(_) => Rank::Check,
            _ => Rank::Serial,
        };
        self.executor.inspect(request, Demand::new(rank, 0)).await
    }

    pub(crate) fn optimize(&self, job: OptimizeJob) -> BoxStream<'static, Result<Reply>> {
        let size: u64 = job
            .modules
            .iter()
            .map(|module| self.size_of(&module.path))
            .sum();
        self.executor.warm_emitter();
        self.executor.stream(
            Request::Optimize(job),
            Demand::new(Rank::Serial, size * LOADED_GROWTH),
        )
    }

    /// A summary or a shard, here or on a farm. `cost` is in IR instructions.
    pub(crate) async fn spread(
        &self,
        request: &Request,
        cost: u64,
        turn: Option<&Turn>,
    ) -> Result<Done> {
        // A worker needs only one of a job's modules at a time.
        let sizes = request
            .modules()
            .into_iter()
            .map(|file| self.size_of(format!("{MODULE_FOLDER}/{file}")));
        let memory = sizes.max().unwrap_or(0) * LOADED_GROWTH + cost * INSTRUCTION_MEMORY;
        let (order, deed) = match request {
            Request::Summarize(_) => (cost, "summarized a module"),
            _ => (length_class(cost), "compiled a shard"),
        };
        let demand = Demand::new(Rank::Parallel { cost: order }, memory);
        let done = self.executor.run(request, cost, demand, turn).await?;
        tracing::debug!(
            cost,
            ms = done.took.as_millis(),
            remote = done.remote,
            "{deed}"
        );
        Ok(done)
    }

    fn size_of(&self, file: impl AsRef<std::path::Path>) -> u64 {
        fs::metadata(self.lease.scratch().join(file)).map_or(0, |about| about.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_shards_leave_their_link_order() {
        assert_eq!(length_class(1), length_class(7999));
        assert!(length_class(7999) < length_class(8000));
    }
}
