//! What `ltoctl explain` says of libgit2, beside what is known of it otherwise.

use anyhow::{Context, Result};
use ltod_tests::corpus::{Build, OUTPUT, Stage};
use ltod_tests::{Run, Server};
use serde_json::json;

use crate::{measure::measure, results::median};

const ARCHIVE: &str = "libnative.a";

/// Links with every other module in a native archive. Returns whether that archive is named first,
/// and by how many percent the byte counts differ from the map's, at worst.
pub fn half_native(build: &Build, server: &Server) -> Result<(bool, f64)> {
    let mut mixed = build.clone();
    let mut stage = Stage::default();
    let mut members = Vec::new();
    for module in build.inputs().step_by(2) {
        let name = module.file_name().context("a module has no name")?;
        let mut clang = stage.project.llvm("clang");
        clang.args("--target=arm64-apple-macos11 -O2 -c -x ir".split(' '));
        clang.arg(module).arg("-o").arg(name).succeeds();
        members.push(name);
        mixed.args.retain(|arg| module != arg);
    }
    stage.project.archive(ARCHIVE, &members);
    stage.update(&mixed);
    let link = stage.ltod(server).args(["-force_load", ARCHIVE]);
    link.line("-map map").succeeds();

    let coverage = &stage.project.explanation(OUTPUT)["coverage"];
    let mut worst: f64 = 0.0;
    let [all, native] =
        [".o", ARCHIVE].map(|files| stage.project.mapped_code(OUTPUT, "map", files));
    for (field, mapped) in [("lto_bytes", all - native), ("native_bytes", native)] {
        let said = coverage[field].as_f64().context("a count is missing")?;
        worst = worst.max(100.0 * (said / mapped as f64 - 1.0).abs());
    }
    Ok((coverage["libraries"][0]["name"] == ARCHIVE, worst))
}

/// For a stage whose last link followed the first edit of the series.
pub fn names_the_edit(stage: &Stage) -> Result<bool> {
    let changes = &stage.project.explanation(OUTPUT)["cache"]["changes"];
    let functions = changes["functions_changed"].as_array();
    Ok(changes["inputs_changed"] == json!(["src_libgit2_merge.o"])
        && functions.is_some_and(|all| all.contains(&json!("_git_merge_base"))))
}

/// What the emitter spends on the map from which the records are made: the median difference in
/// pairs of links of the stage's `lto.o`.
pub fn map_seconds(build: &Build, stage: &Stage) -> f64 {
    const PAIRS: usize = 15;
    let flags = build
        .args
        .iter()
        .filter(|arg| build.inputs().all(|input| input != *arg));
    let seconds = |map| {
        let link = stage.project.lld().bare().args(flags.clone());
        measure(link.line("-force_load lto.o -o emitted").line(map)).seconds
    };
    let differences: Vec<_> = (0..PAIRS)
        .map(|_| seconds("-map map") - seconds(""))
        .collect();
    median(&differences).unwrap_or_default().max(0.0)
}
