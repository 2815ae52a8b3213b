//! Staging the native code, and the names that a debugger will look for.

use anyhow::Result;
use bytes::Bytes;
use ltod_jobs::{Symbol, SymbolKind, symbol_bytes};
use ltod_macho::Object;
use ltod_shared::ld64::flag;
use ltod_shared::{Digest, ld64::debug_map_name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    archive,
    batch::Batch,
    folding::{Guarded, Place},
    patch,
    program::Program,
    stage::{Named, Owner, Stage},
};
use crate::{
    error::failed,
    options::{Kind, Options},
    read::{Particulars, mach_o::text},
    resolve::Part,
    workspace::Workspace,
};

/// What Apple's linker puts in the debug map for an object that it does not keep.
const UNKEPT_LTO_PATH: &str = "/tmp/lto.o";

pub struct Staged {
    /// As the user knows it.
    pub name: String,
    pub token: String,
}

/// Where the emitter must see something other than what an object says.
struct Amendments<'a> {
    symbols: &'a [Symbol],
    particulars: &'a Particulars,
    hidden: FxHashSet<&'a str>,
    revealed: FxHashSet<&'a str>,
    /// Duplicates that give way to another object's definition.
    overruled: FxHashSet<&'a str>,
}

/// The objects, and the files that hold them, in link order.
pub fn stage_all(
    program: &Program,
    guarded: Option<&Guarded>,
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<(Vec<Staged>, Vec<String>)> {
    let (options, resolved) = (program.options, program.resolved);
    let aliases = aliases_of_imports(program);
    let (mut staged, mut files, mut batch) = (Vec::new(), Vec::new(), None);
    let mut add =
        |name: &str, named, digest: &Digest, small: Option<&Bytes>, amendments: Amendments| {
            let place = guarded
                .and_then(|it| it.of(digest))
                .or_else(|| small.cloned().map(Place::Memory))
                .unwrap_or(Place::Store(*digest));
            let place = amendments.apply(place, &aliases, workspace)?;
            let token = if small.is_some() {
                let batch = match &mut batch {
                    Some(batch) => batch,
                    None => batch.insert(stage.begin_batch()?),
                };
                stage.member(batch, named, &place.read(workspace)?)?
            } else {
                files.extend(batch.take().map(Batch::finish).transpose()?);
                let token = match place {
                    Place::Memory(object) => stage.bytes(named, &object)?,
                    Place::Store(digest) => stage.blob(named, &digest)?,
                };
                files.push(token.clone());
                token
            };
            staged.push(Staged {
                name: name.to_owned(),
                token,
            });
            anyhow::Ok(())
        };
    for part in &resolved.parts {
        if let Part::Native(id) = *part {
            let object = &program.inputs.objects[id];
            let symbols = &object.table().symbols;
            let lost = resolved
                .duplicates
                .iter()
                .filter(|it| it.overruled == Some(id));
            let amendments = Amendments {
                symbols,
                particulars: object.particulars(),
                hidden: to_hide(symbols, options, |_| object.hidden),
                revealed: (symbols.iter().filter(|it| it.hidden || it.can_be_hidden))
                    .map(|it| it.name.as_str())
                    .filter(|name| resolved.revealed_symbols.contains(*name))
                    .collect(),
                overruled: lost.map(|it| it.symbol.as_str()).collect(),
            };
            let named = name(&object.name, object.modified, Owner::Native(id), options);
            add(
                &object.name,
                named,
                &object.digest,
                object.bytes.as_ref(),
                amendments,
            )?;
            continue;
        }
        let path = program.lto_path().unwrap_or(UNKEPT_LTO_PATH);
        for (index, object) in program.objects.iter().enumerate() {
            let shown = match archive::is_archive(program) {
                true => format!("{path}({})", archive::member_name(object)),
                false => path.to_owned(),
            };
            let symbols = &object.stored.symbols;
            let amendments = Amendments {
                symbols,
                particulars: &object.stored.particulars,
                hidden: to_hide(symbols, options, |name| {
                    resolved.hidden_symbols.contains(name)
                }),
                revealed: FxHashSet::default(),
                overruled: FxHashSet::default(),
            };
            let named = name(&shown, 0, Owner::Generated(index), options);
            add(path, named, &object.stored.digest, None, amendments)?;
        }
    }
    files.extend(batch.map(Batch::finish).transpose()?);
    Ok((staged, files))
}

impl Amendments<'_> {
    fn apply(
        &self,
        place: Place,
        aliases: &FxHashMap<&str, &str>,
        workspace: &Workspace,
    ) -> Result<Place> {
        let unmarked = &self.particulars.unmarked_code;
        let has_alias = !aliases.is_empty()
            && self
                .symbols
                .iter()
                .any(|it| aliases.contains_key(&*it.name));
        let changed = [&self.hidden, &self.revealed, &self.overruled];
        if changed.iter().all(|names| names.is_empty()) && unmarked.is_empty() && !has_alias {
            return Ok(place);
        }
        let mut contents = place.read(workspace)?.to_vec();
        patch::hide_symbols(&mut contents, &self.hidden)?;
        patch::reveal_symbols(&mut contents, &self.revealed)?;
        patch::weaken_symbols(&mut contents, &self.overruled)?;
        patch::mark_as_code(&mut contents, unmarked)?;
        if !has_alias {
            return Ok(Place::Memory(contents.into()));
        }
        let redirected = Object::parse(&contents).and_then(|mut object| {
            object.redirect(|name| Some(symbol_bytes(aliases.get(&*text(name))?).into()))?;
            object.write()
        });
        let refusal = |why| {
            failed(format!(
                "cannot give a library's symbol a second name: {why}"
            ))
        };
        Ok(Place::Memory(redirected.map_err(refusal)?.into()))
    }
}

/// The emitter has no aliases of what it does not define. One that a library would have to export
/// is left for it to refuse.
fn aliases_of_imports<'a>(program: &Program<'a>) -> FxHashMap<&'a str, &'a str> {
    let aliases = program
        .particulars()
        .flat_map(|(_, it)| &it.indirect_symbols);
    let mut aliases: FxHashMap<_, _> = aliases.map(|(name, to)| (&**name, &**to)).collect();
    let (options, exports) = (program.options, &program.options.exports);
    let defined = program
        .symbols()
        .filter(|it| it.kind != SymbolKind::Undefined);
    for symbol in defined
        .take_while(|_| !aliases.is_empty())
        .collect::<Vec<_>>()
    {
        let is_visible = options.kind != Kind::Executable && !exports.hides(&symbol.name);
        let is_exported = !symbol.hidden && (is_visible || exports.lists(&symbol.name));
        aliases.retain(|name, to| *to != symbol.name && !(is_exported && *name == symbol.name));
    }
    aliases
}

fn name(shown: &str, modified: u64, owner: Owner, options: &Options) -> Named {
    let prefix = options.flags.last(flag::OSO_PREFIX);
    Named {
        shown: shown.to_owned(),
        debug_name: debug_map_name(shown, &options.working_directory, prefix),
        modified,
        owner,
    }
}

/// The definitions that must be hidden, and that the emitter would not hide: it sees archive
/// members as plain objects, and it applies no export list to common symbols.
fn to_hide<'a>(
    symbols: &'a [Symbol],
    options: &Options,
    by_archive: impl Fn(&str) -> bool,
) -> FxHashSet<&'a str> {
    let hidden = symbols.iter().filter(|symbol| match symbol.kind {
        SymbolKind::Undefined => false,
        SymbolKind::Defined => by_archive(&symbol.name),
        SymbolKind::Common { .. } => {
            by_archive(&symbol.name) || options.exports.hides(&symbol.name)
        }
    });
    hidden.map(|symbol| symbol.name.as_str()).collect()
}
