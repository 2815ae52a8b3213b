//! The export list that the emitter gets: the user's, with its wildcards expanded.
//!
//! The emitter would match wildcards against the shards' aliases, and warn that they are hidden.
//! Unlike Apple's linker, it would also re-export the symbols of libraries that happen to match.

use std::collections::BTreeSet;

use ltod_jobs::SymbolKind;

use super::Program;
use crate::options::Patterns;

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
    let names = visible.map(|symbol| &symbol.name).chain(aliases);
    let matching = names
        .filter(|name| patterns.matches(name))
        .chain(&patterns.literals);
    let lines: BTreeSet<_> = matching.map(|name| line(name)).collect();
    lines.into_iter().collect()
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
