//! Each module's summary, made once for each digest.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use ltod_jobs::{Details, Reply, Request, Summary, frame};
use ltod_proto::{Job, JobTime, Mode, file};
use ltod_shared::{Digest, Key, wire};
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tokio::task::{JoinSet, block_in_place, spawn_blocking};

use super::shard_job::Rejected;
use crate::{BlobLost, timeline::milliseconds, workspace::Workspace};

/// Summarizing this much bitcode takes about as long as compiling one instruction.
const BYTES_PER_INSTRUCTION: u64 = 1000;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Parts {
    summary: Digest,
    details: Digest,
    slim: Option<Digest>,
}

pub struct Summarized {
    pub module: Digest,
    pub slim: Option<Digest>,
    pub summary: Summary,
    /// Only a shard that an edit may have changed needs these.
    details: (Digest, OnceLock<Details>, Mutex<()>),
}

impl Summarized {
    pub fn marks(&self, workspace: &Workspace) -> Result<Vec<u32>> {
        let key = workspace
            .key("marks", &self.details.0)
            .field(self.module.0)
            .finish();
        if let Some(known) = workspace.local.recall(&key)? {
            return Ok(known);
        }
        let marks = ltod_plan::marks(&self.summary, self.details(workspace)?);
        workspace.local.remember(&key, &marks)?;
        Ok(marks)
    }

    pub fn details(&self, workspace: &Workspace) -> Result<&Details> {
        let (digest, loaded, loading) = &self.details;
        let _alone = loading.lock();
        if let Some(details) = loaded.get() {
            return Ok(details);
        }
        let details = frame::decode(&workspace.read(digest)?).ok();
        let details = details.filter(|it: &Details| it.is_consistent_with(&self.summary));
        let details = details.ok_or_else(|| disown(workspace, &self.module))?;
        Ok(loaded.get_or_init(|| details))
    }
}

/// If LLVM cannot read a module, the error is [`Rejected`].
pub async fn load(workspace: &Workspace, modules: &[Digest]) -> Result<Vec<Summarized>> {
    let read = |module: &Digest, parts: Parts| {
        let summary = frame::decode(&workspace.read(&parts.summary)?).ok();
        Ok(Summarized {
            module: *module,
            slim: parts.slim,
            summary: summary
                .filter(Summary::is_consistent)
                .ok_or_else(|| disown(workspace, module))?,
            details: (parts.details, OnceLock::new(), Mutex::new(())),
        })
    };
    // The new ones first, so that they are made while the others are read.
    let recalled = || modules.par_iter().map(|it| recall(workspace, it)).collect();
    let recalled: Vec<_> = block_in_place::<_, Result<_>>(recalled)?;
    let mut making = JoinSet::new();
    for (index, module) in modules
        .iter()
        .enumerate()
        .filter(|it| recalled[it.0].is_none())
    {
        let made = make(workspace.clone(), *module);
        making.spawn(async move { anyhow::Ok((index, made.await?)) });
    }
    let known = modules.par_iter().zip(recalled);
    let known = known.map(|(module, parts)| parts.map(|it| read(module, it)).transpose());
    let mut all: Vec<_> = block_in_place(|| known.collect::<Result<_>>())?;
    while let Some(made) = making.join_next().await {
        let (index, parts) = made??;
        all[index] = Some(block_in_place(|| read(&modules[index], parts))?);
    }
    Ok(all.into_iter().flatten().collect())
}

fn key(workspace: &Workspace, module: &Digest) -> Key {
    let worker = workspace.executor.identity().worker;
    let key = Key::builder("summary").field(worker.0.0);
    key.field(module.0).finish()
}

/// After a faulty worker's nonsense. The link starts again, and has the summary made anew.
fn disown(workspace: &Workspace, module: &Digest) -> anyhow::Error {
    tracing::warn!(%module, "dropping a summary that makes no sense");
    match workspace.local.remember(&key(workspace, module), &()) {
        Ok(()) => BlobLost(*module).into(),
        Err(error) => error.into(),
    }
}

/// Misses if any part has been evicted.
fn recall(workspace: &Workspace, module: &Digest) -> Result<Option<Parts>> {
    let Some(parts) = workspace.local.recall::<Parts>(&key(workspace, module))? else {
        return Ok(None);
    };
    for part in [parts.summary, parts.details].iter().chain(&parts.slim) {
        if !workspace.local.contains(part)? {
            return Ok(None);
        }
    }
    Ok(Some(parts))
}

async fn make(workspace: Workspace, module: Digest) -> Result<Parts> {
    let key = key(&workspace, &module);
    let turn = workspace.executor.take_turn(key).await;
    if let Some(parts) = block_in_place(|| recall(&workspace, &module))? {
        return Ok(parts);
    }
    block_in_place(|| workspace.stage_module(&module))?;
    let size = workspace.lease.local_size(&module)?.unwrap_or(0);
    let request = Request::Summarize(module.to_string());
    let cost = size / BYTES_PER_INSTRUCTION + 1;
    let done = workspace.spread(&request, cost, Some(&turn)).await?;
    let (summary, details, slim) = match done.reply {
        Reply::Summarized {
            summary,
            details,
            slim,
        } => (summary, details, slim),
        Reply::Failed(why) => bail!(Rejected(why)),
        _ => bail!("a worker answered a request for a summary with something else"),
    };
    let ms = milliseconds(done.took);
    workspace.jobs.lock().push(JobTime { stage: 0, ms });
    let store = move || {
        let put = |contents: &[u8]| workspace.local.put(contents);
        let parts = Parts {
            summary: put(&summary)?,
            details: put(&details)?,
            slim: slim.as_deref().map(put).transpose()?,
        };
        workspace.local.remember(&key, &parts)?;
        Ok(parts)
    };
    spawn_blocking(store).await.context("storing a summary")?
}

/// Summarizes a job's modules while the others are still being uploaded, until it is dropped.
pub struct Anticipation {
    workspace: Workspace,
    /// An archive's members may never be loaded.
    objects: FxHashSet<Digest>,
    tasks: Mutex<JoinSet<()>>,
}

impl Anticipation {
    pub fn new(job: &Job, workspace: &Workspace) -> Self {
        let is_planned = job.tuning.unwrap_or_default().mode() == Mode::Sharded;
        let files = job.inputs.iter().filter(|_| is_planned);
        let objects = files.filter_map(|input| match input.file.as_ref()?.contents.as_ref()? {
            file::Contents::Blob(blob) => wire::digest_of(blob).ok(),
            file::Contents::Archive(_) => None,
        });
        Self {
            workspace: workspace.clone(),
            objects: objects.collect(),
            tasks: Mutex::default(),
        }
    }

    /// Whatever goes wrong here goes wrong again in the link, which has someone to tell.
    pub fn bitcode_arrived(&self, blob: &Digest) {
        if self.objects.contains(blob) {
            let made = make(self.workspace.clone(), *blob);
            self.tasks.lock().spawn(async { _ = made.await });
        }
    }
}
