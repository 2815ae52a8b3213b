//! Builds dSYMs and compares what they tell a debugger.

mod facts;
mod read;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{MachO, Run, toolchain};
use read::{DebugInfo, Row};

pub struct Dsym {
    binary: PathBuf,
    dwarf: PathBuf,
}

impl Dsym {
    /// Runs dsymutil, which must not warn, and leaves `BINARY.dwarf` beside the binary.
    #[track_caller]
    pub fn build(binary: impl Into<PathBuf>) -> Self {
        let binary = binary.into();
        let dwarf = binary.with_added_extension("dwarf");
        let mut dsymutil = Command::new(toolchain::llvm("dsymutil"));
        dsymutil.arg("--flat").arg(&binary).arg("-o").arg(&dwarf);
        let outcome = dsymutil.succeeds();
        let said = outcome.stdout + &outcome.stderr;
        assert!(said.is_empty(), "dsymutil {}:\n{said}", binary.display());
        Self { binary, dwarf }
    }

    /// What `llvm-dwarfdump --verify` objects to, if anything.
    pub fn verify(&self) -> Result<(), String> {
        let outcome = dwarfdump("--verify", &self.dwarf).outcome();
        match outcome.status.success() {
            true => Ok(()),
            false => Err(outcome.stdout + &outcome.stderr),
        }
    }

    /// One sentence for each function, inlined frame, variable and enum, free of addresses:
    ///
    /// ```text
    /// function main is declared at /src/main.c:7
    /// function main starts at /src/main.c:7
    /// function main is the symbol _main
    /// frame area is inlined into main at /src/main.c:8:10
    /// variable area::calls is declared at /src/shapes.h:4
    /// variable area::calls is the symbol _area.calls
    /// enum corner is declared at /src/shapes.h:1
    /// enum corner has ROUND = 1
    /// ```
    pub fn facts(&self) -> BTreeSet<String> {
        let symbols = MachO::open(&self.binary).symbols();
        facts::gather(&DebugInfo::read(&self.dwarf), &symbols)
    }

    /// The symbols of the functions that it describes.
    pub fn function_symbols(&self) -> BTreeSet<String> {
        let facts = self.facts();
        let functions = facts
            .iter()
            .filter_map(|fact| fact.strip_prefix("function "));
        functions
            .filter_map(|it| Some(it.split_once(" is the symbol ")?.1.to_owned()))
            .collect()
    }

    /// The [facts](Self::facts) of `reference`, another linker's dSYM, that this one lacks.
    pub fn lacks(&self, reference: &Self) -> Vec<String> {
        let facts = self.facts();
        reference.facts().difference(&facts).cloned().collect()
    }

    /// For two links of the same code: the first entry, attribute, checksum or line row that differs.
    /// Only how the values are encoded may differ.
    pub fn first_difference(&self, other: &Self) -> Option<String> {
        let [ours, theirs] = [self, other].map(|it| dwarfdump("--diff", &it.dwarf).succeeds());
        let entries = first_difference(entry_lines(&ours.stdout), entry_lines(&theirs.stdout));
        entries.or_else(|| {
            let [ours, theirs] = [self, other].map(|it| DebugInfo::read(&it.dwarf));
            first_difference(ours.addresses(), theirs.addresses())
                .or_else(|| first_difference(ours.checksums.iter(), theirs.checksums.iter()))
                .or_else(|| first_difference(comparable(ours.rows), comparable(theirs.rows)))
        })
    }
}

fn dwarfdump(option: &str, file: &Path) -> Command {
    let mut command = Command::new(toolchain::llvm("llvm-dwarfdump"));
    command.arg(option).arg(file);
    command
}

/// A dump without the file's name and the units' lengths.
fn entry_lines(dump: &str) -> impl Iterator<Item = &str> {
    let lines = dump.lines().skip(1);
    lines.filter(|line| !line.contains("Compile Unit: length"))
}

/// LLVM takes neighbouring rows with one line number for one line, even if their files differ, and
/// marks statements accordingly. Ranks never coincide so, and those marks are left out.
fn comparable(mut rows: Vec<Row>) -> impl Iterator<Item = Row> {
    let mut lines: Vec<_> = rows.iter_mut().filter(|row| row.line != 0).collect();
    for run in lines.chunk_by_mut(|a, b| a.line == b.line && !b.ends_sequence) {
        if run.iter().any(|row| row.file != run[0].file) {
            run.iter_mut().for_each(|row| row.is_statement = false);
        }
    }
    // A mark may have had a row of its own.
    rows.dedup_by(|row, last| {
        let is_plain = !(row.is_statement || row.ends_prologue || row.begins_epilogue);
        let same_place = (&row.file, row.line, row.column) == (&last.file, last.line, last.column);
        is_plain && same_place && !last.is_statement
    });
    rows.into_iter()
}

fn first_difference<T: PartialEq + std::fmt::Debug>(
    mut ours: impl Iterator<Item = T>,
    mut theirs: impl Iterator<Item = T>,
) -> Option<String> {
    let mut agreed = None;
    loop {
        match (ours.next(), theirs.next()) {
            (None, None) => return None,
            (ours, theirs) if ours == theirs => agreed = ours,
            (ours, theirs) => {
                return Some(format!("{ours:?} against {theirs:?}, after {agreed:?}"));
            }
        }
    }
}
