//! Machines elsewhere that summarize modules and compile units, shared between links as the local cores are.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use ltod_jobs::{Reply, Request};

use crate::schedule::{Account, Core, Demand, Pool, Rank, Urgency};

#[async_trait]
pub trait Farm: Send + Sync {
    fn capacity(&self) -> Capacity;

    /// Gives what a local worker would, byte for byte, or `None` to leave the job to one. Only
    /// jobs of the same `link` may share a process.
    async fn run(&self, link: u64, job: FarmJob) -> Option<Reply>;
}

pub struct FarmJob {
    pub request: Request,
    /// Where its modules are.
    pub folder: PathBuf,
    pub cost: u64,
}

/// How much work to give a farm at once.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub batches: u64,
    /// The cost at which a batch is full.
    pub batch_cost: u64,
}

#[derive(Clone)]
pub(crate) struct SharedFarm {
    farm: Arc<dyn Farm>,
    /// Its "memory" is the room in the farm's batches.
    pool: Arc<Pool>,
    comes_first: bool,
}

/// One link's place in the queue for the farm.
pub(crate) struct FarmAccount {
    shared: SharedFarm,
    account: Account,
}

impl SharedFarm {
    pub fn new(farm: Arc<dyn Farm>, comes_first: bool) -> Self {
        let capacity = farm.capacity();
        let room = capacity.batches.saturating_mul(capacity.batch_cost);
        Self {
            farm,
            pool: Pool::new(usize::MAX, room),
            comes_first,
        }
    }

    pub fn join(&self, urgency: Urgency) -> FarmAccount {
        FarmAccount {
            shared: self.clone(),
            account: self.pool.join(urgency),
        }
    }
}

impl FarmAccount {
    /// Whether local cores compile only what the farm fails to.
    pub fn comes_first(&self) -> bool {
        self.shared.comes_first
    }

    pub async fn reserve(&self, cost: u64) -> Core {
        let demand = Demand {
            rank: Rank::Parallel { cost },
            memory: cost.min(self.shared.farm.capacity().batch_cost),
        };
        self.account.acquire(demand).await
    }

    pub async fn run(&self, job: FarmJob, _room: Core) -> Option<Reply> {
        self.shared.farm.run(self.account.number(), job).await
    }
}
