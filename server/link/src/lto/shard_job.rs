//! One shard's way to a finished object in the store: the cache, another link's work in flight, or
//! a worker; and then its real lines and paths.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use ltod_debuginfo::{restore, restore_text};
use ltod_jobs::{CompileJob, Compiled, DebugSubstitutions, Diagnostic, Reply, Request, frame};
use ltod_macho::Object;
use ltod_proto::JobTime;
use ltod_shared::{Digest, Key};
use serde::{Deserialize, Serialize};
use tokio::task::{block_in_place, spawn_blocking};

use super::{
    generated::{GeneratedObject, Run, StoredObject},
    provenance::Makeup,
};
use crate::{
    read::{Particulars, mach_o},
    timeline::milliseconds,
    workspace::Workspace,
};

/// LLVM refused a job, and said why.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Rejected(pub String);

pub struct ShardJob {
    pub name: String,
    /// Without one, it is neither looked up nor remembered.
    pub key: Option<Key>,
    pub job: CompileJob,
    pub substitutions: DebugSubstitutions,
    pub cost: u64,
    /// Its wave.
    pub stage: u32,
    pub makeup: Makeup,
}

pub struct Finished {
    /// `None` after an error.
    pub object: Option<GeneratedObject>,
    pub run: Run,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    pub printed: String,
}

#[derive(Serialize, Deserialize)]
struct Cached {
    object: Digest,
    /// Stored without its object.
    compiled: Compiled,
    work: Duration,
}

/// `code` is a hash that stands for the job's code.
pub fn key(workspace: &Workspace, job: &CompileJob, code: [u8; 32]) -> Result<Key> {
    key_for(workspace.executor.identity().worker, job, code)
}

fn key_for(worker: Key, job: &CompileJob, code: [u8; 32]) -> Result<Key> {
    // Listed in full, so that a new field cannot be left out of the key.
    let CompileJob {
        options,
        stage,
        code: _,
    } = job;
    let key = Key::builder("shard")
        .field(worker.0.0)
        .field(frame::encode(&(options, stage))?)
        .field(code);
    Ok(key.finish())
}

/// Counts as a use of the shard and of its object, which is not read.
fn recall_here(workspace: &Workspace, key: &Key) -> Result<Option<Cached>> {
    let cached = workspace.local.recall::<Cached>(key)?;
    Ok(cached.inspect(|cached| workspace.lease.touch(&cached.object)))
}

pub fn touch(workspace: &Workspace, key: &Key) -> Result<()> {
    recall_here(workspace, key).map(drop)
}

pub fn follow_shortcut(workspace: &Workspace, key: &Key, name: &str) -> Result<Option<Finished>> {
    if let Some((shard, stored)) = workspace.local.recall::<(Key, StoredObject)>(key)?
        && let Some(cached) = recall_here(workspace, &shard)?
        && workspace.try_stage(&stored.digest)?.is_some()
    {
        return Ok(Some(Finished::new(name, Some(shard), cached, Some(stored))));
    }
    Ok(None)
}

/// A message needs the shard's lines, which a shortcut passes by.
pub fn remember_shortcut(workspace: &Workspace, key: &Key, shard: &Finished) -> Result<()> {
    if let (Some(own), Some(object), []) = (shard.run.key, &shard.object, &shard.diagnostics[..]) {
        workspace.local.remember(key, &(own, &object.stored))?;
    }
    Ok(())
}

impl ShardJob {
    /// As far as this server knows.
    pub fn must_compile(&self, workspace: &Workspace) -> Result<bool> {
        let known = self.key.map(|key| recall_here(workspace, &key));
        Ok(known.transpose()?.flatten().is_none())
    }

    /// If LLVM refuses the shard, the error is [`Rejected`]. One that `leads` gives no other the
    /// chance to ask for a worker before it.
    pub async fn finish(self, workspace: &Workspace, leads: bool) -> Result<Finished> {
        let restorer = Arc::new(Restorer {
            workspace: workspace.clone(),
            substitutions: self.substitutions,
        });
        let (mut turn, mut known) = (None, None);
        if let Some(key) = self.key {
            turn = Some(workspace.executor.take_turn(key).await);
            let restorer = restorer.clone();
            known = on_disk(leads, move || restorer.look_up(&key)).await?;
        }
        let mut finished = match known {
            Some((cached, stored)) => Finished::new(&self.name, self.key, cached, Some(stored)),
            None => {
                let request = Request::Compile(self.job);
                let files = request.modules().into_iter().map(str::parse);
                let (files, stager) = (files.collect::<Result<Vec<_>, _>>()?, workspace.clone());
                let stage = move || files.iter().try_for_each(|it| stager.stage_module(it));
                on_disk(leads, stage).await?;
                let done = workspace.spread(&request, self.cost, turn.as_ref()).await?;
                let compiled = match done.reply {
                    Reply::Compiled(compiled) => compiled,
                    Reply::Failed(why) => bail!(Rejected(restorer.text(&why))),
                    _ => bail!("a worker answered a shard with something else"),
                };
                let (stage, ms) = (self.stage, milliseconds(done.took));
                workspace.jobs.lock().push(JobTime { stage, ms });
                let (restorer, key) = (restorer.clone(), self.key);
                let keep = move || restorer.keep(key, compiled, done.took);
                let (cached, stored) = spawn_blocking(keep).await??;
                let mut finished = Finished::new(&self.name, self.key, cached, stored);
                let run = &mut finished.run;
                (run.compiled, run.remote) = (true, done.remote);
                (run.started, run.took) = (done.started, done.took);
                finished
            }
        };
        finished.run.describe(self.makeup);
        for said in &mut finished.diagnostics {
            said.message = restorer.text(&said.message);
        }
        Ok(finished)
    }
}

async fn on_disk<T: Send + 'static>(
    at_once: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match at_once {
        true => block_in_place(work),
        false => spawn_blocking(work).await?,
    }
}

impl Finished {
    fn new(name: &str, key: Option<Key>, cached: Cached, stored: Option<StoredObject>) -> Self {
        let name = name.to_owned();
        Self {
            object: stored.map(|stored| GeneratedObject {
                name: name.clone(),
                stored,
                listing: cached.compiled.listing,
            }),
            run: Run {
                name,
                key,
                compiled: false,
                remote: false,
                started: Instant::now(),
                took: Duration::ZERO,
                work: cached.work,
                makeup: Makeup::Planned {
                    members: Vec::new(),
                    types: Vec::new(),
                },
                fingerprints: cached.compiled.fingerprints,
            },
            diagnostics: cached.compiled.diagnostics,
            remarks: cached.compiled.remarks,
            printed: cached.compiled.printed,
        }
    }
}

/// Gives one shard's object its real lines and paths.
struct Restorer {
    workspace: Workspace,
    substitutions: DebugSubstitutions,
}

impl Restorer {
    fn text(&self, message: &str) -> String {
        restore_text(message, &self.substitutions)
    }

    /// Misses if the object has been evicted or damaged. Where its lines have not moved either, it
    /// is not read.
    fn look_up(&self, key: &Key) -> Result<Option<(Cached, StoredObject)>> {
        let Workspace { lease, local, .. } = &self.workspace;
        let Some(cached) = lease.recall::<Cached>(key)? else {
            return Ok(None);
        };
        lease.touch(&cached.object);
        if let Some(known) = local.recall::<StoredObject>(&self.key(&cached.object)?)?
            && self.workspace.try_stage(&known.digest)?.is_some()
        {
            return Ok(Some((cached, known)));
        }
        let object = lease.read(&cached.object)?;
        let stored = object.map(|object| self.restore(&object, &cached.object));
        Ok(stored.transpose()?.map(|stored| (cached, stored)))
    }

    /// An object that came with an error is not kept.
    fn keep(
        &self,
        key: Option<Key>,
        mut compiled: Compiled,
        work: Duration,
    ) -> Result<(Cached, Option<StoredObject>)> {
        let object = std::mem::take(&mut compiled.object);
        let mut cached = Cached {
            object: Digest([0; 32]),
            compiled,
            work,
        };
        if !cached.compiled.is_sound() {
            return Ok((cached, None));
        }
        cached.object = self.workspace.lease.put(&object)?;
        if let Some(key) = key {
            self.workspace.lease.remember(&key, &cached)?;
        }
        let stored = self.restore(&object, &cached.object)?;
        Ok((cached, Some(stored)))
    }

    fn key(&self, object: &Digest) -> Result<Key> {
        let key = self.workspace.key("restored object", object);
        Ok(key.field(frame::encode(&self.substitutions)?).finish())
    }

    fn restore(&self, object: &[u8], digest: &Digest) -> Result<StoredObject> {
        let restored = restore(object, &self.substitutions);
        let restored = restored.context("restoring a shard's debug info")?;
        let stored = store_finished(&restored, &self.workspace)?;
        self.workspace.local.remember(&self.key(digest)?, &stored)?;
        Ok(stored)
    }
}

/// Takes the last steps that code generation could not.
pub fn store_finished(contents: &[u8], workspace: &Workspace) -> Result<StoredObject> {
    let mut object = Object::parse(contents)?;
    let had_stand_ins = object.resolve_stand_ins()?;
    // Folding must spare the functions that other images can see.
    if object.significant_symbols().is_some() {
        object.guard_addresses(ltod_shared::is_literal_alias)?;
    } else if !had_stand_ins {
        return store(contents, workspace);
    }
    store(&object.write()?, workspace)
}

pub fn store(object: &[u8], workspace: &Workspace) -> Result<StoredObject> {
    let table = mach_o::object_symbols(object).context("reading an object that LTO generated")?;
    let parsed = Object::parse(object)?;
    Ok(StoredObject {
        digest: workspace.lease.put(object)?,
        size: object.len() as u64,
        symbols: table.symbols,
        aliases: mach_o::aliases(&parsed),
        linker_options: table.linker_options,
        particulars: Particulars::of(&parsed),
    })
}

#[cfg(test)]
mod tests {
    use ltod_jobs::{Code, CodeOptions, Stage};

    use super::*;

    #[test]
    fn every_part_of_a_job_is_in_its_key() {
        let job = CompileJob {
            options: CodeOptions::default(),
            stage: Stage::Tail,
            code: Code::Module(String::new()),
        };
        let key =
            |worker, job: &_, code| key_for(Key::builder(worker).finish(), job, code).unwrap();
        let original = key("llvm", &job, [0; 32]);
        assert_ne!(key("another llvm", &job, [0; 32]), original);
        assert_ne!(key("llvm", &job, [1; 32]), original);

        let changes: [fn(&mut CompileJob); 3] = [
            |job| job.stage = Stage::CodegenOnly,
            |job| job.options.codegen_level = 3,
            |job| job.options.llvm_args.push("-mcpu=apple-m1".into()),
        ];
        for change in changes {
            let mut changed = job.clone();
            change(&mut changed);
            assert_ne!(key("llvm", &changed, [0; 32]), original);
        }
    }
}
