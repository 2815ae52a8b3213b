//! `ld64.ltod`: decides who does a link, and reports how it went.

mod link;
mod net;
mod size_limit;

use std::{env, ffi::OsString, process::ExitCode, rc::Rc, time::Instant};

use anyhow::{Result, bail, ensure};
use ltod_shared::ld64::Fate;
use ltod_shared::ld64::flag;

use crate::{
    command_line::CommandLine,
    failure::{Cause, Handover, Refused},
    inputs, job,
    outputs::staged,
    probes,
    remote::outage,
    report::{LinkedBy, Report, Status},
    search::Search,
    settings::{Settings, sources::Sources},
    statistics,
    target::Target,
    text,
    user_linker::{self, Parsed},
};
use link::{Finisher, Link};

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
    if arguments == [outage::WATCH_ARGUMENT] {
        return outage::watch(&Settings::new(&sources)?).map(|()| ExitCode::SUCCESS);
    }
    sources.warnings.iter().for_each(text::warning);
    let mut shim = Shim {
        settings: Settings::new(&sources)?,
        report: Report::default(),
        parsed: None,
        started,
    };
    let line = CommandLine::parse_leniently(arguments).map_err(Refused::by_shim);
    let result = line.and_then(|line| shim.link(&Rc::new(line)));
    let result = match result.map_err(anyhow::Error::downcast::<Refused>) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(Ok(refused)) => shim.appeal(refused, arguments),
        Err(Err(error)) if error.is::<Handover>() => return shim.hand_over(&error, arguments),
        Err(Err(error)) => Err(error),
    };
    match &result {
        Ok(code) if *code == ExitCode::SUCCESS => shim.report.status = Status::Linked,
        Ok(_) => {}
        Err(error) => shim.report.error = Some(format!("{error:#}")),
    }
    shim.write_report();
    result
}

struct Shim {
    settings: Settings,
    report: Report,
    parsed: Option<Parsed>,
    started: Instant,
}

impl Shim {
    fn link(&mut self, line: &Rc<CommandLine>) -> Result<()> {
        let mut search = Search::new(line);
        if line.check_known().is_ok() && probes::answer(line, &search)? {
            return Ok(());
        }
        self.report.output = Some(line.output().to_owned());
        self.report.arch = line.last(flag::ARCH).map(Into::into);
        if line.inputs().next().is_none() || probes::is_driver_probe(line) {
            job::check_flags(line)?;
            bail!("no object files to link");
        }
        let found: Vec<_> = line.inputs().map(|input| search.input(input)).collect();
        let paths: Vec<_> = found.iter().flatten().cloned().collect();
        self.parsed = Some(Parsed {
            line: line.clone(),
            paths: paths.clone(),
        });
        // Whatever was not found is that linker's business too.
        if self.settings.linker.is_some() && !paths.iter().any(|path| inputs::holds_bitcode(path)) {
            return Err(Cause::NoBitcode.because("the link has no bitcode"));
        }
        job::check_flags(line)?;
        if let Some(missing) = found.into_iter().find_map(Result::err) {
            search.warnings.iter().for_each(text::warning);
            return Err(Refused::by_shim(missing));
        }
        let target = Target::infer(line, &paths)?;
        self.report.arch = Some(target.arch.clone());
        let finisher = self.finisher(line)?;
        if finisher == Finisher::Server {
            give_warnings(line, &search)?;
        }
        self.report.time("parse", self.started);

        let link = Link {
            settings: &self.settings.clone(),
            line,
            paths: &paths,
            target: &target,
            finisher,
        };
        let summary = match link
            .run(&mut search, &mut self.report)
            .map_err(anyhow::Error::downcast)
        {
            Ok(summary) => summary,
            Err(Ok(refused)) => self.finish_instead(link, &mut search, refused)?,
            Err(Err(error)) => return Err(error),
        };
        if line.has(flag::PRINT_STATISTICS) {
            self.note_total();
            let size = std::fs::metadata(line.output()).map_or(0, |output| output.len());
            text::print_stderr(statistics::format(&self.report, &summary, size));
        }
        Ok(())
    }

    fn finisher(&mut self, line: &CommandLine) -> Result<Finisher> {
        let flag = line.first_with(Fate::LocalFinish);
        let reason = flag.map(|flag| format!("ltod's own emitter cannot honour {}", flag.name()));
        if reason.is_none() && !self.settings.emit_locally {
            return Ok(Finisher::Server);
        }
        let why = reason.as_deref().unwrap_or("LTOD_EMIT is local");
        ensure!(
            self.settings.linker.is_some(),
            "{why}; set LTOD_LINKER to a linker that can finish the link"
        );
        self.report.linked_by = LinkedBy::LocalFinish;
        if let Some(reason) = reason {
            self.note_fallback(LinkedBy::LocalFinish, Cause::Flag, reason);
        }
        Ok(Finisher::User)
    }

    fn note_total(&mut self) {
        self.report.phases_ms.remove("total");
        self.report.time("total", self.started);
    }

    fn write_report(&mut self) {
        self.note_total();
        let Some(place) = &self.settings.report else {
            return;
        };
        let report = &mut self.report;
        if report.status != Status::Linked {
            report.output_digest = None;
        } else if report.output_digest.is_none() {
            report.output_digest = report.output.as_deref().and_then(digest_of_file);
        }
        if let Err(error) = report.write(place) {
            text::warning(format_args!("{error:#}"));
        }
    }
}

fn digest_of_file(path: &str) -> Option<String> {
    let file = (!staged::is_device(path))
        .then(|| std::fs::File::open(path))?
        .ok()?;
    Some(
        blake3::Hasher::new()
            .update_reader(file)
            .ok()?
            .finalize()
            .to_string(),
    )
}

/// The shim's own warnings about the command line, under the same flags as the server's.
fn give_warnings(line: &CommandLine, search: &Search) -> Result<()> {
    let mut warnings = search.warnings.clone();
    if line.is_on(
        flag::WARN_DUPLICATE_LIBRARIES,
        flag::NO_WARN_DUPLICATE_LIBRARIES,
    ) {
        let mut libraries: Vec<_> = line.each(flag::L).collect();
        libraries.sort_unstable();
        let repeated = libraries
            .chunk_by(PartialEq::eq)
            .filter(|uses| uses.len() > 1);
        warnings.extend(repeated.map(|uses| format!("ignoring duplicate library -l{}", uses[0])));
    }
    if let Some(first) = warnings.first().filter(|_| line.has(flag::FATAL_WARNINGS)) {
        bail!("{first} (a warning, but -fatal_warnings is given)");
    }
    if !line.has(flag::W) {
        warnings.iter().for_each(text::warning);
    }
    Ok(())
}
