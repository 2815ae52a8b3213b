//! The targets for what a link writes.

use ltod_tests::corpus::Program::{self, Libgit2};

use crate::results::Results;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::{Figure, Row};
use crate::{Section, inputs};

pub fn output(results: &Results) -> Vec<Row> {
    let mut rows = Vec::new();
    let unstripped = &inputs::LEVELS_WITHOUT_DEAD_STRIP[..];
    for (what, how, name, levels, limit) in [
        ("`__text`", "", "text_growth", &inputs::LEVELS[..], 1.0),
        (
            "`__text`",
            " without `-dead_strip`",
            "unstripped_text_growth",
            unstripped,
            1.0,
        ),
        ("file size", "", "file_growth", &inputs::LEVELS[..1], 2.0),
    ] {
        for level in levels {
            let figure = worst(&Program::REAL, |p| {
                results.median(p, &format!("{level}/{name}"))
            });
            let what = format!("Largest growth of {what} over lld's, `-{level}`{how}");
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
    let (corpus, edits) = (Program::REAL.len(), inputs::series_names(Libgit2).len());
    let checks = [
        (
            "Programs whose `ltoctl size` agrees with the file and with `llvm-size`",
            "Os/size_adds_up",
            corpus,
        ),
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
pub fn worst(programs: &[Program], percent: impl Fn(Program) -> Option<f64>) -> Option<Figure> {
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
