//! Lets the emitter fold identical functions, and only those whose address nobody can observe.

use std::collections::BTreeSet;

use anyhow::Result;
use bytes::Bytes;
use ltod_jobs::{Symbol, frame};
use ltod_macho::Object;
use ltod_proto::Savings;
use ltod_shared::{Digest, is_literal_alias};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{
    layout::{Layout, Placed},
    program::Program,
    stage::Owner,
};
use crate::{error::unsupported, options::Folding, read::mach_o, workspace::Workspace};

/// A debugger still finds each function that was folded.
pub const FLAGS: [&str; 2] = ["--icf=safe", "--keep-icf-stabs"];

pub const DECOY: &str = "linker synthesized";

/// The objects whose table of significant addresses had to be completed.
pub struct Guarded(FxHashMap<Digest, GuardedObject>);

#[derive(Serialize, Deserialize)]
struct GuardedObject {
    place: Place,
    aliases: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Place {
    Store(Digest),
    Memory(Bytes),
}

impl Place {
    pub fn read(&self, workspace: &Workspace) -> Result<Bytes> {
        match self {
            Self::Store(digest) => workspace.read(digest),
            Self::Memory(object) => Ok(object.clone()),
        }
    }
}

struct Unguarded<'a> {
    name: &'a str,
    digest: &'a Digest,
    /// If it is small.
    bytes: Option<&'a Bytes>,
    /// Those of its external symbols that share an atom, here or in another object.
    sharing_atoms: BTreeSet<&'a str>,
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
        let objects = unguarded(program);
        let guarded = objects.par_iter().map(|it| guard(it, workspace));
        let mut all = FxHashMap::default();
        for (object, guarded) in objects.iter().zip(guarded.collect::<Result<Vec<_>>>()?) {
            match guarded {
                Ok(guarded) => all.insert(*object.digest, guarded),
                Err(_) if folding == Folding::ByDefault => return Ok(None),
                Err(why) => return Err(unsupported(format!("--icf= with {}: {why}", object.name))),
            };
        }
        Ok(Some(Self(all)))
    }

    pub fn of(&self, object: &Digest) -> Option<Place> {
        self.0.get(object).map(|it| it.place.clone())
    }
}

/// A generated object is guarded already, but for the symbols that share atoms.
fn unguarded<'a>(program: &Program<'a>) -> Vec<Unguarded<'a>> {
    let shared = program.particulars().flat_map(|(_, it)| &it.sharing_atoms);
    let shared: FxHashSet<_> = shared.map(String::as_str).collect();
    let describe = |name, digest, bytes, symbols: &'a [Symbol]| {
        let names = symbols.iter().map(|symbol| symbol.name.as_str());
        Unguarded {
            name,
            digest,
            bytes,
            sharing_atoms: names.filter(|name| shared.contains(name)).collect(),
        }
    };
    let native = program.native_objects();
    let native =
        native.map(|it| describe(&it.name, &it.digest, it.bytes.as_ref(), &it.table().symbols));
    let generated = program.objects.iter().filter_map(|object| {
        let stored = &object.stored;
        let object = describe("lto.o", &stored.digest, None, &stored.symbols);
        let count = object.sharing_atoms.len() + stored.particulars.sharing_atoms.len();
        (count > 1).then_some(object)
    });
    native.chain(generated).collect()
}

fn guard(given: &Unguarded, workspace: &Workspace) -> Result<ltod_macho::Result<GuardedObject>> {
    if let Some(bytes) = given.bytes {
        return rewrite(given, bytes, |contents| Ok(Place::Memory(contents.into())));
    }
    let key = workspace.key("guarded object", given.digest);
    let key = key.field(frame::encode(&given.sharing_atoms)?).finish();
    if let Some(known) = workspace.local.recall::<GuardedObject>(&key)?
        && let Place::Store(digest) = &known.place
        && workspace.lease.verify(digest)?
    {
        return Ok(Ok(known));
    }
    let store = |contents: Vec<u8>| Ok(Place::Store(workspace.local.put(&contents)?));
    let guarded = rewrite(given, &workspace.read(given.digest)?, store)?;
    if let Ok(guarded) = &guarded {
        workspace.local.remember(&key, guarded)?;
    }
    Ok(guarded)
}

fn rewrite(
    given: &Unguarded,
    contents: &[u8],
    keep: impl FnOnce(Vec<u8>) -> Result<Place>,
) -> Result<ltod_macho::Result<GuardedObject>> {
    let rewritten = Object::parse(contents).and_then(|mut object| {
        object.guard_addresses(is_literal_alias)?;
        object.guard_users_of(|name| given.sharing_atoms.contains(&*mach_o::text(name)))?;
        Ok((object.write()?, mach_o::aliases(&object)))
    });
    Ok(match rewritten {
        Ok((contents, aliases)) => Ok(GuardedObject {
            place: keep(contents)?,
            aliases,
        }),
        Err(why) => Err(why),
    })
}

/// The map has the names of folded functions at one address, as it has aliases.
pub fn count(program: &Program, native: &Guarded, layout: &Layout, savings: &mut Savings) {
    let generated = program.objects.iter().map(|it| &it.stored.aliases);
    let aliases = generated.chain(native.0.values().map(|it| &it.aliases));
    let aliases: FxHashSet<_> = aliases.flatten().collect();
    let is_function = |it: &&&Placed| {
        it.owner != Owner::Other && !it.is_assemblers_label() && !aliases.contains(&it.name)
    };
    let code: Vec<_> = layout.symbols.iter().filter(|it| it.is_code).collect();
    for names in code.chunk_by(|a, b| a.address == b.address) {
        let folded = names.iter().filter(is_function).skip(1).count();
        let size = names.iter().map(|name| name.size).max().unwrap_or(0);
        savings.folded_functions += folded as u32;
        savings.folded_bytes += folded as u64 * size;
    }
}
