//! The user's own linker, which takes over whole links and finishes others.

mod archive;
mod finish;
mod mirror;
pub mod tally;

use std::{ffi::OsString, os::unix::process::CommandExt, path::Path, process::Command};

pub use finish::Finish;

/// Set for that linker, so that a shim which finds itself in that role stops the loop.
pub const NESTING_VARIABLE: &str = "LTOD_IS_USER_LINKER";

/// Becomes the linker, with the original arguments. Returns only if it cannot be run.
pub fn hand_over(linker: &Path, arguments: &[OsString]) -> anyhow::Error {
    cannot_run(linker, command(linker).args(arguments).exec())
}

fn command(linker: &Path) -> Command {
    let mut command = Command::new(linker);
    command.env(NESTING_VARIABLE, "1").env_remove("LTOD_TOKEN");
    command
}

fn cannot_run(linker: &Path, error: std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("cannot run {} (LTOD_LINKER): {error}", linker.display())
}

/// The line in which a Mach-O linker names itself.
pub fn version(linker: &Path) -> anyhow::Result<String> {
    // lld says nothing about itself until it has a target.
    let arguments = "-v -arch arm64 -platform_version macos 11 11 -o /dev/null".split(' ');
    let ran = command(linker).args(arguments).output()?;
    let text = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    let line = text
        .lines()
        .find(|line| line.contains("PROGRAM:ld") || line.contains("LLD "));
    let line =
        line.ok_or_else(|| anyhow::anyhow!("it is no other Mach-O linker: {}", text.trim()))?;
    Ok(line.to_owned())
}
