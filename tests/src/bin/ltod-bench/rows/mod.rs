//! The project's targets, each with the figure that the samples give for it.

mod minsize;
mod output;

use ltod_tests::corpus::Program::{self, Libgit2};

pub use minsize::minsize;
pub use output::output;

use crate::results::Results;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::{Figure, Row, seconds};
use crate::{Section, inputs};

pub fn speed(results: &Results) -> Vec<Row> {
    let speedup = |what: String, program, name, target| {
        let figure = times_faster(
            results.median(program, name),
            results.best_peer_seconds(program),
        );
        Row::new(what, "x", AtLeast(target), figure)
    };
    let mut rows = Vec::new();
    for &program in inputs::programs(Section::Cold) {
        rows.push(speedup(
            format!("Cold link of {program}"),
            program,
            "cold/seconds",
            1.6,
        ));
    }
    for &program in inputs::programs(Section::Edit) {
        let what = format!("One function of {program} edited, with lines added");
        let target = if program == Libgit2 { 20.0 } else { 12.0 };
        rows.push(speedup(what, program, "edit/seconds", target));
    }
    for (what, name, target) in [
        ("Median of libgit2's edit series", "series/seconds", 20.0),
        ("Unchanged relink of libgit2", "unchanged/seconds", 300.0),
        (
            "The same, first link after a server restart",
            "restarted/seconds",
            100.0,
        ),
    ] {
        rows.push(speedup(what.into(), Libgit2, name, target));
    }
    let [thin, ours] =
        ["thin/edit/seconds", "edit/seconds"].map(|name| results.median(Libgit2, name));
    let what = "One function of libgit2 edited, against lld's ThinLTO with a warm cache";
    rows.push(Row::new(what, "x", AtLeast(1.5), times_faster(ours, thin)));
    rows
}

pub fn times_faster(ours: Option<f64>, peer: Option<f64>) -> Option<Figure> {
    let (ours, peer) = ours.zip(peer)?;
    let detail = format!("{} against {}", seconds(ours), seconds(peer));
    Some(Figure::new(peer / ours, detail))
}

pub fn ratio(ours: Option<f64>, other: Option<f64>, show: fn(f64) -> String) -> Option<Figure> {
    let (ours, other) = ours.zip(other)?;
    let detail = format!("{} against {}", show(ours), show(other));
    Some(Figure::new(ours / other, detail))
}

pub fn cost(results: &Results) -> Vec<Row> {
    let mut rows = Vec::new();
    for &program in inputs::programs(Section::Cold) {
        let what = format!("Serial part of a cold link of {program}, beside lld");
        rows.push(Row::new(
            what,
            "%",
            AtMost(4.0),
            serial_part(results, program, ""),
        ));
    }
    for &program in inputs::programs(Section::Cold) {
        let [ours, lld] =
            ["cold/megabytes", "lld/megabytes"].map(|name| results.median(program, name));
        let what = format!("Peak memory of a cold link of {program}, beside lld");
        rows.push(Row::new(
            what,
            "x",
            AtMost(1.5),
            ratio(ours, lld, mebibytes),
        ));
    }
    for (what, name, show, limit) in [
        (
            "Cold link",
            "cold/seconds",
            seconds as fn(f64) -> String,
            12.0,
        ),
        ("One edit", "edit/seconds", seconds, 4.0),
        ("Peak memory", "cold/megabytes", mebibytes, 3.0),
    ] {
        let [small, large] = inputs::GENERATED.map(|program| results.median(program, name));
        let what = format!("{what} of the generated program at 10x, beside 1x");
        rows.push(Row::new(
            what,
            "x",
            AtMost(limit),
            ratio(large, small, show),
        ));
    }
    rows
}

/// What more cores cannot shorten. No shard starts before the longest summary has ended.
fn serial_part(results: &Results, program: Program, prefix: &str) -> Option<Figure> {
    let get = |name| results.median(program, &format!("{prefix}{name}"));
    let summary = get("cold/longest_summary_seconds")?;
    let (ours, lld) = (
        get("cold/remainder_seconds")? + summary,
        get("lld/seconds")?,
    );
    let detail = format!(
        "{} against {}, with {} for the longest summary; the longest shard takes {}",
        seconds(ours),
        seconds(lld),
        seconds(summary),
        seconds(get("cold/longest_shard_seconds")?),
    );
    Some(Figure::new(100.0 * ours / lld, detail))
}

pub fn mebibytes(size: f64) -> String {
    format!("{size:.1} MiB")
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
            "Shards assembled after it",
            "edit/written_percent",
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
    ];
    let get = |name| results.median(Libgit2, name);
    let mut rows =
        Vec::from(rows.map(|(what, name, unit, goal)| {
            Row::new(what, unit, goal, get(name).map(Figure::plain))
        }));
    let after_edit = get("edit/explain_percent")
        .zip(get("edit/map_percent"))
        .map(|(own, map)| Figure::new(own + map, format!("{map:.2}% is the emitter's map")));
    let unchanged = get("unchanged/explain_percent").map(Figure::plain);
    for (what, figure) in [
        (
            "Keeping what it and `ltoctl size` need, in a relink after an edit",
            after_edit,
        ),
        ("The same, in an unchanged relink", unchanged),
    ] {
        rows.push(Row::new(what, "%", AtMost(3.0), figure));
    }
    rows
}
