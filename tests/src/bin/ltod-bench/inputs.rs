//! What each section links, so that all of it can be compiled before anything is timed.

use anyhow::Result;
use ltod_tests::corpus::Program::{self, Generated, Libgit2, Lua, QuickJs, Ripgrep, SpirvTools};
use ltod_tests::corpus::{Build, Compiler, Edit, Variant};

use crate::{Section, Selection, minsize, swift};

pub const LEVELS: [&str; 3] = ["O2", "Os", "Oz"];
pub const LEVELS_WITHOUT_DEAD_STRIP: [&str; 2] = ["O2", "Os"];
pub const GENERATED: [Program; 2] = [Generated(1), Generated(10)];

pub fn programs(section: Section) -> &'static [Program] {
    match section {
        Section::Cold | Section::Edit => &[Libgit2, QuickJs, SpirvTools, Ripgrep],
        Section::Thin => &[Libgit2, QuickJs, SpirvTools],
        Section::Hits => &[Libgit2, QuickJs],
        Section::Series => &[Libgit2, SpirvTools],
        Section::Identity | Section::Lines | Section::Warm | Section::Explain => &[Libgit2],
        Section::Scale | Section::Growth => &GENERATED,
        Section::Swift | Section::SwiftOutput => &[Program::RegexParser],
        Section::Minsize => &[
            Lua,
            QuickJs,
            Libgit2,
            SpirvTools,
            Ripgrep,
            Generated(1),
            Generated(10),
        ],
        Section::Sizes | Section::Exact | Section::Dsym => &Program::REAL,
        Section::Runtime => &[Lua, QuickJs, SpirvTools],
    }
}

/// The programs whose cold links are timed.
pub fn timed_programs() -> impl Iterator<Item = Program> {
    programs(Section::Cold).iter().copied().chain(GENERATED)
}

pub fn series(program: Program) -> Result<Vec<Build>> {
    program.variant().build_edited(&Edit::series(program)?)
}

/// The program with one function edited and lines added.
pub fn edited(variant: Variant) -> Result<Build> {
    let first = &Edit::series(variant.program)?[..1];
    Ok(variant.build_edited(first)?.remove(0))
}

/// The file of the program whose functions are inlined most widely.
pub fn central_file(program: Program) -> &'static str {
    match program {
        Libgit2 => "src/util/vector.c",
        _ => "quickjs.c",
    }
}

pub fn commented(program: Program) -> Result<Build> {
    let comment = Edit::comment_atop(central_file(program));
    Ok(program.variant().build_edited(&[comment])?.remove(0))
}

/// Second checkouts of the program, by how its files were named to the compiler.
pub fn checkouts(program: Program) -> Result<Vec<(&'static str, Build)>> {
    let elsewhere = |absolute| Compiler::new(program.variant())?.build_elsewhere(absolute);
    Ok(match program {
        Libgit2 => vec![
            ("relative", elsewhere(false)?),
            ("absolute", elsewhere(true)?),
        ],
        _ => Vec::new(),
    })
}

pub fn prepare(selection: &Selection) -> Result<()> {
    for (section, program) in selection.each() {
        eprintln!("preparing {} for {section:?}", program.name());
        let variant = program.variant();
        match section {
            Section::Cold => _ = variant.build()?,
            Section::Growth => {}
            Section::SwiftOutput => swift::prepare()?,
            Section::Edit | Section::Scale | Section::Explain | Section::Swift => {
                _ = edited(variant)?
            }
            Section::Minsize => minsize::prepare(program)?,
            Section::Warm => _ = (edited(variant)?, checkouts(program)?),
            Section::Thin => _ = edited(variant.thin())?,
            Section::Series | Section::Identity | Section::Lines => _ = series(program)?,
            Section::Hits => _ = (commented(program)?, checkouts(program)?),
            Section::Exact | Section::Dsym => _ = variant.build()?.lld_output()?,
            Section::Runtime => _ = variant.runnable().build()?.lld_output()?,
            Section::Sizes => {
                for level in selection.levels() {
                    let build = variant.at(level).build()?;
                    build.lld_output()?;
                    if LEVELS_WITHOUT_DEAD_STRIP.contains(&level) {
                        build.lld_output_without_dead_strip()?;
                    }
                }
            }
        }
    }
    Ok(())
}

pub fn series_names(program: Program) -> Vec<String> {
    let edits = Edit::series(program).unwrap_or_default();
    edits.into_iter().map(|edit| edit.name).collect()
}
