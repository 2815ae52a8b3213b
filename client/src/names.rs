//! Symbols as people write them.

use std::{
    io::{Seek, Write},
    process::{Command, Stdio},
};

use ltod_shared::demangle;
use rayon::prelude::*;

/// In the same order. Swift's stay mangled unless `swift-demangle` is installed.
pub fn readable<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<_> = Vec::from_iter(symbols)
        .into_par_iter()
        .map(demangle)
        .collect();
    let swift: Vec<_> = names.iter_mut().filter(|name| is_swift(name)).collect();
    let lines: String = swift
        .iter()
        .map(|name| format!("{}\n", &name[1..]))
        .collect();
    let said = (!swift.is_empty())
        .then(|| through_swift_demangle(lines.as_bytes()))
        .flatten()
        .unwrap_or_default();
    let said = String::from_utf8_lossy(&said);
    if said.lines().count() == swift.len() {
        swift
            .into_iter()
            .zip(said.lines())
            .for_each(|(name, line)| *name = line.to_owned());
    }
    names
}

pub fn is_swift(symbol: &str) -> bool {
    symbol.starts_with("_$s") && !symbol.contains('\n')
}

/// The text, with each Swift symbol in it spelled out.
pub fn through_swift_demangle(text: &[u8]) -> Option<Vec<u8>> {
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(text).and_then(|()| input.rewind()).ok()?;
    // Xcode keeps it off the PATH.
    let mut command =
        which::which("swift-demangle").map_or_else(|_| Command::new("xcrun"), Command::new);
    command.args((command.get_program() == "xcrun").then_some("swift-demangle"));
    let ran = command.stdin(input).stderr(Stdio::null()).output().ok()?;
    ran.status.success().then_some(ran.stdout)
}

/// Whether a person who typed `wanted` may mean `name`. They may leave out its leading scopes, its
/// template arguments, its parameters and its result.
pub fn may_mean(wanted: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let stands_in = |name: &str| {
        let own = name
            .find('(')
            .filter(|at| !name[*at..].starts_with("(anonymous"))
            .unwrap_or(name.len());
        name.match_indices(wanted).any(|(at, _)| {
            let after = &name[at + wanted.len()..];
            at < own
                && !name[..at].ends_with(is_word)
                && (after.is_empty()
                    || after.starts_with('(')
                    || after.starts_with(" const")
                    || after.starts_with(" : "))
        })
    };
    stands_in(name) || stands_in(&without_template_arguments(name))
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |c: &char| {
        let was = depth;
        depth = match c {
            '<' => depth + 1,
            '>' => depth.saturating_sub(1),
            _ => depth,
        };
        was == 0 && depth == 0
    };
    name.chars().filter(is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::may_mean;

    #[test]
    fn a_name_may_be_given_in_part() {
        let name = "int db::Table<int, Key>::Write(db::Batch*) const";
        for wanted in [
            "Write",
            "Table::Write",
            "db::Table<int, Key>::Write",
            "Write(db::Batch*)",
            name,
        ] {
            assert!(may_mean(wanted, name), "{wanted}");
        }
        for wanted in ["rite", "Writ", "Table", "db::Batch", "Key"] {
            assert!(!may_mean(wanted, name), "{wanted}");
        }
        assert!(may_mean("Shape.area", "main.Shape.area() -> Swift.Int"));
        assert!(may_mean("helper", "(anonymous namespace)::helper()"));
    }
}
