//! The sections that need the machine to themselves.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use ltod_tests::corpus::{Program, Stage, Variant, text_of};
use ltod_tests::{MachO, Server};

use crate::jobs::{Jobs, PROJECTED_CORES};
use crate::measure::{Measured, attempt, measure};
use crate::results::Results;
use crate::servers::Servers;
use crate::{Section, Selection, explained, growth, inputs, minsize, swift};

/// An unchanged relink is over in milliseconds, so it is sampled more often.
const UNCHANGED_RELINKS: usize = 7;

/// Each linker once on each program, so that a drift of the machine touches them alike.
pub fn round(selection: &Selection, servers: &mut Servers, results: &mut Results) -> Result<()> {
    for program in inputs::timed_programs() {
        let has = |section| selection.has(section, program);
        let mut round = Round {
            program,
            prefix: "",
            results,
        };
        let with_ltod = [
            Section::Cold,
            Section::Edit,
            Section::Series,
            Section::Scale,
        ];
        if with_ltod.into_iter().any(has) {
            servers.put_aside(program, round.ltod(has)?);
        }
        if has(Section::Cold) {
            round.peers(program.variant())?;
        }
        if has(Section::Thin) {
            round.thin_lto()?;
        }
        if has(Section::Growth) {
            growth::round(program, results)?;
        }
    }
    if selection.has(Section::Swift, Program::RegexParser) {
        swift::round(Round {
            program: Program::RegexParser,
            prefix: "",
            results,
        })?;
    }
    for &program in inputs::programs(Section::Minsize) {
        if selection.has(Section::Minsize, program) {
            let prefix = minsize::PREFIX;
            minsize::round(Round {
                program,
                prefix,
                results,
            })?;
        }
    }
    Ok(())
}

pub struct Round<'a> {
    pub program: Program,
    /// Of the names of its samples.
    prefix: &'static str,
    results: &'a mut Results,
}

impl Round<'_> {
    /// One server's life: the cold link also warms it for the relinks.
    fn ltod(&mut self, has: impl Fn(Section) -> bool) -> Result<Server> {
        let mut stage = Stage::new(&self.program.variant().build()?);
        let mut server = Server::start();
        let cold = measure(stage.ltod(&server));
        if has(Section::Cold) || has(Section::Scale) {
            self.record_cold("cold", &cold)?;
            self.record_jobs(&cold)?;
            self.record_sizes("ltod", &stage.output())?;
        }
        if has(Section::Edit) {
            for _ in 0..UNCHANGED_RELINKS {
                self.record_relink("unchanged", &measure(stage.ltod(&server)))?;
            }
        }
        let has_edit = has(Section::Edit) || has(Section::Scale);
        let edits = match (has(Section::Series), has_edit) {
            (true, _) => inputs::series(self.program)?,
            (false, true) => vec![inputs::edited(self.program.variant())?],
            (false, false) => Vec::new(),
        };
        for (step, build) in edits.iter().enumerate() {
            stage.update(build);
            let relink = measure(stage.ltod(&server));
            ensure!(
                relink.outcome.count("shards_compiled") > 0,
                "edit {step} changed no code"
            );
            if step == 0 && has_edit {
                self.record_relink("edit", &relink)?;
                if inputs::programs(Section::Explain).contains(&self.program) {
                    let map = explained::map_seconds(build, &stage);
                    self.record("edit/map_percent", 100.0 * map / relink.seconds)?;
                }
            }
            if has(Section::Series) {
                self.record_series(step, &relink)?;
            }
        }
        if has(Section::Edit) {
            server.restart();
            self.record_relink("restarted", &measure(stage.ltod(&server)))?;
        }
        Ok(server)
    }

    pub fn peers(&mut self, variant: Variant) -> Result<()> {
        let stage = Stage::new(&variant.build()?);
        self.record_cold("lld", &measure(stage.lld()))?;
        self.record_sizes("lld", &stage.output())?;
        // Apple's linker rejects some valid programs. That leaves lld as the only peer.
        let ld64 = attempt(stage.ld64());
        if ld64.outcome.status.success() {
            self.record_sizes("ld64", &stage.output())?;
            return self.record_cold("ld64", &ld64);
        }
        eprint!("{}", ld64.outcome.stderr);
        self.record("ld64/failed", 1.0)
    }

    fn thin_lto(&mut self) -> Result<()> {
        let variant = self.program.variant().thin();
        let mut stage = Stage::new(&variant.build()?);
        let seconds = |stage: &Stage| {
            let seconds = measure(stage.lld().line("-cache_path_lto cache")).seconds;
            // These are hard links into the cache, which lld would overwrite while it reads them.
            fs::remove_dir_all(stage.project.path("lld-objects")).map(|()| seconds)
        };
        self.record("thin/cold/seconds", seconds(&stage)?)?;
        self.record_sizes("thin", &stage.output())?;
        self.record("thin/unchanged/seconds", seconds(&stage)?)?;
        stage.update(&inputs::edited(variant)?);
        self.record("thin/edit/seconds", seconds(&stage)?)
    }

    pub fn record_cold(&mut self, name: &str, link: &Measured) -> Result<()> {
        self.record(&format!("{name}/seconds"), link.seconds)?;
        self.record(&format!("{name}/megabytes"), link.peak_megabytes)
    }

    pub fn record_sizes(&mut self, name: &str, binary: &Path) -> Result<()> {
        let text = text_of(&MachO::open(binary)).len();
        self.record(&format!("{name}/text_bytes"), text as f64)?;
        self.record(
            &format!("{name}/file_bytes"),
            fs::metadata(binary)?.len() as f64,
        )
    }

    pub fn record_jobs(&mut self, cold: &Measured) -> Result<()> {
        let report = &cold.outcome.report;
        if let Some(reason) = report["mode_reason"].as_str() {
            eprintln!(
                "{} was linked in mode {}: {reason}",
                self.program, report["mode"]
            );
        }
        let jobs = Jobs::in_report(report)?;
        let remainder = cold.seconds - cold.spent_on(&["summarize", "compile"]);
        self.record("cold/remainder_seconds", remainder)?;
        self.record("cold/longest_summary_seconds", jobs.longest_summary())?;
        self.record("cold/longest_shard_seconds", jobs.longest_shard())?;
        let own_cores = std::thread::available_parallelism()?.get();
        self.record("cold/projected/own", remainder + jobs.seconds_on(own_cores))?;
        for cores in PROJECTED_CORES {
            let seconds = remainder + jobs.seconds_on(cores);
            self.record(&format!("cold/projected/{cores}"), seconds)?;
        }
        Ok(())
    }

    /// libgit2's series is judged by its median, and the C++ series is shown edit by edit.
    fn record_series(&mut self, step: usize, link: &Measured) -> Result<()> {
        if self.program == Program::Libgit2 {
            return self.record_relink("series", link);
        }
        self.record(&format!("series/{step}/seconds"), link.seconds)?;
        for name in ["uploaded_blobs", "shards_compiled", "shards"] {
            let count = link.outcome.count(name) as f64;
            self.record(&format!("series/{step}/{name}"), count)?;
        }
        Ok(())
    }

    pub fn record_relink(&mut self, name: &str, link: &Measured) -> Result<()> {
        let count = |name| link.outcome.count(name) as f64;
        let percent = |name| 100.0 * count(name) / count("shards");
        self.record(&format!("{name}/seconds"), link.seconds)?;
        self.record(&format!("{name}/uploaded_blobs"), count("uploaded_blobs"))?;
        let explaining = link.spent_on(&["record", "history"]) / link.seconds;
        self.record(&format!("{name}/explain_percent"), 100.0 * explaining)?;
        self.record(
            &format!("{name}/outlined_percent"),
            percent("shards_outlined"),
        )?;
        self.record(
            &format!("{name}/written_percent"),
            percent("shards_written"),
        )?;
        self.record(
            &format!("{name}/compiled_percent"),
            percent("shards_compiled"),
        )
    }

    pub fn record(&mut self, name: &str, sample: f64) -> Result<()> {
        if self.results.machine.is_none() {
            self.results.machine = Some(machine()?);
        }
        let name = format!("{}{name}", self.prefix);
        self.results.record(self.program, &name, sample)
    }
}

fn machine() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let mut fields = processors.lines().filter_map(|line| line.split_once(':'));
    let model = fields.find(|(name, _)| name.trim() == "model name");
    let model = model.map_or("an unnamed processor", |(_, model)| model.trim());
    Ok(format!(
        "{} cores of {model}",
        std::thread::available_parallelism()?
    ))
}
