//! Seeing a batch through: attempts, retries, and leaving a broken farm alone for a while.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use bazel_remote_apis::build::bazel::remote::execution::v2::DirectoryNode;
use futures::future::join_all;
use ltod_exec::FarmJob;
use ltod_jobs::Reply;
use ltod_shared::retry::{self, Breaker};
use tokio::time;

use crate::{
    Options,
    action::{REPLIES_FILE, Template, sound_replies},
    batch::Batch,
    compiler::Compiler,
    connection::Connection,
    modules::Modules,
};

const UPLOAD_TIMEOUT: Duration = Duration::from_mins(15);

pub(crate) struct Dispatcher {
    connection: Connection,
    compiler: Compiler,
    modules: Modules,
    template: Template,
    timeout: Duration,
    retries: u32,
    /// Opens once every attempt at one action has failed.
    breaker: Breaker,
}

impl Dispatcher {
    pub fn new(connection: Connection, compiler: Compiler, options: &Options) -> Self {
        Self {
            template: Template::new(&compiler.command, options),
            connection,
            compiler,
            modules: Modules::default(),
            timeout: options.remote_timeout.into(),
            retries: options.remote_retries,
            breaker: Breaker::after(1),
        }
    }

    pub async fn run(self: Arc<Self>, mut batch: Batch) {
        let unwanted = join_all(batch.waiters.iter_mut().map(|waiter| waiter.closed()));
        let shards = tokio::select! {
            shards = self.compile(&batch.jobs) => shards,
            _ = unwanted => return,
        };
        for (waiter, shard) in batch.waiters.into_iter().zip(shards) {
            waiter.send(shard).ok();
        }
    }

    /// The replies to as many of the jobs, from the first on, as the farm can run.
    async fn compile(self: &Arc<Self>, jobs: &[FarmJob]) -> Vec<Reply> {
        for (attempt, pause) in
            (0..=self.retries).zip([Duration::ZERO].into_iter().chain(retry::pauses()))
        {
            time::sleep(pause).await;
            if self.breaker.is_open() {
                return Vec::new();
            }
            let started = Instant::now();
            let outcome = time::timeout(self.timeout, self.attempt(jobs)).await;
            match outcome.unwrap_or_else(|_| Err(anyhow!("no result within --remote-timeout"))) {
                Ok(shards) => {
                    self.breaker.succeeded();
                    let ms = started.elapsed().as_millis();
                    tracing::debug!(shards = shards.len(), ms, "the farm ran an action");
                    return shards;
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    tracing::warn!(attempt, error, "an action failed on the farm");
                }
            }
        }
        tracing::warn!("compiling without the farm for {}s", retry::REST.as_secs());
        self.breaker.failed();
        Vec::new()
    }

    async fn attempt(self: &Arc<Self>, jobs: &[FarmJob]) -> Result<Vec<Reply>> {
        let farm = &self.connection;
        let compiler = tokio::spawn(self.clone().provide_compiler()).await??;
        let modules = self.modules.provide(farm, jobs).await?;
        let folders = compiler.into_iter().chain([modules]).collect();
        let action = self.template.describe(jobs, folders)?;
        // These are nearly always new, so asking first would only add a round trip.
        farm.upload(action.blobs()).await?;

        let result = farm.execute(action.digest).await?;
        if is_the_farms_fault(result.exit_code) {
            bail!(farm.complaint(result).await);
        }
        let mut outputs = result.output_files.into_iter();
        let replies = outputs.find(|file| file.path == REPLIES_FILE);
        let replies = replies.and_then(|file| file.digest);
        let replies = replies.context("an action left no output")?;
        Ok(sound_replies(&farm.download(&replies).await?))
    }

    /// Outlives the attempt that needs it, or links shorter than the upload would never finish it.
    async fn provide_compiler(self: Arc<Self>) -> Result<Option<DirectoryNode>> {
        let providing = self.compiler.provide(&self.connection);
        time::timeout(UPLOAD_TIMEOUT, providing).await?
    }
}

/// Only a few endings can follow from the jobs, and one link's bad input must not rest the farm.
/// In any other the worker did not start, or the action was ended from outside.
fn is_the_farms_fault(exit_code: i32) -> bool {
    const BY_SIGNAL: i32 = 128;
    /// ILL, TRAP, ABRT, BUS, FPE and SEGV, by Linux's numbers.
    const CRASHES: [i32; 6] = [4, 5, 6, 7, 8, 11];
    !matches!(exit_code, 0 | 1) && !CRASHES.contains(&exit_code.saturating_sub(BY_SIGNAL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_killed_action_is_the_farms_fault_however_its_engine_says_so() {
        let (buildbarn, native_link, shell) = (-1, 9, 137);
        for code in [
            buildbarn,
            native_link,
            shell,
            15,
            143,
            126,
            127,
            ltod_exec::CANNOT_START.into(),
        ] {
            assert!(is_the_farms_fault(code), "{code}");
        }
        for code in [0, 1, 134, 139] {
            assert!(!is_the_farms_fault(code), "{code}");
        }
    }
}
