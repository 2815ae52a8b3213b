//! Links libgit2 three times with ltod, and shows the times beside lld's.

use anyhow::Result;
use ltod_tests::Server;
use ltod_tests::corpus::{Comparison, OUTPUT, Program, Stage};

use crate::inputs;
use crate::measure::measure;
use crate::table::seconds;

pub fn run() -> Result<()> {
    let variant = Program::Libgit2.variant();
    println!("Compiling libgit2 for arm64 macOS with -O2 -g -flto (only the first time)...");
    let (build, edited) = (variant.build()?, inputs::edited(variant)?);

    println!("Linking it with ld64.lld, which repeats all of full LTO on every link...\n");
    let reference = Stage::new(&build);
    let lld = measure(reference.lld()).seconds;
    println!("{:<28}{:>8}", "ld64.lld", seconds(lld));

    let server = Server::start();
    let mut stage = Stage::new(&build);
    show("cold", &stage, &server, lld);
    let beside_lld = Comparison::of(&stage.output(), &reference.project.path(OUTPUT));
    show("unchanged", &stage, &server, lld);
    stage.update(&edited);
    show("one function edited", &stage, &server, lld);

    let exports = if beside_lld.same_exports {
        "the same"
    } else {
        "different"
    };
    println!(
        "\nBeside lld's library: {:+.2}% code, {:+.2}% file size, {exports} exports.",
        beside_lld.text_growth, beside_lld.file_growth
    );
    Ok(())
}

fn show(what: &str, stage: &Stage, server: &Server, lld_seconds: f64) {
    let link = measure(stage.ltod(server));
    let count = |name| link.outcome.count(name);
    println!(
        "ltod, {what:<22}{:>8} {:>7.1}x as fast   files uploaded: {:>3}   shards compiled: {} of {}",
        seconds(link.seconds),
        lld_seconds / link.seconds,
        count("uploaded_blobs"),
        count("shards_compiled"),
        count("shards"),
    );
}
