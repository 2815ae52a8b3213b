//! `make bench` and `make demo`. docs/performance.md gives the method.

mod chart;
mod checks;
mod demo;
mod explained;
mod growth;
mod inputs;
mod instructions;
mod jobs;
mod listings;
mod measure;
mod minsize;
mod results;
mod rows;
mod servers;
mod swift;
mod table;
mod timed;

use anyhow::Result;
use clap::{Args, Parser, ValueEnum};
use ltod_tests::corpus::Program;

use results::Results;
use servers::Servers;

/// Measures ltod beside ld64.lld and Apple's ld64. LTOD_TEST_BIN names the folder of ltod's binaries.
#[derive(Parser)]
enum Cli {
    /// Link libgit2 cold, unchanged and after an edit, beside ld64.lld
    Demo,
    /// Compile all that the sections link, without measuring
    Prepare(Selection),
    /// Measure, merge the figures into docs/benchmark and print the table
    Run {
        #[command(flatten)]
        selection: Selection,
        /// Interleaved rounds of each timed section
        #[arg(long, default_value_t = 3)]
        runs: u32,
    },
    /// Write the table and the chart again from the stored figures
    Report,
    /// Compile a program and print the path of a response file with its link line, but for -o
    Line {
        #[arg(value_parser = program_named)]
        program: Program,
    },
}

#[derive(Args)]
struct Selection {
    /// Only these sections
    #[arg(long, value_delimiter = ',')]
    only: Vec<Section>,
    /// Only these programs of the corpus
    #[arg(long, value_delimiter = ',', value_parser = program_named)]
    programs: Vec<Program>,
    /// Only these optimization levels in the section `sizes`
    #[arg(long, value_delimiter = ',', value_parser = inputs::LEVELS)]
    levels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Section {
    /// Cold links by ltod, ld64.lld and ld64: time, serial part, memory and the projection
    Cold,
    /// Relinks with nothing changed, after one edit, and after a restart
    Edit,
    /// Relinks through the series of edits to libgit2 and SPIRV-Tools
    Series,
    /// ld64.lld with ThinLTO: cold, then unchanged and after an edit with its cache warm
    Thin,
    /// The generated program at 1x and 10x, cold and after one edit
    Scale,
    /// Very many frameworks, mentions of an archive, export patterns and native objects, at 1x and 10x
    Growth,
    /// At -Oz: cold links, edits and sizes beside every peer's, and the dictionary at 1x and 10x
    Minsize,
    /// The Swift program, cold and after one edit
    Swift,
    /// The Swift program in each of its builds: what it prints, its size and its dSYM (not timed)
    SwiftOutput,
    /// Shards reused after moved lines and in another checkout (not timed)
    Hits,
    /// Sizes and exports beside lld's, at each level, and without -dead_strip (not timed)
    Sizes,
    /// Exact mode's code, and symbol resolution, beside lld's (not timed)
    Exact,
    /// The dSYM beside lld's (not timed)
    Dsym,
    /// Each relink of the series beside a cold link on an empty server (not timed)
    Identity,
    /// Each relink of the series beside shards compiled with their real lines (not timed)
    Lines,
    /// A fresh server that shares only a bucket with one that CI warmed (not timed)
    Warm,
    /// `ltoctl explain` with half of the modules native, and after an edit (not timed)
    Explain,
    /// Instructions that the linked Lua, QuickJS and SPIRV-Tools execute (not timed)
    Runtime,
}

impl Selection {
    /// Whether `section` is to be measured on `program`.
    fn has(&self, section: Section, program: Program) -> bool {
        (self.only.is_empty() || self.only.contains(&section))
            && (self.programs.is_empty() || self.programs.contains(&program))
            && inputs::programs(section).contains(&program)
    }

    fn each(&self) -> impl Iterator<Item = (Section, Program)> {
        let sections = Section::value_variants().iter();
        sections
            .flat_map(|&section| inputs::programs(section).iter().map(move |&p| (section, p)))
            .filter(|&(section, program)| self.has(section, program))
    }

    fn levels(&self) -> impl Iterator<Item = &'static str> {
        let is_chosen = |level: &&str| self.levels.iter().any(|chosen| chosen == level);
        let all = inputs::LEVELS.into_iter();
        all.filter(move |level| self.levels.is_empty() || is_chosen(level))
    }
}

fn program_named(name: &str) -> Result<Program, String> {
    let mut programs = Program::REAL
        .into_iter()
        .chain(inputs::GENERATED)
        .chain([Program::RegexParser]);
    let program = programs.find(|program| program.name() == name);
    program.ok_or_else(|| "the corpus has no such program".into())
}

fn main() -> Result<()> {
    match Cli::parse() {
        Cli::Demo => demo::run(),
        Cli::Prepare(selection) => inputs::prepare(&selection),
        Cli::Run { selection, runs } => {
            inputs::prepare(&selection)?;
            let (mut results, mut servers) = (Results::default(), Servers::default());
            for _ in 0..runs {
                timed::round(&selection, &mut servers, &mut results)?;
            }
            checks::run(&selection, &mut servers, &mut results)?;
            report()
        }
        Cli::Report => report(),
        Cli::Line { program } => {
            println!("{}", program.variant().build()?.response_file().display());
            Ok(())
        }
    }
}

fn report() -> Result<()> {
    let results = Results::stored()?;
    let tables = table::markdown(&results);
    table::publish(&tables)?;
    std::fs::write(results::folder().join("chart.svg"), chart::svg(&results))?;
    print!("{tables}");
    Ok(())
}
