//! The first thing that runs in each of the server's child processes.
//!
//! On Linux a child confines itself before it reads any input. By then its libraries are loaded, so
//! a worker can give up the toolchain's files too, and the right to start any program.

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use ltod_jobs::{MODULE_FOLDER, frame};
use ltod_shared::{Digest, Key};

use rustix::process::{Resource, Rlimit, setrlimit};

use crate::{Executable, Host, ThisHost, host::Permissions};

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

    /// From the scratch folder. `emitter` is that program and its libraries.
    pub fn permissions<'a>(self, emitter: impl Iterator<Item = &'a PathBuf>) -> Permissions {
        let scratch = PathBuf::from(".");
        match self {
            Self::Compile => Permissions {
                read: vec![MODULE_FOLDER.into()],
                ..Permissions::default()
            },
            Self::Inspect | Self::Optimize => Permissions {
                read: vec![scratch],
                ..Permissions::default()
            },
            Self::Emit => Permissions {
                read: vec![scratch],
                write: vec![OUTPUT_FOLDER.into()],
                run: emitter.cloned().collect(),
            },
        }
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
    /// The server's --llvm-identity
    #[arg(long, value_name = "NAME")]
    llvm_identity: Option<String>,
    /// The emitter
    #[arg(long, value_name = "FILE", required_if_eq("role", "emit"))]
    program: Option<PathBuf>,
    /// A file that the emitter needs in order to start
    #[arg(long, value_name = "FILE")]
    library: Vec<PathBuf>,
}

impl WorkerArgs {
    /// Confines this process, then becomes the emitter or runs `work`. Call it before starting a
    /// thread, which would stay free. `code` gives the worker's part of
    /// [`ExecutorConfig::code_identity`] for an `--llvm-identity`.
    ///
    /// [`ExecutorConfig::code_identity`]: crate::ExecutorConfig::code_identity
    pub fn run(self, code: fn(Option<&str>) -> Key, work: fn() -> ExitCode) -> ExitCode {
        ThisHost::use_huge_pages(true);
        let ready = self.check_identity(code).and_then(|()| self.confine());
        let finished = ready.and_then(|()| match &self.program {
            Some(program) => Err(become_emitter(program)?.into()),
            None => Ok(work()),
        });
        finished.unwrap_or_else(|error| {
            eprintln!("{error:#}");
            ExitCode::from(CANNOT_START)
        })
    }

    fn check_identity(&self, code: fn(Option<&str>) -> Key) -> Result<()> {
        if let Some(wanted) = self.identity {
            let declared = self.llvm_identity.as_deref();
            let own = Executable::running()?.identity(code(declared), declared)?;
            ensure!(
                own == Key(wanted),
                "this worker has another ltod or another LLVM than the server"
            );
        }
        Ok(())
    }

    fn confine(&self) -> Result<()> {
        if let Some(server) = self.server {
            ThisHost::die_with(server)?;
            // A core dump would hold a team's code, outside the store and its limits.
            let none = Rlimit {
                current: Some(0),
                maximum: Some(0),
            };
            setrlimit(Resource::Core, none)?;
        }
        match self.role {
            Some(role) if !self.unconfined => {
                let emitter = self.program.iter().chain(&self.library);
                ThisHost::confine(&role.permissions(emitter)).context("cannot enter the sandbox")
            }
            _ => Ok(()),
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
