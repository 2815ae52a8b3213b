//! `ltoctl`: looks at and controls the server that the shim would use.

mod admin;
mod config;
mod doctor;
mod options;
mod setup;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{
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
    /// Show hit rates, the cache's size, and how often links went to your own linker
    Stats {
        /// Print the counters as JSON
        #[arg(long)]
        json: bool,
    },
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
        Command::Stats { json } => runtime.block_on(admin::stats(&settings()?, json))?,
        Command::Stop => runtime.block_on(admin::stop(&settings()?))?,
        Command::Doctor => return runtime.block_on(doctor::run(&settings()?)),
        Command::Config => config::show(&sources()?)?,
        Command::Setup { build_system } => setup::instructions(build_system)?,
        Command::Options => options::reference(),
    });
    Ok(())
}

fn sources() -> Result<Sources> {
    let sources = Sources::load()?;
    for warning in &sources.warnings {
        text::print_stderr(format!("ltoctl: warning: {warning}\n"));
    }
    Ok(sources)
}
