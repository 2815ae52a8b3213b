//! One linker invocation, the same way for ltod and for the linkers it is compared with.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Outcome, Run, Target};

/// Made by `Project::ltod`, `shim`, `lld` or `ld64`. The command line is
/// [`Target::link_flags`], then the arguments given here.
#[must_use = "a link does nothing until it is run"]
pub struct Link {
    command: Command,
    target_flags: Vec<String>,
    args: Vec<OsString>,
    report: Option<PathBuf>,
}

impl Link {
    pub(crate) fn new(command: Command, target: Target) -> Self {
        Self {
            command,
            target_flags: target.link_flags(),
            args: Vec::new(),
            report: None,
        }
    }

    pub(crate) fn reporting_in(mut self, folder: &Path) -> Self {
        static LINKS: AtomicUsize = AtomicUsize::new(0);
        let number = LINKS.fetch_add(1, Ordering::Relaxed);
        let report = folder.join(format!("report-{number}.json"));
        self.command.env("LTOD_REPORT", &report);
        self.report = Some(report);
        self
    }

    /// Leaves out the target's flags, so that the test gives the whole command line.
    pub fn bare(mut self) -> Self {
        self.target_flags.clear();
        self
    }

    /// Adds the whitespace-separated words of `line`.
    pub fn line(self, line: &str) -> Self {
        self.args(line.split_whitespace())
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        self.args.extend(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Forces a shard for each function.
    pub fn many_shards(self) -> Self {
        self.env("LTOD_SHARD_SIZE", "1")
    }

    /// The command itself, for a test that spawns or signals it.
    pub fn into_command(mut self) -> Command {
        self.command.args(self.target_flags).args(self.args);
        self.command
    }

    /// Runs the link, whatever comes of it.
    #[track_caller]
    pub fn run(mut self) -> Outcome {
        let report = self.report.take();
        let mut outcome = self.into_command().outcome();
        if let Some(json) = report.and_then(|path| fs::read(path).ok()) {
            outcome.report = serde_json::from_slice(&json).expect("the report is JSON");
        }
        outcome
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.run().assert_success()
    }

    #[track_caller]
    pub fn fails(self) -> Outcome {
        self.run().assert_failure()
    }
}
