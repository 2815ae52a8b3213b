//! The first thing that runs in each of the server's child processes.
//!
//! A child confines itself before it reads any input. By then its libraries are loaded, so a
//! worker can give up the toolchain's files too, and the right to start any program.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use ltod_jobs::{MODULE_FOLDER, frame};
use ltod_shared::{Digest, Key};

use crate::{
    Program,
    linux::{self, Permissions},
};

/// The only folder, within a link's scratch folder, that the emitter may write.
pub(crate) const OUTPUT_FOLDER: &str = "out";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Role {
    Inspect,
    Optimize,
    Compile,
    Emit,
}

impl Role {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Inspect => "the LLVM worker that reads bitcode",
            Self::Optimize => "the LLVM worker that optimizes the program",
            Self::Compile => "the LLVM worker that generates code",
            Self::Emit => "the emitter, ld64.lld,",
        }
    }
}

/// The arguments of `ltod worker`. The working directory is the link's scratch folder.
#[derive(Clone, Debug, clap::Args)]
pub struct WorkerArgs {
    /// Give up whatever this kind of job does not need
    #[arg(long)]
    role: Option<Role>,
    /// Keep every right, because the host has no sandbox
    #[arg(long)]
    unconfined: bool,
    /// Die with this parent process
    #[arg(long, value_name = "PID")]
    server: Option<u32>,
    /// Refuse to work unless this program and its LLVM have this identity
    #[arg(long, value_name = "HASH")]
    identity: Option<Digest>,
    /// The emitter
    #[arg(long, value_name = "FILE", required_if_eq("role", "emit"))]
    program: Option<PathBuf>,
    /// A file that the emitter needs in order to start
    #[arg(long, value_name = "FILE")]
    library: Vec<PathBuf>,
}

impl WorkerArgs {
    /// Confines this process, then becomes the emitter or runs `work`, which gets the only file
    /// that it can write. Call it before starting a thread, which would stay free. `code` is the worker's
    /// part of [`ExecutorConfig::code_identity`].
    ///
    /// [`ExecutorConfig::code_identity`]: crate::ExecutorConfig::code_identity
    pub fn run(self, code: Key, work: impl FnOnce(File) -> ExitCode) -> ExitCode {
        linux::use_huge_pages(true);
        let ready = self.check_identity(code).and_then(|()| self.confine());
        let finished = ready.and_then(|()| match &self.program {
            Some(program) => Err(become_emitter(program)?.into()),
            None => Ok(work(linux::file_in_memory()?)),
        });
        finished.unwrap_or_else(|error| {
            eprintln!("{error:#}");
            ExitCode::from(CANNOT_START)
        })
    }

    fn check_identity(&self, code: Key) -> Result<()> {
        if let Some(wanted) = self.identity {
            let own = Program::running()?.identity(code)?;
            ensure!(
                own == Key(wanted),
                "this worker has another ltod or another LLVM than the server"
            );
        }
        Ok(())
    }

    fn confine(&self) -> Result<()> {
        if let Some(server) = self.server {
            linux::subordinate_to(server)?;
        }
        match self.role {
            Some(role) if !self.unconfined => {
                linux::confine(&self.permissions(role)).context("cannot enter the sandbox")
            }
            _ => Ok(()),
        }
    }

    fn permissions(&self, role: Role) -> Permissions {
        let scratch = PathBuf::from(".");
        match role {
            // `.incbin` can reach no file there without naming its contents, by their digest.
            Role::Compile => Permissions {
                read: vec![MODULE_FOLDER.into()],
                ..Permissions::default()
            },
            Role::Inspect | Role::Optimize => Permissions {
                read: vec![scratch],
                ..Permissions::default()
            },
            Role::Emit => Permissions {
                read: vec![scratch],
                write: vec![OUTPUT_FOLDER.into()],
                run: self.program.iter().chain(&self.library).cloned().collect(),
            },
        }
    }
}

/// The exit code of a child that never reached its job. The emitter's own errors exit with 1.
pub const CANNOT_START: u8 = 125;

/// The arguments come on standard input, so that this process can start before they are known.
/// Returns only to say why it could not.
fn become_emitter(program: &Path) -> Result<io::Error> {
    let args: Vec<OsString> = frame::read(&mut io::stdin())?.context("no link to emit")?;
    Ok(Command::new(program).arg0("ld64.lld").args(args).exec())
}
