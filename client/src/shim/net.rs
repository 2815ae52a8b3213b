//! The user's linker: it takes over what ltod cannot link, and judges what ltod has refused.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::{Result, anyhow};
use ltod_proto::{Refusal, Summary};

use super::{
    Shim,
    link::{Finisher, Link},
};
use crate::{
    failure::{Cause, Handover, Refused},
    history::History,
    report::{LinkedBy, Report, Status},
    search::Search,
    text,
    user_linker::{self, WholeLink, tally},
};

impl Shim {
    /// Becomes the user's linker where it can.
    pub(super) fn hand_over(
        &mut self,
        error: &anyhow::Error,
        arguments: &[OsString],
    ) -> Result<ExitCode> {
        let Handover { cause, reason, .. } = error.downcast_ref().expect("the caller checked");
        let reason = match cause {
            Cause::Server => format!("cannot use {}: {reason}", self.settings.server_name()),
            _ => format!("{error:#}"),
        };
        let is_allowed = self.settings.fallback || *cause != Cause::Server;
        let Some(linker) = self.settings.linker.clone().filter(|_| is_allowed) else {
            let error = match is_allowed {
                true => anyhow!("{reason} (and LTOD_LINKER names no linker to take over)"),
                false => anyhow!("{reason} (and LTOD_FALLBACK is off)"),
            };
            self.report.error = Some(error.to_string());
            self.write_report();
            return Err(error);
        };
        if *cause != Cause::NoBitcode {
            text::warning(format_args!("{reason}; linking with {}", linker.display()));
        }
        self.note_fallback(LinkedBy::UserLinker, *cause, reason);
        self.report.status = Status::HandedOver;
        self.write_report();
        self.whole_link(&linker, arguments)?.take_over()
    }

    /// After the emitter has refused a link, the user's linker gets the generated code.
    pub(super) fn finish_instead(
        &mut self,
        link: Link,
        search: &mut Search,
        refused: Refused,
    ) -> Result<Summary> {
        let has_code = matches!(refused.stage, Some(Refusal::Emitter | Refusal::Undefined));
        if !has_code || self.judge().is_none() {
            return Err(refused.into());
        }
        // Code that is fit for any linker must be compiled again. A trial needs none.
        if refused.stage == Some(Refusal::Undefined) {
            let trial = Link {
                finisher: Finisher::Trial,
                ..link
            };
            if trial
                .run(search, &mut Report::default())
                .is_err_and(|it| it.is::<Refused>())
            {
                return Err(refused.settled(&[]).into());
            }
        }
        let finish = Link {
            finisher: Finisher::User,
            ..link
        };
        match finish
            .run(search, &mut self.report)
            .map_err(anyhow::Error::downcast::<Refused>)
        {
            Ok(summary) => {
                self.admit_fault(LinkedBy::LocalFinish, &refused);
                Ok(summary)
            }
            Err(Ok(too)) => Err(refused.settled(&too.stderr).into()),
            Err(Err(error)) => Err(error),
        }
    }

    /// Where there is no generated code, it gets the original line.
    pub(super) fn appeal(
        &mut self,
        mut refused: Refused,
        arguments: &[OsString],
    ) -> Result<ExitCode> {
        if let Some(linker) = self.judge().filter(|_| refused.stage.is_some()) {
            // One that cannot be run must not hide the error.
            match self
                .whole_link(&linker, arguments)
                .and_then(WholeLink::output)
            {
                Ok(ran) if ran.status.success() => {
                    text::print_stdout(&ran.stdout);
                    text::print_stderr(&ran.stderr);
                    self.admit_fault(LinkedBy::UserLinker, &refused);
                    return Ok(ExitCode::SUCCESS);
                }
                // Its LLVM is another, so it may have failed for another reason.
                Ok(ran) if refused.stage == Some(Refusal::Llvm) => {
                    refused = refused.settled(&ran.stderr)
                }
                Ok(_) => {}
                Err(error) => text::warning(format_args!("{error:#}")),
            }
        }
        self.report.error = Some(refused.to_string());
        text::print_stdout(&refused.stdout);
        text::print_stderr(&refused.stderr);
        Ok(ExitCode::FAILURE)
    }

    pub(super) fn note_fallback(&mut self, by: LinkedBy, cause: Cause, reason: String) {
        // The count is a convenience, and LTOD_DIR may be read-only in a build's sandbox.
        let _ = tally::add(&self.settings.dir, cause);
        self.report.linked_by = by;
        self.report.fallback = Some(reason);
        self.report.fallback_cause = Some(cause.name());
        if let (LinkedBy::UserLinker, Some(parsed)) = (by, &self.parsed) {
            let _ = History::new(&self.settings.dir)
                .note_elsewhere(parsed.line.final_output(), &self.report);
        }
    }

    fn admit_fault(&mut self, by: LinkedBy, refused: &Refused) {
        let linker = self.judge().unwrap_or_default();
        text::warning(format_args!(
            "{} has linked what ltod refused, which is a fault of ltod's: {refused}",
            linker.display()
        ));
        self.note_fallback(by, Cause::Fault, refused.to_string());
    }

    fn judge(&self) -> Option<PathBuf> {
        self.settings
            .linker
            .clone()
            .filter(|_| self.settings.fallback)
    }

    fn whole_link(&self, linker: &std::path::Path, arguments: &[OsString]) -> Result<WholeLink> {
        user_linker::whole_link(linker, arguments, self.parsed.as_ref())
    }
}
