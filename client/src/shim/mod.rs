//! `ld64.ltod`: decides who does a link, and reports how it went.

mod link;

use std::{env, ffi::OsString, process::ExitCode, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use ltod_shared::ld64::Fate;

use crate::{
    command_line::CommandLine,
    failure::{Cause, Handover},
    inputs, job,
    outputs::staged::Staged,
    probes,
    report::{LinkedBy, Report},
    search::Search,
    settings::{Settings, sources::Sources},
    statistics,
    target::Target,
    text,
    user_linker::{self, tally},
};
use link::{Ending, Link};

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    run(&arguments).unwrap_or_else(|error| {
        text::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let started = Instant::now();
    ensure!(
        env::var_os(user_linker::NESTING_VARIABLE).is_none(),
        "LTOD_LINKER leads back to ld64.ltod; it must name another linker"
    );
    let sources = Sources::load()?;
    sources.warnings.iter().for_each(text::warning);
    let mut shim = Shim {
        settings: Settings::new(&sources)?,
        report: Report::default(),
        started,
    };
    let result = CommandLine::parse(arguments).and_then(|line| shim.link(&line));
    match &result {
        Err(error) if error.is::<Handover>() => Err(shim.hand_over(error, arguments)),
        _ => {
            shim.write_report();
            result
        }
    }
}

struct Shim {
    settings: Settings,
    report: Report,
    started: Instant,
}

impl Shim {
    fn link(&mut self, line: &CommandLine) -> Result<ExitCode> {
        let mut search = Search::new(line);
        if probes::answer(line, &search)? {
            return Ok(ExitCode::SUCCESS);
        }
        job::check_flags(line)?;
        if line.inputs().next().is_none() || probes::is_driver_probe(line) {
            bail!("no object files to link");
        }
        let paths: Result<Vec<_>> = line.inputs().map(|input| search.input(input)).collect();
        let paths = paths.inspect_err(|_| search.warnings.iter().for_each(text::warning))?;
        if self.settings.linker.is_some() && !paths.iter().any(|path| inputs::holds_bitcode(path)) {
            return Err(Cause::NoBitcode.because("the link has no bitcode"));
        }
        let target = Target::infer(line, &paths)?;
        let finish_locally = self.finishes_locally(line)?;
        if !finish_locally {
            give_warnings(line, &search)?;
        }
        self.report.time("parse", self.started);
        let (settings, report) = (&self.settings, &mut self.report);
        let link = Link {
            settings,
            line,
            paths: &paths,
            target: &target,
            finish_locally,
        };
        let Ending::Linked(summary) = link.run(&mut search, report)? else {
            return Ok(ExitCode::FAILURE);
        };
        if line.has("-print_statistics") {
            self.note_total();
            let size = std::fs::metadata(line.output()).map_or(0, |output| output.len());
            text::print_stderr(statistics::format(&self.report, &summary, size));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn finishes_locally(&mut self, line: &CommandLine) -> Result<bool> {
        let flag = line.first_with(Fate::LocalFinish);
        let reason = flag.map(|flag| format!("ltod's own emitter cannot honour {}", flag.name()));
        if reason.is_none() && !self.settings.emit_locally {
            return Ok(false);
        }
        let why = reason.as_deref().unwrap_or("LTOD_EMIT is local");
        ensure!(
            self.settings.linker.is_some(),
            "{why}; set LTOD_LINKER to a linker that can finish the link"
        );
        if reason.is_some() {
            let _ = tally::add(&self.settings.dir, Cause::Flag);
        }
        self.report.linked_by = LinkedBy::LocalFinish;
        self.report.fallback = reason;
        Ok(true)
    }

    /// Becomes the user's linker. Returns only where that is not possible or not allowed.
    fn hand_over(&mut self, error: &anyhow::Error, arguments: &[OsString]) -> anyhow::Error {
        let Handover { cause, reason } = error.downcast_ref().expect("the caller checked");
        let reason = match cause {
            Cause::Server => format!("cannot use {}: {reason}", self.settings.server_name()),
            _ => format!("{error:#}"),
        };
        let is_allowed = self.settings.fallback || *cause != Cause::Server;
        let Some(linker) = self.settings.linker.clone().filter(|_| is_allowed) else {
            self.write_report();
            return if is_allowed {
                anyhow::anyhow!("{reason} (and LTOD_LINKER names no linker to take over)")
            } else {
                anyhow::anyhow!("{reason} (and LTOD_FALLBACK is off)")
            };
        };
        if *cause != Cause::NoBitcode {
            text::warning(format_args!("{reason}; linking with {}", linker.display()));
        }
        // The count is a convenience, and LTOD_DIR may be read-only in a build's sandbox.
        let _ = tally::add(&self.settings.dir, *cause);
        self.report.linked_by = LinkedBy::UserLinker;
        self.report.fallback = Some(reason);
        self.write_report();
        user_linker::hand_over(&linker, arguments)
    }

    fn note_total(&mut self) {
        self.report.phases_ms.remove("total");
        self.report.time("total", self.started);
    }

    fn write_report(&mut self) {
        self.note_total();
        let write = |path: &std::path::Path| {
            let json = serde_json::to_string_pretty(&self.report)? + "\n";
            let path = path.to_str().context("the report's path is not UTF-8")?;
            Staged::holding(path, json.as_bytes())?.commit()
        };
        if let Some(Err(error)) = self.settings.report.as_deref().map(write) {
            text::warning(format_args!("{error:#}"));
        }
    }
}

/// The shim's own warnings about the command line, under the same flags as the server's.
fn give_warnings(line: &CommandLine, search: &Search) -> Result<()> {
    let mut warnings = search.warnings.clone();
    if line.is_on("-warn_duplicate_libraries", "-no_warn_duplicate_libraries") {
        let mut libraries: Vec<_> = line.each("-l").collect();
        libraries.sort_unstable();
        let repeated = libraries
            .chunk_by(PartialEq::eq)
            .filter(|uses| uses.len() > 1);
        warnings.extend(repeated.map(|uses| format!("ignoring duplicate library -l{}", uses[0])));
    }
    if let Some(first) = warnings.first().filter(|_| line.has("-fatal_warnings")) {
        bail!("{first} (a warning, but -fatal_warnings is given)");
    }
    if !line.has("-w") {
        warnings.iter().for_each(text::warning);
    }
    Ok(())
}
