//! Gathering small shards, so that an action outweighs the farm's overhead.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ltod_exec::FarmJob;
use ltod_jobs::Reply;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// How long the first shard of a batch waits for company.
const LINGER: Duration = Duration::from_millis(50);

/// Jobs for one worker process, and who waits for each. Dropping a sender hands its job back.
#[derive(Default)]
pub(crate) struct Batch {
    pub jobs: Vec<FarmJob>,
    pub waiters: Vec<oneshot::Sender<Reply>>,
    cost: u64,
    timer: Option<tokio::task::AbortHandle>,
}

/// A process serves one link, and takes LLVM's options once.
type Group = (u64, Option<Vec<String>>);

pub(crate) struct Batcher {
    full_cost: u64,
    open: Mutex<HashMap<Group, Batch>>,
    launch: Box<dyn Fn(Batch) + Send + Sync>,
}

impl Batcher {
    pub fn new(full_cost: u64, launch: impl Fn(Batch) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            full_cost,
            open: Mutex::default(),
            launch: Box::new(launch),
        })
    }

    pub fn add(self: &Arc<Self>, link: u64, job: FarmJob) -> oneshot::Receiver<Reply> {
        let (waiter, reply) = oneshot::channel();
        let (group, cost) = ((link, job.request.llvm_args().map(<[_]>::to_vec)), job.cost);
        let mut open = self.open.lock();
        // A shard that fills a batch goes alone: it may be what the whole link waits for.
        let joined = (cost < self.full_cost).then(|| open.remove(&group));
        let mut batch = joined.flatten().unwrap_or_default();
        batch.jobs.push(job);
        batch.waiters.push(waiter);
        batch.cost += cost;

        if batch.cost >= self.full_cost {
            batch.timer.take().inspect(|timer| timer.abort());
            (self.launch)(batch);
        } else {
            let start_timer = || tokio::spawn(self.clone().linger(group.clone())).abort_handle();
            batch.timer.get_or_insert_with(start_timer);
            open.insert(group, batch);
        }
        reply
    }

    async fn linger(self: Arc<Self>, group: Group) {
        tokio::time::sleep(LINGER).await;
        let batch = self.open.lock().remove(&group);
        batch.into_iter().for_each(&self.launch);
    }
}

#[cfg(test)]
mod tests {
    use ltod_jobs::Request;
    use tokio::sync::mpsc;

    use super::*;

    /// Adds shards of `(link, cost)` to batches that are full at 100, and returns the batches.
    async fn batches(shards: &[(u64, u64)]) -> Vec<Vec<u64>> {
        let (sender, mut launched) = mpsc::unbounded_channel();
        let batcher = Batcher::new(100, move |batch| {
            let costs = batch.jobs.iter().map(|job| job.cost);
            sender.send(costs.collect()).unwrap();
        });
        for &(link, cost) in shards {
            let job = FarmJob {
                request: Request::Summarize(String::new()),
                folder: "modules".into(),
                cost,
            };
            drop(batcher.add(link, job));
        }
        drop(batcher);
        let mut batches = Vec::new();
        while launched.recv_many(&mut batches, 10).await > 0 {}
        batches.sort();
        batches
    }

    #[tokio::test]
    async fn small_shards_share_an_action_and_large_ones_go_alone() {
        let shards = [(1, 60), (1, 200), (1, 50), (1, 10), (1, 20)];
        let expected = [vec![10, 20], vec![60, 50], vec![200]];
        assert_eq!(batches(&shards).await, expected);
    }

    #[tokio::test]
    async fn links_never_share_an_action() {
        let shards = [(1, 10), (2, 20), (1, 30)];
        assert_eq!(batches(&shards).await, [vec![10, 30], vec![20]]);
    }
}
