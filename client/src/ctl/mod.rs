//! `ltoctl`: looks at and controls the server that the shim would use.

mod audit;
mod cache;
mod compare;
mod config;
mod doctor;
mod links;
mod options;
mod replay;
mod request;
mod setup;
mod stats;
mod stop;
mod warm;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    explain,
    settings::{self, Settings, sources::Sources},
    size, text,
};

/// Looks at and controls the ltod server that links from this folder would use.
#[derive(Parser)]
#[command(name = "ltoctl", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Another namespace than your token's, over LTOD_NAMESPACE; needs the admin role
    #[arg(long, global = true, value_name = "NAME", value_parser = namespace)]
    namespace: Option<String>,
}

fn namespace(text: &str) -> Result<String> {
    settings::printable(text).context("a namespace holds letters, digits, `-` and `_`")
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
    /// Show whose bytes an output is made of, and what made it grow
    Size(size::Arguments),
    /// List the server's running and recent links
    Links(links::Links),
    /// End a running link; its build goes on with the next place to link
    Cancel {
        /// From `ltoctl links`
        link_id: String,
    },
    /// Show what each namespace has cached and pinned, or unpin or clear
    Cache(cache::Cache),
    /// Link a recording with the caches and without, and compare the bytes
    Audit(audit::Audit),
    /// Link a sample on the configured server and on the per-user one, and compare the bytes
    Compare(compare::Compare),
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
    run(Arguments::parse()).map_or_else(
        |error| {
            text::print_stderr(format!("ltoctl: error: {error:#}\n"));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(Arguments { command, namespace }: Arguments) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let settings = || {
        let settings = Settings::new(&sources()?)?;
        anyhow::Ok(Settings {
            namespace: namespace.or(settings.namespace),
            ..settings
        })
    };
    text::print_stdout(match command {
        Command::Stats { json } => runtime.block_on(stats::show(&settings()?, json))?,
        Command::Stop => runtime.block_on(stop::run(&settings()?))?,
        Command::Links(links) => runtime.block_on(links.run(&settings()?))?,
        Command::Cancel { link_id } => runtime.block_on(links::cancel(link_id, &settings()?))?,
        Command::Cache(cache) => runtime.block_on(cache.run(&settings()?))?,
        Command::Audit(audit) => runtime.block_on(audit.run(&settings()?))?,
        Command::Compare(compare) => runtime.block_on(compare.run(&settings()?))?,
        Command::Doctor => return runtime.block_on(doctor::run(&settings()?)),
        Command::Config => config::show(&sources()?)?,
        Command::Setup { build_system } => setup::instructions(build_system)?,
        Command::Warm(warm) => runtime.block_on(warm.run(&settings()?))?,
        Command::Replay(replay) => runtime.block_on(replay.run(&settings()?))?,
        Command::Completions { shell } => completions(shell)?,
        Command::Man { folder } => return write_man_pages(&folder),
        Command::Explain(arguments) => explain::run(&arguments, &settings()?.dir)?,
        Command::Size(arguments) => return size::run(&arguments, &settings()?.dir),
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
