//! The sections that count and compare. A busy machine does not change their figures.

use std::path::Path;

use anyhow::{Result, ensure};
use ltod_tests::corpus::{
    Build, Comparison, OUTPUT, Program, Stage, Variant, resolutions_of, text_of,
};
use ltod_tests::{Bucket, Dsym, MachO, Run, Server};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::results::Results;
use crate::servers::Servers;
use crate::{Section, Selection, explained, inputs, instructions, swift};

pub fn run(selection: &Selection, servers: &mut Servers, results: &mut Results) -> Result<()> {
    for (section, program) in selection.each() {
        let mut check = Check { program, results };
        match section {
            Section::Hits => check.hits(servers.of(program))?,
            Section::Sizes => selection
                .levels()
                .try_for_each(|level| check.sizes(level, servers.of(program)))?,
            Section::Exact => check.exact(servers.of(program))?,
            Section::Dsym => check.dsym(servers.of(program))?,
            Section::Identity => check.identity(servers.of(program))?,
            Section::Lines => check.real_lines(servers.of(program))?,
            Section::Warm => check.warmed()?,
            Section::Explain => check.explained()?,
            Section::Runtime => check.runtime(servers.of(program))?,
            Section::SwiftOutput => swift::compare(servers.of(program), results)?,
            Section::Swift
            | Section::Cold
            | Section::Edit
            | Section::Series
            | Section::Thin
            | Section::Scale
            | Section::Growth
            | Section::Minsize => {}
        }
    }
    Ok(())
}

struct Check<'a> {
    program: Program,
    results: &'a mut Results,
}

impl Check<'_> {
    fn hits(&mut self, server: &Server) -> Result<()> {
        let (_, mut stage) = linked(self.program.variant(), server)?;
        stage.update(&inputs::commented(self.program)?);
        let compiled = stage.ltod(server).succeeds().count("shards_compiled");
        self.record("comment/shards_compiled", compiled as f64)?;

        for (name, build) in inputs::checkouts(self.program)? {
            let stage = Stage::new(&build);
            let link = stage.ltod(server).succeeds();
            let naming_folder = shards_with_string(&stage.project.read("lto.o"), &build.dir)?;
            let (shards, compiled) = (link.count("shards"), link.count("shards_compiled"));
            let hits = (shards - compiled) as f64 / (shards - naming_folder) as f64;
            self.record(&format!("{name}/hit_percent"), 100.0 * hits)?;
            self.record(&format!("{name}/shards"), shards as f64)?;
            self.record(
                &format!("{name}/shards_naming_folder"),
                naming_folder as f64,
            )?;
        }
        Ok(())
    }

    fn sizes(&mut self, level: &'static str, server: &Server) -> Result<()> {
        let (build, mut stage) = linked(self.program.variant().at(level), server)?;
        let beside_lld = Comparison::of(&stage.output(), &build.lld_output()?);
        self.record(&format!("{level}/text_growth"), beside_lld.text_growth)?;
        self.record(&format!("{level}/file_growth"), beside_lld.file_growth)?;
        self.record(&format!("{level}/same_exports"), beside_lld.same_exports)?;
        let accounted =
            stage.project.checked_sizes(OUTPUT)["total_bytes"] == stage.output().metadata()?.len();
        self.record(&format!("{level}/size_adds_up"), accounted)?;
        if inputs::LEVELS_WITHOUT_DEAD_STRIP.contains(&level) {
            stage.update(&build.without_dead_strip());
            stage.ltod(server).succeeds();
            let lld = build.lld_output_without_dead_strip()?;
            let growth = Comparison::of(&stage.output(), &lld).text_growth;
            self.record(&format!("{level}/unstripped_text_growth"), growth)?;
        }
        Ok(())
    }

    fn exact(&mut self, server: &Server) -> Result<()> {
        let build = self.program.variant().build()?;
        let stage = Stage::new(&build);
        let exact = stage.ltod(server).env("LTOD_MODE", "exact");
        exact.arg("-save-temps").succeeds();
        let (ours, lld) = (stage.output(), build.lld_output()?);
        self.record("exact/same_text", Comparison::of(&ours, &lld).same_text)?;
        self.record(
            "exact/same_resolution",
            resolutions_of(&ours) == resolutions_of(&lld),
        )
    }

    fn dsym(&mut self, server: &Server) -> Result<()> {
        let (build, stage) = linked(self.program.variant(), server)?;
        let (ours, lld) = (
            Dsym::build(stage.output()),
            Dsym::build(build.lld_output()?),
        );
        let lacking = ours.lacks(&lld);
        lacking
            .iter()
            .take(10)
            .for_each(|fact| eprintln!("lacks {fact}"));
        let of_data = |fact: &&String| fact.starts_with("variable ") || fact.starts_with("enum ");
        let data = lacking.iter().filter(of_data).count();
        self.record("dsym/facts", lld.facts().len() as f64)?;
        self.record("dsym/lacking_data", data as f64)?;
        self.record("dsym/lacking_code", (lacking.len() - data) as f64)?;

        let same_inlining = Stage::new(&build.as_optimized_by_lld()?);
        same_inlining.ltod(server).succeeds();
        let lacking = Dsym::build(same_inlining.output()).lacks(&lld);
        self.record("dsym/lacking_in_llds_module", lacking.len() as f64)?;
        self.record(
            "dsym/verifies",
            ours.verify().is_ok() || lld.verify().is_err(),
        )
    }

    fn identity(&mut self, server: &Server) -> Result<()> {
        self.after_each_edit("series/same_as_cold", server, |stage| {
            let relinked = stage.outputs();
            stage.ltod(&Server::start()).succeeds();
            stage.outputs() == relinked
        })
    }

    fn real_lines(&mut self, server: &Server) -> Result<()> {
        self.after_each_edit("series/same_as_real_lines", server, |stage| {
            let restored = Dsym::build(stage.output());
            let reference = stage.ltod(server).line("-o real -object_path_lto real.o");
            reference.env("LTOD_REAL_LINES", "1").succeeds();
            let difference = restored.first_difference(&Dsym::build(stage.project.path("real")));
            difference.inspect(|text| eprintln!("{text}")).is_none()
        })
    }

    fn after_each_edit(
        &mut self,
        name: &str,
        server: &Server,
        holds: impl Fn(&Stage) -> bool,
    ) -> Result<()> {
        let (_, mut stage) = linked(self.program.variant(), server)?;
        let code = |stage: &Stage| text_of(&MachO::open(stage.output()));
        for (step, build) in inputs::series(self.program)?.iter().enumerate() {
            let before = code(&stage);
            stage.update(build);
            stage.ltod(server).succeeds();
            ensure!(code(&stage) != before, "edit {step} changed no code");
            self.record(name, holds(&stage))?;
        }
        Ok(())
    }

    /// CI records its build in one checkout and warms a server. Others link in another checkout.
    fn warmed(&mut self) -> Result<()> {
        let (bucket, variant) = (Bucket::start(), self.program.variant());
        let ci = Stage::new(&inputs::checkouts(self.program)?.remove(0).1);
        let recording = ci.project.path("recording");
        ci.ltod(&Server::start())
            .env("LTOD_RECORD", &recording)
            .succeeds();
        let mut writer = bucket.server(&["--remote-cache-write"]);
        writer.ltoctl().arg("warm").arg(recording).succeeds();
        writer.ltoctl().arg("stop").succeeds();
        writer.wait();

        for (name, build) in [
            ("same", variant.build()?),
            ("edit", inputs::edited(variant)?),
        ] {
            let reader = bucket.server(&[]);
            let link = Stage::new(&build).ltod(&reader).succeeds();
            // A fault of the bucket shows as shards compiled, so say when that is why.
            let log = reader.log();
            let warnings = log.lines().filter(|line| line.contains("WARN"));
            warnings.for_each(|line| eprintln!("{line}"));
            let share = link.count("shards_compiled") as f64 / link.count("shards") as f64;
            self.record(&format!("warmed/{name}/compiled_percent"), 100.0 * share)?;
        }
        Ok(())
    }

    /// On a server of its own: where the edit has been linked before, no shard recompiles.
    fn explained(&mut self) -> Result<()> {
        let (variant, server) = (self.program.variant(), &Server::start());
        let (archive_is_first, error) = explained::half_native(&variant.build()?, server)?;
        self.record("explain/archive_is_first", archive_is_first)?;
        self.record("explain/error_percent", error)?;

        let (_, mut stage) = linked(variant, server)?;
        stage.update(&inputs::edited(variant)?);
        stage.ltod(server).succeeds();
        self.record("explain/names_the_edit", explained::names_the_edit(&stage)?)
    }

    fn runtime(&mut self, server: &Server) -> Result<()> {
        let (build, stage) = linked(self.program.variant().runnable(), server)?;
        let ours = instructions::count(self.program, &stage.output())?;
        let lld = instructions::count(self.program, &build.lld_output()?)?;
        ensure!(ours.printed == lld.printed, "the workload's output differs");
        self.record("instructions/ltod", ours.instructions)?;
        self.record("instructions/lld", lld.instructions)
    }

    fn record(&mut self, name: &str, sample: impl Into<f64>) -> Result<()> {
        self.results.record(self.program, name, sample)
    }
}

fn linked(variant: Variant, server: &Server) -> Result<(Build, Stage)> {
    let build = variant.build()?;
    let stage = Stage::new(&build);
    stage.ltod(server).succeeds();
    Ok((build, stage))
}

/// How many members of `lto.o` have a C string that names `folder`, as `__FILE__` does.
fn shards_with_string(lto_object: &[u8], folder: &Path) -> Result<u64> {
    let mut count = 0;
    for member in ArchiveFile::parse(lto_object)?.members() {
        let shard = object::File::parse(member?.data(lto_object)?)?;
        if let Some(strings) = shard.section_by_name("__cstring") {
            let strings = String::from_utf8_lossy(strings.data()?);
            count += u64::from(strings.contains(&*folder.to_string_lossy()));
        }
    }
    Ok(count)
}
