//! The link server: the gRPC service around the store, the executor and the link pipeline.

mod access;
mod admin;
mod admission;
mod audit;
mod cli;
mod endpoints;
#[doc(hidden)]
pub mod fuzz;
mod limits;
mod links;
mod listeners;
mod logging;
mod metrics;
mod remote;
mod results;
mod serve;
mod session;
mod settings;
mod state;
mod stats;
mod status;
mod verify;

use std::process::ExitCode;

use ltod_exec::{Host, ThisHost};

use crate::cli::Command;

/// Does what the command line says.
pub fn run() -> anyhow::Result<ExitCode> {
    match cli::parse()? {
        Command::Serve(settings) => {
            ThisHost::use_huge_pages(false);
            serve::run(*settings).map(|()| ExitCode::SUCCESS)
        }
        Command::Verify { data_dir } => verify::run(&data_dir).map(|()| ExitCode::SUCCESS),
        Command::Worker(worker) => Ok(worker.run(
            |declared| state::code_identity(declared).worker,
            ltod_llvm::run_worker,
        )),
    }
}
