//! The user's own linker, which takes over whole links and finishes others.

mod aliases;
mod dialect;
mod finish;
mod mirror;
pub mod tally;

use std::{
    ffi::OsString,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Output},
    rc::Rc,
};

use anyhow::Result;
use tempfile::NamedTempFile;

use self::dialect::Dialect;
pub use self::finish::Finish;
use crate::{
    cleanup::{Watch, watched},
    command_line::{CommandLine, response_file},
    target::Target,
};

/// Set for that linker, so that a shim which finds itself in that role stops the loop.
pub const NESTING_VARIABLE: &str = "LTOD_IS_USER_LINKER";

/// As much as the shim has made of its arguments.
pub struct Parsed {
    pub line: Rc<CommandLine>,
    /// The inputs that were found.
    pub paths: Vec<String>,
}

pub struct WholeLink {
    linker: PathBuf,
    command: Command,
    /// Holds the arguments, where those are not the original ones.
    translated: Option<(NamedTempFile, Watch)>,
}

pub fn whole_link(
    linker: &Path,
    arguments: &[OsString],
    parsed: Option<&Parsed>,
) -> Result<WholeLink> {
    let dialect = Dialect::of(linker);
    let words = parsed.and_then(|Parsed { line, paths }| {
        dialect.translate(line, Target::infer(line, paths).ok().as_ref())
    });
    let (mut command, mut translated) = (command(linker), None);
    if let Some(words) = words {
        let (file, _) = translated.insert(watched(|| NamedTempFile::with_prefix("ltod-"))?);
        std::fs::write(&file, response_file::join(&words))?;
        command.arg(format!("@{}", file.path().display()));
    } else {
        command.args(arguments);
    }
    let linker = linker.to_owned();
    Ok(WholeLink {
        linker,
        command,
        translated,
    })
}

impl WholeLink {
    /// Becomes the linker, unless there is a file to remove afterwards.
    pub fn take_over(mut self) -> Result<ExitCode> {
        let status = match self.translated {
            Some(_) => self.command.status(),
            None => Err(self.command.exec()),
        };
        let status = status.map_err(|error| cannot_run(&self.linker, error))?;
        Ok(status
            .code()
            .map_or(ExitCode::FAILURE, |code| (code as u8).into()))
    }

    pub fn output(mut self) -> Result<Output> {
        (self.command.output()).map_err(|error| cannot_run(&self.linker, error))
    }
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
