//! From one unit of bitcode to a finished object in the store.

use anyhow::{Context, Result};
use ltod_debuginfo::{restore, restore_text};
use ltod_exec::{Rejected, UnitCode};
use ltod_jobs::{DebugSubstitutions, Diagnostic, Unit};
use ltod_shared::Digest;
use tokio::task::spawn_blocking;

use super::generated::{GeneratedObject, Run, StoredObject};
use crate::{error::failed, read::mach_o, workspace::Workspace};

pub struct Finished {
    pub position: u32,
    /// `None` after an error.
    pub object: Option<GeneratedObject>,
    pub run: Run,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    pub printed: String,
}

pub async fn finish(unit: Unit, code: UnitCode, workspace: &Workspace) -> Result<Finished> {
    let done = workspace.executor.compile(code, unit.cost).await;
    let done = done.map_err(|error| match error.downcast_ref() {
        Some(Rejected(why)) => failed(restore_text(why, &unit.substitutions)),
        None => error,
    })?;
    let (compiled, substitutions) = (done.compiled, unit.substitutions);
    let is_sound = compiled.is_sound();
    let mut diagnostics = compiled.diagnostics;
    for said in &mut diagnostics {
        said.message = restore_text(&said.message, &substitutions);
    }
    let mut object = None;
    if is_sound {
        let workspace = workspace.clone();
        let restore = move || restored(&compiled.object, &done.digest, &substitutions, &workspace);
        let stored = spawn_blocking(restore).await??;
        object = Some(GeneratedObject {
            name: unit.name.clone(),
            stored,
        });
    }
    Ok(Finished {
        position: unit.position,
        object,
        run: Run {
            name: unit.name,
            cached: done.cached,
            remote: done.remote,
            started: done.started,
            took: done.took,
            work: done.work,
            origins: unit.functions,
            fingerprints: compiled.fingerprints,
        },
        diagnostics,
        remarks: compiled.remarks,
        printed: compiled.printed,
    })
}

/// The object with its real lines and paths. A shard that an edit left alone is only looked up.
fn restored(
    object: &[u8],
    digest: &Digest,
    substitutions: &DebugSubstitutions,
    workspace: &Workspace,
) -> Result<StoredObject> {
    let key = workspace.key("restored object", digest);
    let key = key.field(postcard::to_stdvec(substitutions)?).finish();
    if let Some(known) = workspace.local.recall::<StoredObject>(&key)?
        && workspace.try_stage(&known.digest)?.is_some()
    {
        return Ok(known);
    }
    let stored = if substitutions.is_empty() {
        store(object, workspace)?
    } else {
        let object = restore(object, substitutions).context("restoring a shard's debug info")?;
        store(&object, workspace)?
    };
    workspace.local.remember(&key, &stored)?;
    Ok(stored)
}

pub fn store(object: &[u8], workspace: &Workspace) -> Result<StoredObject> {
    let table = mach_o::object_symbols(object).context("reading an object that LTO generated")?;
    Ok(StoredObject {
        digest: workspace.lease.put(object)?,
        size: object.len() as u64,
        symbols: table.symbols,
    })
}
