//! Running a command to its end and looking at what it left.

use std::process::{Command, ExitStatus};

use serde_json::Value;

/// A finished command.
#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// The JSON report, after a link through the shim that wrote one; otherwise `Value::Null`.
    pub report: Value,
    command: String,
}

impl Outcome {
    /// The exit code. Panics if a signal ended the command.
    #[track_caller]
    pub fn code(&self) -> i32 {
        let Some(code) = self.status.code() else {
            panic!("killed: {}", self.describe());
        };
        code
    }

    /// A counter of the report, such as `shards` or `uploaded_blobs`.
    #[track_caller]
    pub fn count(&self, name: &str) -> u64 {
        let Some(count) = self.report[name].as_u64() else {
            panic!("no count `{name}` in the report {}", self.report);
        };
        count
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert!(self.status.success(), "{}", self.describe());
        self
    }

    /// Asserts that the command reported a failure, rather than succeeding or crashing.
    #[track_caller]
    pub fn assert_failure(self) -> Self {
        assert_ne!(self.code(), 0, "should fail: {}", self.describe());
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn assert_says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "`{text}` is not in the diagnostics of {}",
            self.describe()
        );
        self
    }

    fn describe(&self) -> String {
        format!(
            "{}\n{}\n--- stdout\n{}--- stderr\n{}",
            self.command, self.status, self.stdout, self.stderr
        )
    }
}

/// Runs a [`Command`] to its end.
pub trait Run {
    fn outcome(&mut self) -> Outcome;

    #[track_caller]
    fn succeeds(&mut self) -> Outcome {
        self.outcome().assert_success()
    }
}

impl Run for Command {
    #[track_caller]
    fn outcome(&mut self) -> Outcome {
        let command = format!("{self:?}");
        let output = match self.output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {command}: {error}"),
        };
        Outcome {
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            report: Value::Null,
            command,
        }
    }
}
