//! The second round: repeated code leaves the finished objects of all shards at once.

use std::time::Instant;

use anyhow::{Context, Result};
use ltod_jobs::frame;
use ltod_outline::{Code, Edits, Settings, choose};
use rayon::prelude::*;

use super::{Generated, GeneratedObject, generated::StoredObject, shard_job};
use crate::{timeline::milliseconds, workspace::Workspace};

const FAILURE: &str = "outlining across shards, which LTOD_MINSIZE=speed avoids";

pub fn outline(generated: &mut Generated, settings: Settings, workspace: &Workspace) -> Result<()> {
    let started = Instant::now();
    let objects = generated.objects.iter_mut();
    let mut objects: Vec<_> = objects.filter(|it| !it.listing.is_empty()).collect();
    let contents = (objects.par_iter()).map(|object| workspace.read(&object.stored.digest));
    let contents = contents.collect::<Result<Vec<_>>>()?;
    let code = objects.par_iter().zip(&contents);
    let code = code.map(|(object, contents)| Code::read(contents, &object.listing));
    let code = code.collect::<Result<Vec<_>, _>>().context(FAILURE)?;
    let choice = choose(&code, settings);
    let chosen = Instant::now();

    let rewritten = (&objects, &code, &choice.edits).into_par_iter();
    let rewritten = rewritten.map(|(object, code, edits)| match edits.is_empty() {
        true => Ok(None),
        false => rewrite(object, code, edits, workspace).map(Some),
    });
    let rewritten = rewritten.collect::<Result<Vec<_>>>()?;
    for (object, rewritten) in objects.iter_mut().zip(rewritten) {
        if let Some((stored, is_new)) = rewritten {
            object.stored = stored;
            generated.rewritten += u32::from(is_new);
        }
    }
    generated.outlined_functions = choice.functions;
    generated.outlined_bytes = choice.saved_bytes;
    (generated.phases_ms).push(("dictionary".to_owned(), milliseconds(chosen - started)));
    generated.time("outline", chosen);
    Ok(())
}

/// Also says whether no cache held the result.
fn rewrite(
    object: &GeneratedObject,
    code: &Code,
    edits: &Edits,
    workspace: &Workspace,
) -> Result<(StoredObject, bool)> {
    let key = workspace.key("outlined object", &object.stored.digest);
    let key = key
        .field(frame::encode(&(&object.listing, edits))?)
        .finish();
    if let Some(known) = workspace.local.recall::<StoredObject>(&key)?
        && workspace.try_stage(&known.digest)?.is_some()
    {
        return Ok((known, false));
    }
    let stored = shard_job::store(&code.rewrite(edits).context(FAILURE)?, workspace)?;
    workspace.local.remember(&key, &stored)?;
    Ok((stored, true))
}
