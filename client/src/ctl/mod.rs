//! `ltoctl`: looks at and controls the server that the shim would use.

mod admin;
mod config;
mod doctor;
mod options;
mod replay;
mod request;
mod setup;
mod stats;
mod warm;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    explain,
    settings::{Settings, sources::Sources},
    text,
};

/// Looks at and controls the ltod server that links from this folder would use.
#[derive(Parser)]
#[command(name = "ltoctl", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show hit rates, bytes and time saved, the cache's size, and how often links went to your own linker
    Stats {
        /// Print the counters as JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what LTO did for an output, and why its link was not a hit
    Explain(explain::Arguments),
    /// Let the server finish its links, then stop it
    Stop,
    /// Check the server, access to it and your own linker, and say how to fix each
    Doctor,
    /// Show each setting and where it comes from
    Config,
    /// Print what to paste into a build system so that it links with ltod
    Setup { build_system: setup::BuildSystem },
    /// List the linker options that ld64.ltod knows, and who acts on each
    Options,
    /// Fill the server's cache from recorded links, at low priority
    Warm(warm::Warm),
    /// Run recorded links again, on any machine
    Replay(replay::Replay),
    /// Print a script that completes ltoctl's arguments in a shell
    Completions { shell: clap_complete::Shell },
    /// Write ltoctl's man pages into a folder
    Man { folder: PathBuf },
}

pub fn main() -> ExitCode {
    run(Arguments::parse().command).map_or_else(
        |error| {
            text::print_stderr(format!("ltoctl: error: {error:#}\n"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let settings = || Settings::new(&sources()?);
    text::print_stdout(match command {
        Command::Stats { json } => runtime.block_on(stats::show(&settings()?, json))?,
        Command::Stop => runtime.block_on(admin::stop(&settings()?))?,
        Command::Doctor => return runtime.block_on(doctor::run(&settings()?)),
        Command::Config => config::show(&sources()?)?,
        Command::Setup { build_system } => setup::instructions(build_system)?,
        Command::Warm(warm) => runtime.block_on(warm.run(&settings()?))?,
        Command::Replay(replay) => runtime.block_on(replay.run(&settings()?))?,
        Command::Completions { shell } => completions(shell)?,
        Command::Man { folder } => return write_man_pages(&folder),
        Command::Explain(arguments) => explain::run(&arguments, &settings()?.dir)?,
        Command::Options => options::reference(),
    });
    Ok(())
}

fn completions(shell: clap_complete::Shell) -> Result<String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ltoctl", &mut script);
    Ok(String::from_utf8(script)?)
}

fn write_man_pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
        .with_context(|| format!("cannot write in {}", folder.display()))
}

fn sources() -> Result<Sources> {
    let sources = Sources::load()?;
    for warning in &sources.warnings {
        text::print_stderr(format!("ltoctl: warning: {warning}\n"));
    }
    Ok(sources)
}
