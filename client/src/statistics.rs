//! `-print_statistics`: ld64's lines, then ours.

use ltod_proto::{InputCounts, Summary};

use crate::report::{Report, ResultCache};

/// Each of ld64's stages, and the phases of ours that do its work.
const STAGES: [(&str, &[&str]); 7] = [
    ("ld total time", &["total"]),
    ("option parsing time", &["parse"]),
    ("object file processing", &["hash", "upload", "read"]),
    ("resolve symbols", &["resolve"]),
    ("build atom list", &["summarize", "merge"]),
    ("passes", &["head", "plan", "split", "compile"]),
    ("write output", &["emit", "download", "write"]),
];

pub fn format(report: &Report, summary: &Summary, output_size: u64) -> String {
    let time = |phases: &[&str]| {
        let times = phases
            .iter()
            .filter_map(|phase| report.phases_ms.get(*phase));
        times.fold(0.0, |sum, time| sum + time)
    };
    let stage = |(name, phases): (&str, &[&str])| {
        let (spent, share) = (time(phases), 100.0 * time(phases) / time(&["total"]));
        format!("{name:>24}: {spent:>8.1} milliseconds ({share:>5.1}%)")
    };
    let processed = |kind: &str, counts: Option<InputCounts>| {
        let InputCounts { files, bytes } = counts.unwrap_or_default();
        totaling(&format!("processed {files:>3} {kind} files,"), bytes)
    };
    let hit = report.result_cache == ResultCache::Hit;
    let mut lines = Vec::from(STAGES.map(stage));
    lines.extend([
        processed("object", summary.objects),
        processed("archive", summary.archives),
        processed("dylib", summary.dylibs),
        totaling("wrote output file", output_size),
        totaling(
            &format!("uploaded {:>4} blobs,", report.uploaded_blobs),
            report.uploaded_bytes,
        ),
        format!("result cache: {}", if hit { "hit" } else { "miss" }),
        format!(
            "compiled {} of {} shards",
            report.shards_compiled, report.shards
        ),
    ]);
    lines.join("\n") + "\n"
}

fn totaling(what: &str, bytes: u64) -> String {
    format!("{what:<28} totaling {:>15} bytes", with_commas(bytes))
}

pub fn with_commas(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", with_commas(thousands), number % 1000),
    }
}
