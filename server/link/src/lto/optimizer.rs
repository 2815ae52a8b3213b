//! LLVM's own LTO: all of it in `exact` mode, the whole-program passes in `merged` mode, and
//! ThinLTO's importing in any.

use std::{pin::pin, time::Instant};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use ltod_jobs::{
    Code, CompileJob, MergedModule, ModuleInput, OptimizeJob, Optimized, Reply, ThinShard,
};
use ltod_plan::{Linking, Settings};
use rustc_hash::FxHashMap;
use tokio::task::block_in_place;

use super::{
    Generated, GeneratedObject, Lto, Mode,
    provenance::Makeup,
    shard_job::{self, ShardJob},
    summaries, verify,
    waves::{Cut, Source},
};
use crate::{error::failed, resolve::Module};

impl Lto<'_> {
    /// Bets that the modules are sound, and verifies new ones on the side. If one is not, the
    /// optimizer starts over with LLVM's own checks, which repair it or say what is wrong.
    pub(super) async fn optimize(&self, modules: &[Module]) -> Result<Generated> {
        let digests = modules.iter().map(|module| self.object(module).digest);
        let pending = match self.options.skip_verification {
            true => None,
            false => verify::pending(self.workspace, digests)?,
        };
        let job = block_in_place(|| self.job(modules))?;
        if let Some(pending) = pending {
            let trusting = OptimizeJob {
                inputs_verified: true,
                ..job.clone()
            };
            let mut trusting = pin!(self.follow(trusting, modules));
            let mut verifying = pin!(verify::all_clean(self.workspace, pending));
            tokio::select! {
                biased;
                result = &mut trusting => if verifying.await? { return result },
                clean = &mut verifying => if clean? { return trusting.await },
            }
        }
        self.follow(job, modules).await
    }

    fn job(&self, modules: &[Module]) -> Result<OptimizeJob> {
        let modules = modules.iter().map(|module| {
            let object = self.object(module);
            Ok(ModuleInput {
                path: self.workspace.stage(&object.digest)?,
                name: object.name.clone(),
                resolutions: module.resolutions.clone(),
            })
        });
        Ok(OptimizeJob {
            modules: modules.collect::<Result<_>>()?,
            options: self.options.code.clone(),
            hand_back_above: self.options.sharding.map(|settings| settings.size),
            for_apple_linker: self.options.for_apple_linker && self.options.sharding.is_some(),
            inputs_verified: self.options.skip_verification,
            real_lines: self.options.real_lines,
            codegen_only: self.options.codegen_only,
            save_temps: self.options.save_temps,
        })
    }

    /// ThinLTO units compile as they arrive.
    async fn follow(&self, job: OptimizeJob, modules: &[Module]) -> Result<Generated> {
        let mut replies = self.workspace.optimize(job);
        let started = Instant::now();
        let mut generated = Generated::default();
        let (mut compiling, mut finished) = (FuturesUnordered::new(), Vec::new());
        let (mut merged, mut optimized_at) = (None, None);
        while optimized_at.is_none() || !compiling.is_empty() {
            tokio::select! {
                reply = replies.next(), if optimized_at.is_none() => match reply.transpose()? {
                    Some(Reply::Thin(thin)) => {
                        let (task, shard) = (thin.task, block_in_place(|| self.thin_shard(thin, modules))?);
                        compiling.push(async move { (task, shard.finish(self.workspace, false).await) });
                    }
                    Some(Reply::Merged(module)) => merged = Some(module),
                    Some(reply) => {
                        optimized_at = reply.ends_job().then(Instant::now);
                        block_in_place(|| self.accept(reply, &mut generated))?;
                    }
                    None => bail!("the optimizer ended without a result"),
                },
                Some((task, shard)) = compiling.next() => {
                    finished.push((task, shard?));
                    self.progress("compile", finished.len(), finished.len() + compiling.len());
                }
            }
        }
        // Only the wait after the optimizer is the shards' own.
        let optimized_at = optimized_at.unwrap_or(started);
        generated.optimizing = optimized_at - started;
        generated.time("compile", optimized_at);
        if let Some(module) = merged {
            self.cut_merged(module, modules, &mut generated).await?;
        }
        finished.sort_by_key(|(task, _)| *task);
        generated.written += finished.len() as u32;
        finished.into_iter().for_each(|(_, it)| generated.push(it));
        Ok(generated)
    }

    /// Its bitcode waits in the store.
    fn thin_shard(&self, thin: ThinShard, modules: &[Module]) -> Result<ShardJob> {
        let digest = self.workspace.local.put(&thin.bitcode)?;
        let job = CompileJob {
            options: self.options.code.clone(),
            stage: thin.stage,
            code: Code::Module(digest.to_string()),
        };
        let object = modules[thin.module as usize].object;
        Ok(ShardJob {
            name: format!("thin-{}", thin.task),
            key: (self.options.cacheable())
                .then(|| shard_job::key(self.workspace, &job, digest.0))
                .transpose()?,
            job,
            substitutions: thin.positions.into(),
            cost: thin.cost,
            stage: 1,
            makeup: Makeup::Thin(object),
        })
    }

    /// The optimized program is summarized and planned like any module.
    async fn cut_merged(
        &self,
        merged: MergedModule,
        modules: &[Module],
        generated: &mut Generated,
    ) -> Result<()> {
        let started = Instant::now();
        let MergedModule {
            stage,
            source_names,
            origins,
            bitcode,
        } = merged;
        let digest = block_in_place(|| self.workspace.local.put(&bitcode))?;
        drop(bitcode);
        let summary = summaries::load(self.workspace, &[digest]).await?;
        generated.time("split", started);

        let origins: FxHashMap<_, _> = (origins.iter())
            .map(|(name, module)| (&name[..], *module as usize))
            .collect();
        let sources = origins.iter().map(|(name, at)| (*name, &source_names[*at]));
        let sources = sources.collect();
        let settings = self.options.sharding.context("nothing was to be cut")?;
        let cut = Cut {
            lto: self,
            sources: vec![Source {
                name: "the merged module",
                summary: &summary[0],
                linking: Linking::Merged(&sources),
            }],
            settings: Settings { stage, ..settings },
            origin: &|name, _| Some(modules[*origins.get(name)?].object),
        };
        generated.mode = Some(Mode::Merged);
        cut.compile(generated).await
    }

    fn accept(&self, reply: Reply, generated: &mut Generated) -> Result<()> {
        match reply {
            Reply::Object(object) => {
                generated.written += 1;
                generated.has_monolith = true;
                let name = format!("merged-{}", generated.objects.len());
                (generated.objects).push(GeneratedObject::new(name, &object, self.workspace)?);
            }
            Reply::Temporary { suffix, contents } => {
                let temporary = self.workspace.temporary(&suffix, contents)?;
                generated.temporaries.push(temporary);
            }
            Reply::Optimized(Optimized {
                diagnostics,
                remarks,
                printed,
                phases_ms,
            }) => {
                (generated.diagnostics, generated.remarks) = (diagnostics, remarks);
                generated.printed.push(printed);
                generated.phases_ms = phases_ms;
            }
            Reply::Failed(message) => return Err(failed(message)),
            _ => bail!("the optimizer answered with another job's reply"),
        }
        Ok(())
    }
}
