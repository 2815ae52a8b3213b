//! The emitter never sees a user's library. It gets a stub for each, which re-exports nothing
//! and lists only the symbols that the link mentions, so it is quick and opens no other file.

use std::collections::BTreeMap;

use anyhow::Result;
use ltod_jobs::symbol_bytes;
use ltod_proto::Load;
use ltod_shared::Digest;
use ltod_shared::ld64::flag;
use object::macho::Version;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::{
    patch,
    program::Program,
    stage::{Named, Stage},
};
use crate::{
    options::Options,
    read::{ExportKind, Library},
    workspace::Workspace,
};

/// What the emitter's own code refers to.
const EMITTER_SYMBOLS: [&str; 2] = ["dyld_stub_binder", "_objc_msgSend"];

/// Returns the arguments that link the libraries.
pub fn stage_all(
    program: &Program,
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    let mentioned = mentioned_symbols(program);
    let mut arguments = Vec::new();
    let mut has_binder = false;
    for (index, library) in program.inputs.libraries.all.iter().enumerate() {
        let named = Named::shown(&library.path);
        if let Some(digest) = &library.program {
            let loader = stage.bytes(named, &detached(digest, workspace)?)?;
            arguments.extend(["-bundle_loader".to_owned(), loader]);
            continue;
        }
        let exports = exports(library, &mentioned);
        let binds = !has_binder && exports.contains_key(EMITTER_SYMBOLS[0]);
        has_binder |= binds;
        let flags = load_flags(library, program.options);
        let is_named = !library.loads.is_empty() && !library.identity.dead_strippable;
        let is_kept = flags.iter().any(|load| *load != flag::WEAK_LIBRARY);
        if is_named || is_kept || binds || program.resolved.used_libraries.contains(&index) {
            // A stub is text, so only the library itself can hold other names.
            let has_bytes = exports
                .keys()
                .any(|name| *symbol_bytes(name) != *name.as_bytes());
            let mut files = program.inputs.library_files.iter().filter(|_| has_bytes);
            let contents = match files.find(|(path, _)| *path == library.path) {
                Some((_, digest)) => detached(digest, workspace)?,
                None => stub(library, &exports, program.options).to_string().into(),
            };
            let token = stage.bytes(named, &contents)?;
            for flag in &flags {
                arguments.extend([(*flag).to_owned(), token.clone()]);
            }
            arguments.extend(flags.is_empty().then_some(token));
        }
    }
    Ok(arguments)
}

fn detached(image: &Digest, workspace: &Workspace) -> Result<Vec<u8>> {
    let mut contents = workspace.read(image)?.to_vec();
    patch::detach_dependencies(&mut contents)?;
    Ok(contents)
}

/// Definitions count too: the output says which of them override a library's weak ones.
fn mentioned_symbols<'a>(program: &Program<'a>) -> FxHashSet<&'a str> {
    let names = program.symbols().map(|symbol| &symbol.name);
    let names = names.chain(&program.options.roots).map(String::as_str);
    names.chain(EMITTER_SYMBOLS).collect()
}

fn exports<'a>(library: &'a Library, mentioned: &FxHashSet<&str>) -> BTreeMap<&'a str, ExportKind> {
    let mut exports = BTreeMap::new();
    for export in library
        .exports()
        .filter(|export| mentioned.contains(&*export.name))
    {
        let kind = exports.entry(&*export.name).or_insert(export.kind);
        if *kind == ExportKind::Weak {
            *kind = export.kind;
        }
    }
    for (directive, symbol) in &library.directives.renames {
        if symbol
            .as_deref()
            .is_none_or(|symbol| mentioned.contains(symbol))
        {
            exports.insert(directive, ExportKind::Plain);
        }
    }
    exports
}

fn load_flags(library: &Library, options: &Options) -> Vec<&'static str> {
    let has = |load| library.loads.contains(&load);
    let file = library.path.rsplit('/').next().unwrap_or_default();
    let stem = file.trim_end_matches(".tbd").trim_end_matches(".dylib");
    let mut subs =
        (options.flags.values(flag::SUB_LIBRARY)).chain(options.flags.values(flag::SUB_UMBRELLA));
    let is_sub = !library.loads.is_empty() && subs.any(|sub| sub == stem);

    let flags = [
        (library.is_weak(), "-weak_library"),
        (has(Load::Reexport) || is_sub, "-reexport_library"),
        (has(Load::Needed), "-needed_library"),
    ];
    flags
        .iter()
        .filter(|flag| flag.0)
        .map(|flag| flag.1)
        .collect()
}

/// In version 5 of the format.
fn stub(library: &Library, exports: &BTreeMap<&str, ExportKind>, options: &Options) -> Value {
    let identity = &library.identity;
    let of_kind = |kind| -> Vec<_> {
        let matching = exports.iter().filter(|export| *export.1 == kind);
        matching.map(|export| export.0).collect()
    };
    let version = |packed| json!([{ "version": Version(packed).to_string() }]);
    let mut stub = json!({
        "target_info": [{ "target": options.target.stub_name() }],
        "install_names": [{ "name": identity.install_name }],
        "current_versions": version(identity.current_version),
        "compatibility_versions": version(identity.compatibility_version),
        "exported_symbols": [{ "data": {
            "global": of_kind(ExportKind::Plain),
            "weak": of_kind(ExportKind::Weak),
            "thread_local": of_kind(ExportKind::ThreadLocal),
        } }],
    });
    if !identity.safe_for_extensions {
        stub["flags"] = json!([{ "attributes": ["not_app_extension_safe"] }]);
    }
    if !identity.admits(options) {
        stub["allowable_clients"] = json!([{ "clients": identity.allowable_clients }]);
    }
    json!({ "tapi_tbd_version": 5, "main_library": stub })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        read::{Inputs, Source, load},
        testing::options,
    };

    const STUB: &str = "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /libkit.dylib\n\
        current-version: 2.5\nexports:\n  - targets: [ arm64-macos ]\n    symbols: [ _used, _unused ]\n    \
        weak-symbols: [ _weak ]\n    thread-local-symbols: [ _local ]\n";

    fn linked(text: &str, load: Load, options: &Options) -> Library {
        let contents = Arc::new(load::parse(text.as_bytes(), &options.target).unwrap());
        let mut libraries = Inputs::default().libraries;
        libraries.offer("sdk/libkit.tbd", &contents, None);
        libraries.link(
            Source {
                path: "sdk/libkit.tbd".into(),
                contents,
                index: 0,
            },
            Some(load),
        );
        libraries.arrange(options).unwrap();
        libraries.all.remove(0)
    }

    #[test]
    fn a_stub_reads_back_with_only_what_the_link_mentions() {
        let options = options("");
        let original = linked(STUB, Load::Normal, &options);
        let wanted = exports(
            &original,
            &["_used", "_weak", "_local", "_absent"]
                .into_iter()
                .collect(),
        );
        let copy = linked(
            &stub(&original, &wanted, &options).to_string(),
            Load::Normal,
            &options,
        );
        assert_eq!(copy.identity, original.identity);
        let kinds: BTreeMap<_, _> = copy.exports().map(|it| (&*it.name, it.kind)).collect();
        assert_eq!(
            kinds,
            [
                ("_local", ExportKind::ThreadLocal),
                ("_used", ExportKind::Plain),
                ("_weak", ExportKind::Weak)
            ]
            .into()
        );
    }

    #[test]
    fn the_emitter_loads_a_library_as_the_user_asked() {
        for (line, load, expected) in [
            ("", Load::Normal, &[][..]),
            ("", Load::Weak, &["-weak_library"]),
            ("", Load::Needed, &["-needed_library"]),
            (
                "-dylib -sub_library libkit",
                Load::Weak,
                &["-weak_library", "-reexport_library"],
            ),
        ] {
            let options = options(line);
            assert_eq!(
                load_flags(&linked(STUB, load, &options), &options),
                expected
            );
        }
    }
}
