//! The Swift program, beside Apple's ld64 with the libLTO of the compiler's own LLVM.

use anyhow::{Result, ensure};
use ltod_tests::corpus::{Build, Program::RegexParser, Stage, Variant, text_of};
use ltod_tests::{Dsym, Link, MachO, Server, swift};

use crate::inputs;
use crate::measure::measure;
use crate::results::Results;
use crate::rows::times_faster;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::{Figure, Row};
use crate::timed::Round;

fn variants() -> Vec<(String, Variant)> {
    let mut all = Vec::new();
    for (arch, variant) in [
        ("arm64", RegexParser.variant()),
        ("x86-64", RegexParser.variant().runnable()),
    ] {
        for (level, variant) in [("-O", variant), ("-Osize", variant.at("Oz"))] {
            all.push((format!("{arch} {level}"), variant));
            all.push((format!("{arch} {level} thin"), variant.thin()));
        }
    }
    all
}

/// The fork's own ThinLTO fails on Swift's relative pointers there.
fn is_beyond_apple(variant: &str) -> bool {
    variant.starts_with("x86-64") && variant.ends_with("thin")
}

pub fn prepare() -> Result<()> {
    variants()
        .iter()
        .try_for_each(|(_, variant)| variant.build().map(drop))
}

fn by_apple(stage: &Stage) -> Link {
    stage.complete(swift::ld64(&stage.project))
}

pub fn round(mut round: Round) -> Result<()> {
    let (mut stage, server) = (Stage::new(&RegexParser.variant().build()?), Server::start());
    round.record_cold("ld64", &measure(by_apple(&stage)))?;
    round.record_cold("lld", &measure(stage.lld()))?;
    round.record_cold("cold", &measure(stage.ltod(&server)))?;
    stage.update(&inputs::edited(RegexParser.variant())?);
    round.record_relink("edit", &measure(stage.ltod(&server)))
}

pub fn compare(server: &Server, results: &mut Results) -> Result<()> {
    // With Apple's latest link. That of the full-LTO build comes first, and stands for the mixed ones.
    let mut expected = String::new();
    for (name, variant) in variants() {
        let build = variant.build()?;
        if is_beyond_apple(&name) {
            link_and_run(&build, &expected, server)?;
            continue;
        }
        let apple = Stage::new(&build);
        // For ThinLTO that linker wants a folder, and does not make it.
        std::fs::create_dir(apple.project.path("thin"))?;
        let folder = variant.thin.then_some(["-object_path_lto", "thin"]);
        by_apple(&apple)
            .args(folder.into_iter().flatten())
            .succeeds();
        expected = apple.printed();
        let ours = link_and_run(&build, &expected, server)?;

        let mut record =
            |what, sample| results.record(RegexParser, &format!("{name}/{what}"), sample);
        let sizes = [&ours, &apple].map(|it| text_of(&MachO::open(it.output())).len() as f64);
        record("text_percent", 100.0 * (sizes[0] / sizes[1] - 1.0))?;
        if variant.thin {
            continue;
        }
        let described = Dsym::build(ours.output()).function_symbols();
        let functions = MachO::open(ours.output()).functions();
        let mut lacking = Dsym::build(apple.output()).function_symbols();
        lacking.retain(|name| !described.contains(name));
        record("other_functions", lacking.len() as f64)?;
        lacking.retain(|name| functions.binary_search(name).is_ok());
        for function in lacking.iter().take(10) {
            eprintln!("{name} lacks {function}");
        }
        record("lacking_functions", lacking.len() as f64)?;
        for mixed in build.with_native_swift() {
            link_and_run(&mixed, &expected, server)?;
        }
    }
    Ok(())
}

fn link_and_run(build: &Build, expected: &str, server: &Server) -> Result<Stage> {
    let stage = Stage::new(build);
    stage.ltod(server).succeeds();
    let found = stage.printed();
    ensure!(
        expected.ends_with("done\n") && found == expected,
        "{:?} prints\n{found}",
        build.args
    );
    Ok(stage)
}

pub fn rows(results: &Results) -> Vec<Row> {
    let get = |name: &str| results.median(RegexParser, name);
    let worst = |is_thin: bool, what: &str, digits: usize| {
        let chosen = variants()
            .into_iter()
            .filter(|(name, variant)| variant.thin == is_thin && !is_beyond_apple(name));
        let figures = chosen.map(|(name, _)| Some((get(&format!("{name}/{what}"))?, name)));
        let figures: Vec<_> = figures.collect::<Option<_>>()?;
        let details = figures
            .iter()
            .map(|(value, name)| format!("`{name}` {value:.digits$}"));
        let worst = figures.iter().map(|(value, _)| *value).reduce(f64::max)?;
        Some(Figure::new(worst, Vec::from_iter(details).join(", ")))
    };
    let speedup = |name| times_faster(get(name), results.best_peer_seconds(RegexParser));
    vec![
        Row::new(
            "Cold link, against the faster of that and lld",
            "x",
            AtLeast(1.6),
            speedup("cold/seconds"),
        ),
        Row::new(
            "One function edited",
            "x",
            AtLeast(8.0),
            speedup("edit/seconds"),
        ),
        Row::new(
            "Largest growth of `__text`",
            "%",
            AtMost(1.0),
            worst(false, "text_percent", 2),
        ),
        Row::new(
            "The same with ThinLTO",
            "%",
            AtMost(1.0),
            worst(true, "text_percent", 2),
        ),
        Row::new(
            "Functions that only its dSYM has",
            "",
            AtMost(0.0),
            worst(false, "other_functions", 0),
        ),
        Row::new(
            "Those of them that our binary has",
            "",
            AtMost(0.0),
            worst(false, "lacking_functions", 0),
        ),
    ]
}
