//! The tables of figures that have no target.

use ltod_tests::corpus::Program::{self, SpirvTools};

use crate::inputs;
use crate::jobs::PROJECTED_CORES;
use crate::minsize::PREFIX;
use crate::results::Results;
use crate::table::seconds;

pub fn cxx_edits(results: &Results) -> String {
    let row = |(step, edit): (usize, &String)| {
        let get = |name| results.median(SpirvTools, &format!("series/{step}/{name}"));
        let time = beside_peer(results, SpirvTools, get("seconds")?);
        let (modules, compiled) = (get("uploaded_blobs")?, get("shards_compiled")?);
        let shards = get("shards")?;
        Some(format!(
            "| {edit} | {time} | {modules} | {compiled} of {shards} |\n"
        ))
    };
    let edits = inputs::series_names(SpirvTools);
    section(
        "### C++ edits, in SPIRV-Tools\n\n\
         | Edit | Relink | Modules uploaded | Shards compiled |\n|---|--:|--:|--:|\n",
        edits.iter().enumerate().filter_map(row).collect(),
    )
}

pub fn projection(results: &Results) -> String {
    let row = |program| {
        let mut names = vec!["seconds".to_owned(), "projected/own".to_owned()];
        names.extend(PROJECTED_CORES.map(|cores| format!("projected/{cores}")));
        let mut row = format!("| {program} |");
        for name in names {
            let time = results.median(program, &format!("cold/{name}"))?;
            row += &format!(" {} |", beside_peer(results, program, time));
        }
        Some(row + "\n")
    };
    let columns = PROJECTED_CORES.map(|cores| format!(" {cores} cores |"));
    let head = format!(
        "### A cold link on more cores: a projection\n\n\
         Only the first column was measured. The others are computed from that link's job times.\n\n\
         | | Measured | The same cores |{}\n|---|--:|--:|{}\n",
        columns.concat(),
        "--:|".repeat(columns.len()),
    );
    section(&head, inputs::timed_programs().filter_map(row).collect())
}

/// A time, and how many times as fast as the faster full-LTO peer that is.
fn beside_peer(results: &Results, program: Program, time: f64) -> String {
    match results.best_peer_seconds(program) {
        Some(peer) => format!("{}, {:.1}x", seconds(time), peer / time),
        None => seconds(time),
    }
}

fn section(head: &str, rows: String) -> String {
    if rows.is_empty() {
        return rows;
    }
    format!("\n{head}{rows}")
}

pub fn sizes(results: &Results) -> String {
    let full = [("ltod", "ltod"), ("lld", "lld"), ("ld64", "Apple's ld64")];
    let thin = [("thin", "lld, ThinLTO")];
    let smallest = [
        ("icf", "lld, `--icf=safe`"),
        ("thin", "lld, ThinLTO in two rounds"),
    ];
    sizes_at(results, "-O2", "", &[&full[..], &thin].concat())
        + &sizes_at(results, "-Oz", PREFIX, &[&full[..], &smallest].concat())
}

/// `linkers` has the name of each one's samples, and its heading.
fn sizes_at(results: &Results, level: &str, prefix: &str, linkers: &[(&str, &str)]) -> String {
    let row = |program| {
        let cell = |linker| {
            let get = |part| results.median(program, &format!("{prefix}{linker}/{part}_bytes"));
            Some(format!("{} / {}", get("text")?, get("file")?))
        };
        cell("ltod")?;
        let cells = linkers.iter().map(|it| cell(it.0).unwrap_or_default());
        let cells = cells.collect::<Vec<_>>().join(" | ");
        Some(format!("| {program} | {cells} |\n"))
    };
    let headings: Vec<_> = linkers.iter().map(|it| it.1).collect();
    let head = format!(
        "### Sizes at `{level}`\n\nBytes of `__text`, and of the whole file.\n\n| | {} |\n|---|{}\n",
        headings.join(" | "),
        "--:|".repeat(linkers.len()),
    );
    section(&head, Program::REAL.into_iter().filter_map(row).collect())
}
