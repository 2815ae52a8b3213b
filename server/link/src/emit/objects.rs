//! Staging the native code, and the names that a debugger will look for.

use anyhow::Result;
use ltod_jobs::{Symbol, SymbolKind};
use ltod_shared::{Digest, ld64::debug_map_name};
use rustc_hash::FxHashSet;

use super::{
    Guarded, Program, archive, patch,
    stage::{Named, Owner, Stage},
};
use crate::{options::Options, resolve::Part, workspace::Workspace};

/// What Apple's linker puts in the debug map without `-object_path_lto`.
const DEFAULT_LTO_PATH: &str = "/tmp/lto.o";

/// Returns the objects' tokens, in link order.
pub fn stage_all(
    program: &Program,
    guarded: Option<&Guarded>,
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    let options = program.options;
    let mut tokens = Vec::new();
    let mut add = |named, digest: &Digest, hidden: FxHashSet<&str>| {
        tokens.push(if hidden.is_empty() {
            stage.blob(named, digest)?
        } else {
            let mut object = workspace.read(digest)?.to_vec();
            patch::hide_symbols(&mut object, &hidden)?;
            stage.bytes(named, &object)?
        });
        anyhow::Ok(())
    };
    for part in &program.resolved.parts {
        if let Part::Native(id) = part {
            let object = &program.inputs.objects[*id];
            let named = Named {
                owner: Owner::Native(*id),
                ..name(&object.name, object.modified, options)
            };
            let hidden = to_hide(&object.table().symbols, options, |_| object.hidden);
            let digest = guarded.map_or(&object.digest, |it| it.of(&object.digest));
            add(named, digest, hidden)?;
            continue;
        }
        let path = options
            .flags
            .last("-object_path_lto")
            .unwrap_or(DEFAULT_LTO_PATH);
        for object in program.objects {
            let shown = match program.objects {
                [_] => path.to_owned(),
                _ => format!("{path}({})", archive::member_name(object)),
            };
            let named = Named {
                owner: Owner::Generated,
                ..name(&shown, 0, options)
            };
            let hides = |name: &str| program.resolved.hidden_symbols.contains(name);
            let hidden = to_hide(&object.stored.symbols, options, hides);
            add(named, &object.stored.digest, hidden)?;
        }
    }
    Ok(tokens)
}

fn name(shown: &str, modified: u64, options: &Options) -> Named {
    let prefix = options.flags.last("-oso_prefix");
    Named {
        debug_name: debug_map_name(shown, &options.working_directory, prefix),
        modified,
        ..Named::shown(shown)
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
