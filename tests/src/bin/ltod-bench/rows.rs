//! The project's targets, each with the figure that the samples give for it.

use ltod_tests::corpus::Program::{self, Libgit2};

use crate::results::Results;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::{Figure, Row, seconds};
use crate::{Section, inputs};

pub fn speed(results: &Results) -> Vec<Row> {
    let speedup = |what: String, program, name, target| {
        let figure = || {
            let (peer, ours) = (
                results.best_peer_seconds(program)?,
                results.median(program, name)?,
            );
            Some(Figure::new(
                peer / ours,
                format!("{} against {}", seconds(ours), seconds(peer)),
            ))
        };
        Row::new(what, "x", AtLeast(target), figure())
    };
    let mut rows = Vec::new();
    for &program in inputs::programs(Section::Cold) {
        rows.push(speedup(
            format!("Cold link of {program}"),
            program,
            "cold/seconds",
            1.5,
        ));
    }
    for &program in inputs::programs(Section::Edit) {
        let what = format!("One function of {program} edited, with lines added");
        rows.push(speedup(what, program, "edit/seconds", 6.0));
    }
    for (what, name, target) in [
        ("Median of the edit series", "series/seconds", 6.0),
        ("Unchanged relink of libgit2", "unchanged/seconds", 300.0),
        (
            "The same, first link after a server restart",
            "restarted/seconds",
            100.0,
        ),
    ] {
        rows.push(speedup(what.into(), Libgit2, name, target));
    }
    rows
}

pub fn cost(results: &Results) -> Vec<Row> {
    let ratio = |ours: Option<f64>, other: Option<f64>, unit: &str| {
        let (ours, other) = ours.zip(other)?;
        let detail = format!("{ours:.1} {unit} against {other:.1} {unit}");
        Some(Figure::new(ours / other, detail))
    };
    let mut rows = Vec::new();
    for &program in inputs::programs(Section::Cold) {
        let get = |name| results.median(program, name);
        let figure = || {
            let (ours, lld) = (get("cold/serial_seconds")?, get("lld/seconds")?);
            let all = get("cold/all_but_shards_seconds")?;
            let detail = format!(
                "{ours:.1} s against {lld:.1} s; with transfers and the emitter, {all:.1} s"
            );
            Some(Figure::new(100.0 * ours / lld, detail))
        };
        let what = format!("Serial part of a cold link of {program}, beside lld");
        rows.push(Row::new(what, "%", AtMost(12.0), figure()));
    }
    for &program in inputs::programs(Section::Cold) {
        let [ours, lld] =
            ["cold/megabytes", "lld/megabytes"].map(|name| results.median(program, name));
        let what = format!("Peak memory of a cold link of {program}, beside lld");
        rows.push(Row::new(what, "x", AtMost(1.5), ratio(ours, lld, "MiB")));
    }
    for (what, name, unit) in [
        ("Time", "cold/seconds", "s"),
        ("Memory", "cold/megabytes", "MiB"),
    ] {
        let [small, large] = inputs::GENERATED.map(|program| results.median(program, name));
        let what = format!("{what} for 10x the generated program");
        rows.push(Row::new(what, "x", AtMost(12.0), ratio(large, small, unit)));
    }
    rows
}

pub fn reuse(results: &Results) -> Vec<Row> {
    let plain = |program, name: &str| results.median(program, name).map(Figure::plain);
    let mut rows = Vec::new();
    for (what, name, unit, limit) in [
        (
            "Modules uploaded after one edit to libgit2",
            "edit/uploaded_blobs",
            "",
            1.0,
        ),
        (
            "Shards compiled after that edit",
            "edit/compiled_percent",
            "%",
            5.0,
        ),
        (
            "Modules uploaded for an unchanged relink",
            "unchanged/uploaded_blobs",
            "",
            0.0,
        ),
        (
            "The same, after a server restart",
            "restarted/uploaded_blobs",
            "",
            0.0,
        ),
        (
            "Shards compiled by a fresh server, from a bucket that CI warmed",
            "warmed/same/compiled_percent",
            "%",
            5.0,
        ),
        (
            "The same, with one function edited",
            "warmed/edit/compiled_percent",
            "%",
            5.0,
        ),
    ] {
        rows.push(Row::new(what, unit, AtMost(limit), plain(Libgit2, name)));
    }
    for &program in inputs::programs(Section::Hits) {
        let file = inputs::central_file(program);
        let what = format!("Shards compiled after a comment atop `{file}`");
        rows.push(Row::new(
            what,
            "",
            AtMost(0.0),
            plain(program, "comment/shards_compiled"),
        ));
    }
    for paths in ["relative", "absolute"] {
        let get = |name| results.median(Libgit2, &format!("{paths}/{name}"));
        let figure = || {
            let (aside, shards) = (get("shards_naming_folder")?, get("shards")?);
            let detail =
                format!("leaves aside the {aside} of {shards} that hold the folder in `__FILE__`");
            Some(Figure::new(get("hit_percent")?, detail))
        };
        let what = format!("Shards of libgit2 reused from another folder, by {paths} paths");
        rows.push(Row::new(what, "%", AtLeast(95.0), figure()));
    }
    rows
}

pub fn explaining(results: &Results) -> Vec<Row> {
    let rows = [
        (
            "Its byte counts off the map's, with half of the modules native",
            "explain/error_percent",
            "%",
            AtMost(2.0),
        ),
        (
            "Links in which it names that native archive first",
            "explain/archive_is_first",
            "",
            AtLeast(1.0),
        ),
        (
            "Edits after which it names the object and the function",
            "explain/names_the_edit",
            "",
            AtLeast(1.0),
        ),
        (
            "Keeping its records, in a relink after an edit",
            "edit/explain_percent",
            "%",
            AtMost(3.0),
        ),
        (
            "The same, in an unchanged relink",
            "unchanged/explain_percent",
            "%",
            AtMost(3.0),
        ),
    ];
    let figure = |name| results.median(Libgit2, name).map(Figure::plain);
    rows.map(|(what, name, unit, goal)| Row::new(what, unit, goal, figure(name)))
        .into()
}

pub fn output(results: &Results) -> Vec<Row> {
    let mut rows = Vec::new();
    for (what, name, levels, limit) in [
        ("`__text`", "text_growth", &inputs::LEVELS[..], 1.0),
        ("file size", "file_growth", &inputs::LEVELS[..1], 2.0),
    ] {
        for level in levels {
            let figure = worst(&Program::REAL, |p| {
                results.median(p, &format!("{level}/{name}"))
            });
            let what = format!("Largest growth of {what} over lld's, `-{level}`");
            rows.push(Row::new(what, "%", AtMost(limit), figure));
        }
    }
    let more_instructions = worst(inputs::programs(Section::Runtime), |program| {
        let count = |linker| results.median(program, &format!("instructions/{linker}"));
        Some(100.0 * (count("ltod")? / count("lld")? - 1.0))
    });
    rows.push(Row::new(
        "Instructions executed, over lld's",
        "%",
        AtMost(1.0),
        more_instructions,
    ));
    for (what, name) in [
        (
            "Variables and enums in lld's dSYM that ours lacks",
            "dsym/lacking_data",
        ),
        (
            "Facts about functions and inlined frames that ours lacks",
            "dsym/lacking_code",
        ),
        (
            "Facts that ours lacks when it shards lld's optimized module",
            "dsym/lacking_in_llds_module",
        ),
    ] {
        rows.push(Row::new(what, "", AtMost(0.0), lacking(results, name)));
    }
    rows.extend(checks(results));
    rows
}

fn checks(results: &Results) -> Vec<Row> {
    let (corpus, edits) = (Program::REAL.len(), inputs::series_length(Libgit2));
    let checks = [
        ("Programs with lld's exports", "O2/same_exports", corpus),
        (
            "Programs with lld's symbol resolution",
            "exact/same_resolution",
            corpus,
        ),
        (
            "Programs with lld's `__text` bytes in `exact` mode",
            "exact/same_text",
            corpus,
        ),
        (
            "Programs whose dSYM verifies if lld's does",
            "dsym/verifies",
            corpus,
        ),
        (
            "Edits whose relink is byte for byte the cold link",
            "series/same_as_cold",
            edits,
        ),
        (
            "Edits whose debug info equals that with real lines",
            "series/same_as_real_lines",
            edits,
        ),
    ];
    let row = |(what, name, expected): (&str, &str, usize)| {
        let samples = Program::REAL
            .map(|program| results.samples(program, name))
            .concat();
        let figure = Figure::new(
            samples.iter().sum(),
            format!("of {} checked", samples.len()),
        );
        Row::new(
            what,
            "",
            AtLeast(expected as f64),
            (!samples.is_empty()).then_some(figure),
        )
    };
    checks.map(row).into()
}

/// The largest of the programs' percentages, with all of them as its detail.
fn worst(programs: &[Program], percent: impl Fn(Program) -> Option<f64>) -> Option<Figure> {
    let describe = |&program| match percent(program) {
        Some(value) => format!("{program} {value:+.2}%"),
        None => format!("{program} not measured"),
    };
    let value = programs
        .iter()
        .filter_map(|&p| percent(p))
        .reduce(f64::max)?;
    let details: Vec<_> = programs.iter().map(describe).collect();
    let mut figure = Figure::new(value, details.join(", "));
    figure.partial = programs.iter().any(|&program| percent(program).is_none());
    Some(figure)
}

/// A count of facts over the whole corpus.
fn lacking(results: &Results, name: &str) -> Option<Figure> {
    let counts = |name| {
        Program::REAL
            .iter()
            .map(|&p| results.median(p, name))
            .collect::<Option<Vec<_>>>()
    };
    let (lacking, facts) = (counts(name)?, counts("dsym/facts")?.iter().sum::<f64>());
    let each: Vec<_> = std::iter::zip(Program::REAL, &lacking)
        .map(|(program, count)| format!("{program} {count}"))
        .collect();
    let detail = format!("of {facts} facts in all: {}", each.join(", "));
    Some(Figure::new(lacking.iter().sum(), detail))
}
