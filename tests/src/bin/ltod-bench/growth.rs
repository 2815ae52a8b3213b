//! Links with very many of one thing, at 1x and 10x.

use anyhow::Result;
use ltod_tests::corpus::Program;
use ltod_tests::{Growth, Process, Server};

use crate::inputs::GENERATED;
use crate::measure::measure;
use crate::results::Results;
use crate::rows::{mebibytes, ratio};
use crate::table::{Goal::AtMost, Row, seconds};

/// With its count at 1x, and what it counts.
const CASES: [(Growth, usize, &str); 4] = [
    (Growth::Frameworks, 100, "frameworks, each with a `-F`"),
    (
        Growth::Mentions,
        9,
        "mentions of an archive of 3,000 members",
    ),
    (Growth::Patterns, 1000, "export patterns"),
    (Growth::NativeObjects, 2000, "native objects"),
];

/// The samples are filed under the generated program of the same scale.
pub fn round(scaled: Program, results: &mut Results) -> Result<()> {
    let Program::Generated(scale) = scaled else {
        return Ok(());
    };
    for (case, count, _) in CASES {
        let mut record = |name: &str, sample: f64| {
            results.record(scaled, &format!("growth/{case:?}/{name}"), sample)
        };
        let (project, server) = (case.project(count * scale as usize), Server::start());
        let cpu = || {
            Process(std::process::id()).cpu_seconds_of_children()
                + Process(server.pid()).cpu_seconds()
        };
        let before = cpu();
        let cold = measure(project.ltod(&server).arg("@line"));
        // It answers once the store has cleaned up after the link.
        server.stats();
        record("cold/cpu_seconds", cpu() - before)?;
        for (name, link) in [
            ("cold", cold),
            ("unchanged", measure(project.ltod(&server).arg("@line"))),
        ] {
            record(&format!("{name}/seconds"), link.seconds)?;
            record(&format!("{name}/megabytes"), link.peak_megabytes)?;
        }
        if case == Growth::NativeObjects {
            let before = cpu();
            project.lld().arg("@line").succeeds();
            record("lld/cpu_seconds", cpu() - before)?;
        }
    }
    Ok(())
}

pub fn rows(results: &Results) -> Vec<Row> {
    let mut rows = Vec::new();
    for (case, count, things) in CASES {
        let get =
            |name: &str| GENERATED.map(|it| results.median(it, &format!("growth/{case:?}/{name}")));
        for link in ["cold", "unchanged"] {
            for (what, figure, show) in [
                ("time", "seconds", seconds as fn(f64) -> String),
                ("memory", "megabytes", mebibytes),
            ] {
                let [small, large] = get(&format!("{link}/{figure}"));
                let what = format!("{} {things}, beside {count}: {link} {what}", 10 * count);
                rows.push(Row::new(what, "x", AtMost(12.0), ratio(large, small, show)));
            }
        }
        if case == Growth::NativeObjects {
            let what = format!(
                "CPU time of a cold link of {} {things}, beside lld",
                10 * count
            );
            rows.push(Row::new(
                what,
                "x",
                AtMost(4.0),
                ratio(
                    get("cold/cpu_seconds")[1],
                    get("lld/cpu_seconds")[1],
                    seconds,
                ),
            ));
        }
    }
    rows
}
