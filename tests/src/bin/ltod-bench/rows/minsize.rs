//! The targets for `-Oz`.

use ltod_tests::corpus::Program::{self, Libgit2};

use super::{mebibytes, output::worst, ratio, serial_part, times_faster};
use crate::inputs;
use crate::minsize::{EDITED, PREFIX};
use crate::results::Results;
use crate::table::Goal::{AtLeast, AtMost};
use crate::table::{Figure, Row, seconds};

pub fn minsize(results: &Results) -> Vec<Row> {
    let get = |program, name: &str| results.median(program, &format!("{PREFIX}{name}"));
    let growth =
        |program, peer: Option<f64>| Some(100.0 * (get(program, "ltod/text_bytes")? / peer? - 1.0));
    let over_smaller = |it| growth(it, results.best_peer(it, PREFIX, "text_bytes"));
    let over_folded = |it| growth(it, get(it, "icf/text_bytes"));
    let sum: Option<f64> = Program::REAL.into_iter().map(over_folded).sum();
    let mean = sum.map(|sum| Figure::plain(sum / Program::REAL.len() as f64));
    let mut rows = vec![
        Row::new(
            "Largest growth of `__text` over the smaller of lld's and ld64's",
            "%",
            AtMost(0.0),
            worst(&Program::REAL, over_smaller),
        ),
        Row::new(
            "The same over lld's with `--icf=safe`",
            "%",
            AtMost(1.5),
            worst(&Program::REAL, over_folded),
        ),
        Row::new("Its mean", "%", AtMost(0.0), mean),
    ];

    let speedup = |what: String, program, name, target| {
        let peer = results.best_peer(program, PREFIX, "seconds");
        Row::new(
            what,
            "x",
            AtLeast(target),
            times_faster(get(program, name), peer),
        )
    };
    for program in EDITED {
        let what = format!("One function of {program} edited");
        rows.push(speedup(what, program, "edit/seconds", 8.0));
    }
    let what = "Median of libgit2's edit series".to_owned();
    rows.push(speedup(what, Libgit2, "series/seconds", 8.0));
    let compiled = get(Libgit2, "series/compiled_percent");
    let compiled = compiled.zip(get(Libgit2, "series/outlined_percent"));
    let compiled = compiled.map(|(compiled, outlined)| {
        Figure::new(
            compiled,
            format!("outlining writes {outlined:.0}% of the objects again"),
        )
    });
    rows.push(Row::new(
        "Shards compiled in it",
        "%",
        AtMost(15.0),
        compiled,
    ));
    for program in Program::REAL {
        rows.push(speedup(
            format!("Cold link of {program}"),
            program,
            "cold/seconds",
            1.2,
        ));
        let serial = serial_part(results, program, PREFIX);
        rows.push(Row::new(
            "Its serial part, beside lld",
            "%",
            AtMost(6.0),
            serial,
        ));
    }
    for (what, name, show) in [
        ("Time", "dictionary/seconds", seconds as fn(f64) -> String),
        ("Memory", "dictionary/megabytes", mebibytes),
    ] {
        let [small, large] = inputs::GENERATED.map(|program| get(program, name));
        let what = format!("{what} to choose the dictionary at 10x, beside 1x");
        rows.push(Row::new(what, "x", AtMost(12.0), ratio(large, small, show)));
    }
    rows
}
