//! From resolved bitcode to native objects: one optimizer, whose units compile as they arrive.

mod generated;
mod timing;
mod unit;
mod verify;

use std::{pin::pin, time::Instant};

use anyhow::{Result, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use ltod_exec::{Optimizing, UnitCode};
use ltod_jobs::{ModuleInput, OptimizeJob, Reply};
use ltod_proto::Progress;
use ltod_shared::Digest;
use rustc_hash::FxHashSet;
use tokio::task::block_in_place;

pub use generated::{Generated, GeneratedObject};

use self::unit::Finished;
use crate::{
    Client, error::failed, options::LtoOptions, read::Inputs, resolve::Module,
    timeline::milliseconds, workspace::Workspace,
};

pub struct Lto<'a> {
    options: &'a LtoOptions,
    workspace: &'a Workspace,
    client: &'a dyn Client,
}

impl<'a> Lto<'a> {
    pub fn new(options: &'a LtoOptions, workspace: &'a Workspace, client: &'a dyn Client) -> Self {
        Self {
            options,
            workspace,
            client,
        }
    }

    /// Bets that the modules are sound, and verifies new ones on the side. If one is not, the
    /// optimizer starts over with LLVM's own checks, which repair it or say what is wrong.
    pub async fn run(&self, inputs: &Inputs, modules: &[Module]) -> Result<Generated> {
        self.progress("optimize", 0, 0);
        let digests = modules
            .iter()
            .map(|module| inputs.objects[module.object].digest);
        let pending = match self.options.skip_verification {
            true => None,
            false => verify::pending(self.workspace, digests)?,
        };
        let new = pending.iter().flatten().collect();
        let job = block_in_place(|| self.job(inputs, modules, &new))?;
        if let Some(pending) = pending {
            let mut trusting = pin!(self.generate(OptimizeJob {
                inputs_verified: true,
                ..job.clone()
            }));
            let mut verifying = pin!(verify::all_clean(self.workspace, pending));
            tokio::select! {
                biased;
                result = &mut trusting => if verifying.await? { return result },
                clean = &mut verifying => if clean? { return trusting.await },
            }
        }
        self.generate(job).await
    }

    fn job(
        &self,
        inputs: &Inputs,
        modules: &[Module],
        new: &FxHashSet<&Digest>,
    ) -> Result<OptimizeJob> {
        let modules = modules.iter().map(|module| {
            let object = &inputs.objects[module.object];
            Ok(ModuleInput {
                path: self.workspace.stage(&object.digest)?,
                name: object.name.clone(),
                resolutions: module.resolutions.clone(),
                is_new: new.contains(&object.digest),
            })
        });
        Ok(OptimizeJob {
            modules: modules.collect::<Result<_>>()?,
            options: self.options.code.clone(),
            sharding: self.options.sharding,
            inputs_verified: self.options.skip_verification,
            real_lines: self.options.real_lines,
            codegen_only: self.options.codegen_only,
            save_temps: self.options.save_temps,
        })
    }

    async fn generate(&self, job: OptimizeJob) -> Result<Generated> {
        let executor = &self.workspace.executor;
        let mut replies = executor.optimize(job, self.options.cacheable());
        let started = Instant::now();
        let mut generated = Generated::default();
        let mut compiling = FuturesUnordered::new();
        let mut finished = Vec::new();
        let mut optimized_at = None;
        while optimized_at.is_none() || !compiling.is_empty() {
            tokio::select! {
                reply = replies.next(), if optimized_at.is_none() => match reply.transpose()? {
                    Some(Optimizing::Unit(unit, code)) => {
                        generated.written += u32::from(matches!(*code, UnitCode::Written { .. }));
                        compiling.push(unit::finish(unit, *code, self.workspace));
                    }
                    Some(Optimizing::Other(reply)) => {
                        optimized_at = reply.ends_job().then(Instant::now);
                        block_in_place(|| self.accept(reply, &mut generated))?;
                    }
                    None => bail!("the optimizer ended without a result"),
                },
                Some(unit) = compiling.next() => {
                    finished.push(unit?);
                    self.progress("compile", finished.len(), finished.len() + compiling.len());
                }
            }
        }
        // Shards compile while others are still being cut. Only the wait after that is theirs.
        let optimized_at = optimized_at.unwrap_or(started);
        generated.optimizing = optimized_at - started;
        let waited = milliseconds(optimized_at.elapsed());
        generated.phases_ms.push(("compile".to_owned(), waited));
        finished.sort_by_key(|unit| unit.position);
        finished
            .into_iter()
            .for_each(|unit| append(&mut generated, unit));
        Ok(generated)
    }

    fn accept(&self, reply: Reply, generated: &mut Generated) -> Result<()> {
        match reply {
            Reply::Object(object) => {
                generated.written += 1;
                generated.compiled += 1;
                generated.objects.push(GeneratedObject {
                    name: format!("merged-{}", generated.objects.len()),
                    stored: unit::store(&object, self.workspace)?,
                });
            }
            Reply::Temporary { suffix, contents } => {
                generated
                    .temporaries
                    .push(self.workspace.temporary(&suffix, contents)?);
            }
            Reply::Optimized(optimized) => {
                generated.diagnostics = optimized.diagnostics;
                generated.remarks = optimized.remarks;
                generated.printed.push(optimized.printed);
                generated.phases_ms = optimized.phases_ms;
            }
            Reply::Failed(message) => return Err(failed(message)),
            _ => bail!("the optimizer answered with another job's reply"),
        }
        Ok(())
    }

    fn progress(&self, phase: &str, done: usize, total: usize) {
        self.client.progress(Progress {
            phase: phase.to_owned(),
            done: done as u32,
            total: total as u32,
        });
    }
}

fn append(generated: &mut Generated, unit: Finished) {
    generated.objects.extend(unit.object);
    generated.compiled += u32::from(!unit.run.cached);
    generated.compiled_remotely += u32::from(unit.run.remote);
    generated.runs.push(unit.run);
    generated.diagnostics.extend(unit.diagnostics);
    generated.remarks += &unit.remarks;
    generated.printed.push(unit.printed);
}
