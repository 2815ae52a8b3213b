//! Follows a plan, wave by wave. A shard whose key hits costs no process.

use std::{cmp::Reverse, time::Instant};

use anyhow::{Result, bail};
use futures::{StreamExt, stream::FuturesUnordered};
use ltod_jobs::{Code, CompileJob, Stage, SymbolKind, frame};
use ltod_plan::{Linking, Module, Plan, Settings, Shard, fingerprint};
use ltod_shared::{Digest, Key};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use tokio::task::block_in_place;

use super::{
    Generated, Lto,
    provenance::{Makeup, Origin, Provenance},
    shard_job::{self, Finished, ShardJob},
    summaries::Summarized,
};
use crate::workspace::Workspace;

pub const FITS_ONE_SHARD: &str = "the program fits in one shard";

/// Why the modules must be merged.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unplanned(pub String);

/// So the modules are merged too, which is quicker and gives better code.
#[derive(Debug, thiserror::Error)]
#[error("{FITS_ONE_SHARD}")]
pub struct FitsOneShard(pub Provenance);

pub struct Source<'a> {
    pub name: &'a str,
    pub summary: &'a Summarized,
    pub linking: Linking<'a>,
}

pub struct Cut<'a> {
    pub lto: &'a Lto<'a>,
    pub sources: Vec<Source<'a>>,
    pub settings: Settings,
    pub origin: &'a Origin<'a>,
}

enum Found {
    Finished(Finished),
    /// With the shortcut that is to lead to it next time.
    ShardJob(ShardJob, Option<Key>),
}

/// Its position in its wave, and its shortcut.
type Waiting = (usize, ShardJob, Option<Key>);

/// That one should have the worker that summarized an edited module, and still has it loaded.
fn costliest_to_compile(shards: &[Waiting], workspace: &Workspace) -> Result<Option<usize>> {
    let mut by_cost = Vec::from_iter(0..shards.len());
    by_cost.sort_by_key(|at| Reverse(shards[*at].1.cost));
    for at in by_cost {
        if shards[at].1.must_compile(workspace)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

impl Cut<'_> {
    pub async fn compile(&self, generated: &mut Generated) -> Result<()> {
        let mut started = Instant::now();
        let modules = self.sources.iter().map(|source| Module {
            file: source.summary.module.to_string(),
            slim_file: source.summary.slim.map(|slim| slim.to_string()),
            summary: &source.summary.summary,
            linking: source.linking,
        });
        let modules: Vec<_> = modules.collect();
        let plan = block_in_place(|| Plan::new(&modules, self.settings));
        let mut plan = plan
            .map_err(|it| Unplanned(format!("{} {}", self.sources[it.module].name, it.reason)))?;
        if self.settings.stage == Stage::Head && plan.instructions() <= self.settings.size.into() {
            bail!(FitsOneShard(self.provenance(&plan)?));
        }
        self.lto.workspace.executor.warm_emitter();

        let mut wave = block_in_place(|| plan.first_wave());
        for stage in 1.. {
            let found = wave.into_par_iter().map(|shard| self.find(shard, stage));
            let found = block_in_place(|| found.collect::<Result<Vec<_>>>())?;
            generated.time("plan", started);
            started = Instant::now();
            let finished = self.finish(found, generated.runs.len()).await?;
            generated.time("compile", started);

            started = Instant::now();
            let objects = finished.iter().flat_map(|shard| &shard.object);
            let symbols = objects.flat_map(|object| &object.stored.symbols);
            let undefined = symbols.filter(|symbol| symbol.kind == SymbolKind::Undefined);
            wave = block_in_place(|| plan.next_wave(undefined.map(|it| it.name.as_str())));
            for shard in finished {
                generated.written += u32::from(shard.run.compiled);
                generated.push(shard);
            }
            if wave.is_empty() {
                break;
            }
        }
        self.name_settings(generated);
        generated.time("plan", started);

        let started = Instant::now();
        generated.provenance = self.provenance(&plan)?;
        generated.time("record", started);
        Ok(())
    }

    fn provenance(&self, plan: &Plan) -> Result<Provenance> {
        let modules: Vec<_> = self.sources.iter().map(|source| source.summary).collect();
        block_in_place(|| Provenance::of(plan, &modules, self.origin, self.lto.workspace))
    }

    /// A recipe names its modules by digest. Where none of them has changed, it leads straight to
    /// the finished object.
    fn find(&self, shard: Shard, stage: u32) -> Result<Found> {
        let Lto {
            options, workspace, ..
        } = self.lto;
        let name = shard.recipe.contents.name.clone();
        let sources = || {
            shard
                .modules
                .iter()
                .map(|at| self.sources[*at as usize].summary)
        };
        let how = (&options.code, self.settings.stage, options.real_lines);
        let recipe = Digest::of(&frame::encode(&(how, &shard.recipe))?);
        let shortcut = (options.cacheable()).then(|| workspace.key("shortcut", &recipe).finish());
        let known = shortcut.map(|key| shard_job::follow_shortcut(workspace, &key, &name));
        if let Some(mut finished) = known.transpose()?.flatten() {
            let modules = sources().map(|source| (&source.summary, None));
            finished
                .run
                .describe(Makeup::planned(&shard.members, &shard.recipe, modules));
            return Ok(Found::Finished(finished));
        }

        let modules = sources().map(|source| Ok((&source.summary, source.details(workspace)?)));
        let modules = modules.collect::<Result<Vec<_>>>()?;
        let detailed = modules
            .iter()
            .map(|(summary, details)| (*summary, Some(*details)));
        let makeup = Makeup::planned(&shard.members, &shard.recipe, detailed);
        let (mut hash, positions) = fingerprint(&shard.recipe, &modules);
        if options.real_lines {
            hash = Digest::of(&frame::encode(&(hash, &positions))?).0;
        }
        let positions = (!options.real_lines).then_some(positions);
        let substitutions = positions.clone().unwrap_or_default().into();
        let job = CompileJob {
            options: options.code.clone(),
            stage: self.settings.stage,
            code: Code::Shard {
                recipe: shard.recipe.into(),
                positions,
            },
        };
        let key = shortcut.map(|_| shard_job::key(workspace, &job, hash));
        let job = ShardJob {
            name,
            key: key.transpose()?,
            job,
            substitutions,
            cost: shard.cost,
            stage,
            makeup,
        };
        Ok(Found::ShardJob(job, shortcut))
    }

    /// In the order given.
    async fn finish(&self, found: Vec<Found>, earlier: usize) -> Result<Vec<Finished>> {
        let (workspace, total) = (self.lto.workspace, found.len());
        let (mut finished, mut shards) = (Vec::new(), Vec::new());
        for (position, found) in found.into_iter().enumerate() {
            match found {
                Found::Finished(shard) => finished.push((position, shard)),
                Found::ShardJob(shard, shortcut) => shards.push((position, shard, shortcut)),
            }
        }
        // The first to ask for a core gets it, whatever comes after.
        shards.sort_by_key(|(_, shard, _)| Reverse(crate::jobs::length_class(shard.cost)));
        let lead = block_in_place(|| costliest_to_compile(&shards, workspace))?;
        let lead = lead.map(|at| {
            shards[..=at].rotate_right(1);
            shards[0].0
        });
        let finish = |(position, shard, shortcut): Waiting| async move {
            let shard = shard.finish(workspace, lead == Some(position)).await?;
            if let Some(shortcut) = shortcut {
                block_in_place(|| shard_job::remember_shortcut(workspace, &shortcut, &shard))?;
            }
            anyhow::Ok((position, shard))
        };
        let mut running: FuturesUnordered<_> = shards.into_iter().map(finish).collect();
        while let Some(shard) = running.next().await {
            finished.push(shard?);
            (self.lto).progress("compile", earlier + finished.len(), earlier + total);
        }
        finished.sort_by_key(|(position, _)| *position);
        Ok(finished.into_iter().map(|(_, shard)| shard).collect())
    }

    /// A shard knows each distinct set of module flags by its number, and not by a file that has it.
    fn name_settings(&self, generated: &mut Generated) {
        for said in &mut generated.diagnostics {
            let mut seen = FxHashSet::default();
            let firsts =
                (self.sources.iter()).filter(|it| seen.insert(&it.summary.summary.settings));
            for (index, source) in firsts.enumerate() {
                said.message = (said.message).replace(&format!("<ltod:m{index}>"), source.name);
            }
        }
    }
}
