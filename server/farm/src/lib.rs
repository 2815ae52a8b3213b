//! Summarizes modules and compiles shards on a build farm, through the Remote Execution API (REAPI).
//!
//! Jobs gather into batches, and each batch is one action: the same `ltod worker` that compiles
//! locally, with its jobs and its replies in files. Whatever goes wrong, the jobs go back to the
//! executor, which runs them on its own cores.

mod action;
mod batch;
mod cache;
mod cas;
mod compiler;
mod connection;
mod dispatch;
mod execute;
mod modules;
mod options;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;
pub use cache::RemoteCache;
use ltod_exec::{Capacity, Farm, FarmJob};
use ltod_jobs::Reply;
use ltod_shared::Key;
pub use options::Options;

use crate::{batch::Batcher, compiler::Compiler, connection::Connection, dispatch::Dispatcher};

/// `None` unless the options name an executor. Nothing is sent until a shard needs compiling, so a
/// server starts while its farm is down. Must be called within a Tokio runtime.
pub fn from_options(
    options: &Options,
    worker_program: &Path,
    code_identity: Key,
    llvm_identity: Option<&str>,
) -> Result<Option<Arc<dyn Farm>>> {
    let Some(url) = &options.remote_executor else {
        return Ok(None);
    };
    let connection = Connection::new(url, options).context("--remote-executor")?;
    let compiler = Compiler::new(worker_program, code_identity, llvm_identity, options)?;
    let dispatcher = Arc::new(Dispatcher::new(connection, compiler, options));
    let capacity = Capacity {
        batches: options.remote_actions.get(),
        batch_cost: options.remote_batch_size.get(),
    };
    let batcher = Batcher::new(capacity.batch_cost, move |batch| {
        tokio::spawn(dispatcher.clone().run(batch));
    });
    Ok(Some(Arc::new(RemoteFarm { capacity, batcher })))
}

struct RemoteFarm {
    capacity: Capacity,
    batcher: Arc<Batcher>,
}

#[async_trait]
impl Farm for RemoteFarm {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    async fn run(&self, link: u64, job: FarmJob) -> Option<Reply> {
        self.batcher.add(link, job).await.ok()
    }
}
