//! The export list that the emitter gets: the user's, with its wildcards expanded.
//!
//! The emitter would match wildcards against the shards' aliases, and warn that they are hidden.
//! It would also re-export the matching symbols of libraries from any output, whereas Apple's
//! linker does that only in a dylib, for those that it uses.

use std::collections::BTreeSet;

use ltod_jobs::SymbolKind;
use rustc_hash::FxHashSet;

use super::Program;
use crate::options::{Kind, Patterns};

pub fn list(program: &Program, patterns: &Patterns) -> String {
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
        .chain(reexportable(program));
    let matching = names
        .filter(|name| patterns.matches(name))
        .chain(&patterns.literals);
    let lines: BTreeSet<_> = matching.map(|name| line(name)).collect();
    lines.into_iter().collect()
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
            '*' | '?' | '[' | ']' => line.extend(['\\', character]),
            '#' | '\n' | '\r' => line.push('?'),
            _ => line.push(character),
        }
    }
    line + "\n"
}
