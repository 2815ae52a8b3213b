//! Lets the emitter fold identical functions, and only those whose address nobody can observe.

use anyhow::Result;
use ltod_macho::Object;
use ltod_proto::Savings;
use ltod_shared::Digest;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Layout, Owner, Program, map::Placed};
use crate::{error::unsupported, options::Folding, read::mach_o, workspace::Workspace};

/// A debugger still finds each function that was folded.
pub const FLAGS: [&str; 2] = ["--icf=safe", "--keep-icf-stabs"];

/// The native objects, each with its table of significant addresses complete.
pub struct Guarded(FxHashMap<Digest, GuardedObject>);

#[derive(Serialize, Deserialize)]
struct GuardedObject {
    digest: Digest,
    aliases: Vec<String>,
}

impl Guarded {
    /// `None` if the link does not fold safely.
    pub fn new(program: &Program, workspace: &Workspace) -> Result<Option<Self>> {
        let folding = program.options.lto.folding;
        if folding == Folding::Off
            || (folding == Folding::ByDefault && program.resolved.modules.is_empty())
        {
            return Ok(None);
        }
        let objects: Vec<_> = program.native_objects().collect();
        let guarded = objects.par_iter().map(|it| guard(&it.digest, workspace));
        let mut all = FxHashMap::default();
        for (object, guarded) in objects.iter().zip(guarded.collect::<Result<Vec<_>>>()?) {
            match guarded {
                Ok(guarded) => all.insert(object.digest, guarded),
                Err(_) if folding == Folding::ByDefault => return Ok(None),
                Err(why) => return Err(unsupported(format!("--icf= with {}: {why}", object.name))),
            };
        }
        Ok(Some(Self(all)))
    }

    pub fn of(&self, object: &Digest) -> &Digest {
        &self.0[object].digest
    }
}

fn guard(object: &Digest, workspace: &Workspace) -> Result<ltod_macho::Result<GuardedObject>> {
    let key = workspace.key("guarded object", object).finish();
    if let Some(known) = workspace.local.recall::<GuardedObject>(&key)?
        && workspace.try_stage(&known.digest)?.is_some()
    {
        return Ok(Ok(known));
    }
    let contents = workspace.read(object)?;
    let rewritten = Object::parse(&contents).and_then(|mut object| {
        object.guard_addresses(|_| false)?;
        Ok((object.write()?, mach_o::aliases(&object)))
    });
    let (contents, aliases) = match rewritten {
        Ok(rewritten) => rewritten,
        Err(why) => return Ok(Err(why)),
    };
    let digest = workspace.local.put(&contents)?;
    let guarded = GuardedObject { digest, aliases };
    workspace.local.remember(&key, &guarded)?;
    Ok(Ok(guarded))
}

/// The map has the names of folded functions at one address, as it has aliases.
pub fn count(program: &Program, native: &Guarded, layout: &Layout, savings: &mut Savings) {
    let generated = program.objects.iter().map(|it| &it.stored.aliases);
    let aliases = generated.chain(native.0.values().map(|it| &it.aliases));
    let aliases: FxHashSet<_> = aliases.flatten().collect();
    let is_function = |it: &&&Placed| {
        it.owner != Owner::Other && !it.name.starts_with("ltmp") && !aliases.contains(&it.name)
    };
    let code: Vec<_> = layout.symbols.iter().filter(|it| it.is_code).collect();
    for names in code.chunk_by(|a, b| a.address == b.address) {
        let folded = names.iter().filter(is_function).skip(1).count();
        let size = names.iter().map(|name| name.size).max().unwrap_or(0);
        savings.folded_functions += folded as u32;
        savings.folded_bytes += folded as u64 * size;
    }
}
