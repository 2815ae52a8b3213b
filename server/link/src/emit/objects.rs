//! Staging the native code, and the names that a debugger will look for.

use anyhow::Result;
use ltod_jobs::{Symbol, SymbolKind};
use ltod_shared::Digest;

use super::{
    Program, archive, patch,
    stage::{Named, Owner, Stage},
};
use crate::{options::Options, resolve::Part, workspace::Workspace};

/// What Apple's linker puts in the debug map without `-object_path_lto`.
const DEFAULT_LTO_PATH: &str = "/tmp/lto.o";

/// Returns the objects' tokens, in link order.
pub fn stage_all(
    program: &Program,
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    let options = program.options;
    let mut tokens = Vec::new();
    // Archive members are staged as plain objects, so the emitter cannot hide them itself.
    let mut add = |named, digest: &Digest, symbols: &[Symbol], hides: &dyn Fn(&str) -> bool| {
        let must_hide =
            |symbol: &Symbol| symbol.kind != SymbolKind::Undefined && hides(&symbol.name);
        tokens.push(if symbols.iter().any(must_hide) {
            let mut object = workspace.read(digest)?.to_vec();
            patch::hide_symbols(&mut object, hides)?;
            stage.bytes(named, &object)?
        } else {
            stage.blob(named, digest)?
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
            add(named, &object.digest, &object.table().symbols, &|_| {
                object.hidden
            })?;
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
            add(named, &object.stored.digest, &object.stored.symbols, &hides)?;
        }
    }
    Ok(tokens)
}

fn name(shown: &str, modified: u64, options: &Options) -> Named {
    let folder = format!("{}/", options.working_directory.trim_end_matches('/'));
    let absolute = match shown.starts_with('/') {
        true => shown.to_owned(),
        false => format!("{folder}{shown}"),
    };
    let prefix = match options.flags.last("-oso_prefix") {
        Some(".") => &folder,
        prefix => prefix.unwrap_or_default(),
    };
    Named {
        debug_name: absolute
            .strip_prefix(prefix)
            .unwrap_or(&absolute)
            .to_owned(),
        modified,
        ..Named::shown(shown)
    }
}
