//! Machines elsewhere that compile units.

use async_trait::async_trait;
use ltod_jobs::{CompileJob, Compiled};

#[async_trait]
pub trait Farm: Send + Sync {
    /// Waits until the farm can take another unit. `None` while it is known to be down.
    async fn reserve(&self) -> Option<Box<dyn FarmSlot>>;
}

/// Room for one unit.
#[async_trait]
pub trait FarmSlot: Send {
    /// Gives what a local worker would, byte for byte. After any error, a local worker does.
    async fn compile(
        self: Box<Self>,
        namespace: &str,
        job: &CompileJob,
        cost: u64,
    ) -> anyhow::Result<Compiled>;
}
