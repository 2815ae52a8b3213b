//! The lists of symbols that a linker gets: the user's, with their wildcards expanded.
//!
//! A linker would match wildcards against the shards' aliases, and keep those or warn that they are
//! hidden. The emitter would also re-export the matching symbols of libraries from any output, whereas
//! Apple's linker does that only in a dylib, for those that it uses.

use std::collections::BTreeSet;

use anyhow::Result;
use ltod_jobs::{SymbolKind, symbol_bytes};
use ltod_shared::{SHARD_ALIAS_MARK, image::edit_symbols, ld64::flag};
use rustc_hash::FxHashSet;

use super::program::Program;
use crate::{
    options::{Kind, Patterns, entries},
    read::mach_o::text,
    workspace::Workspace,
};

pub fn exports(program: &Program, patterns: &Patterns) -> Vec<u8> {
    let native = program.native_objects().filter(|object| !object.hidden);
    let native = native.flat_map(|object| &object.table().symbols);
    let generated = program
        .objects
        .iter()
        .flat_map(|object| &object.stored.symbols);
    let generated =
        generated.filter(|symbol| !program.resolved.hidden_symbols.contains(&symbol.name));
    let visible = native
        .chain(generated)
        .filter(|symbol| symbol.kind != SymbolKind::Undefined && !symbol.hidden);
    let aliases = program.options.aliases.iter().map(|alias| &alias.name);
    let names = visible
        .map(|symbol| &symbol.name)
        .chain(aliases)
        .chain(&program.resolved.revealed_symbols)
        .chain(reexportable(program));
    let matching = names
        .filter(|name| patterns.matches(name))
        .chain(&patterns.literals);
    to_list(matching.map(|name| line(name)).collect())
}

/// `None` unless the link has such a list.
pub fn kept_locals(program: &Program, workspace: &Workspace) -> Result<Option<Vec<u8>>> {
    if !program.options.has(flag::NON_GLOBAL_SYMBOLS_NO_STRIP_LIST) {
        return Ok(None);
    }
    let lists = program
        .options
        .flags
        .named(flag::NON_GLOBAL_SYMBOLS_NO_STRIP_LIST);
    let patterns = Patterns::new(lists.flat_map(|list| entries(&list.contents)).collect())?;
    let mut lines: BTreeSet<_> = patterns.literals.iter().map(|name| line(name)).collect();
    let native = program.native_objects().map(|object| &object.digest);
    let objects = native.chain(program.objects.iter().map(|it| &it.stored.digest));
    for object in objects.filter(|_| patterns.has_wildcards()) {
        edit_symbols(&mut workspace.read(object)?.to_vec(), |_, name| {
            let name = text(name);
            if !name.contains(SHARD_ALIAS_MARK) && patterns.matches(&name) {
                lines.insert(line(&name));
            }
        })?;
    }
    Ok(Some(to_list(lines)))
}

fn to_list(lines: BTreeSet<String>) -> Vec<u8> {
    symbol_bytes(&String::from_iter(lines)).into()
}

/// The symbols that a dylib takes from libraries.
fn reexportable<'a>(program: &Program<'a>) -> Vec<&'a String> {
    if program.options.kind != Kind::Dylib {
        return Vec::new();
    }
    let (used, defined): (Vec<_>, Vec<_>) = program
        .symbols()
        .partition(|symbol| symbol.kind == SymbolKind::Undefined);
    let mut imported: FxHashSet<_> = used.iter().map(|symbol| &symbol.name).collect();
    for symbol in defined {
        imported.remove(&symbol.name);
    }
    let libraries = program.inputs.libraries.all.iter();
    let offered = libraries
        .flat_map(|library| library.exports())
        .map(|export| &export.name);
    offered.filter(|name| imported.contains(name)).collect()
}

/// A list has no way to quote what would start a comment or end a line, so a wildcard stands in.
fn line(name: &str) -> String {
    let mut line = String::new();
    for character in name.chars() {
        match character {
            '*' | '?' | '[' => line.extend(['[', character, ']']),
            '#' | '\n' | '\r' => line.push('?'),
            _ => line.push(character),
        }
    }
    line + "\n"
}
