//! The section for `-Oz`, where outlining across shards decides both size and time.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ltod_tests::corpus::Program::{self, Generated, Libgit2, Ripgrep, SpirvTools};
use ltod_tests::corpus::{Build, Edit, Stage, Variant};
use ltod_tests::{Process, Server};

use crate::inputs;
use crate::measure::measure;
use crate::timed::Round;

pub const PREFIX: &str = "Oz/";
pub const EDITED: [Program; 2] = [Libgit2, SpirvTools];

const FOLDING: &str = "--icf=safe";
const TWO_ROUNDS: &str = "--icf=safe -mllvm -codegen-data-thinlto-two-rounds";

fn variant(program: Program) -> Variant {
    program.variant().at("Oz")
}

pub fn prepare(program: Program) -> Result<()> {
    variant(program).build()?;
    edits(program)?;
    smallest_peers(program).map(drop)
}

fn edits(program: Program) -> Result<Vec<Build>> {
    match program {
        Libgit2 => variant(program).build_edited(&Edit::series(program)?),
        SpirvTools | Generated(_) => Ok(vec![inputs::edited(variant(program))?]),
        _ => Ok(Vec::new()),
    }
}

/// What lld makes with the flags that shrink code most. rustc hands it one module, never a thin one.
fn smallest_peers(program: Program) -> Result<Vec<(&'static str, PathBuf)>> {
    let mut outputs = Vec::new();
    if !matches!(program, Generated(_)) {
        let full = variant(program).build()?;
        outputs.push(("icf", full.lld_output_with("lld-folded", FOLDING)?));
    }
    if !matches!(program, Generated(_) | Ripgrep) {
        let thin = variant(program).thin().build()?;
        outputs.push(("thin", thin.lld_output_with("lld-two-rounds", TWO_ROUNDS)?));
    }
    Ok(outputs)
}

pub fn round(mut round: Round) -> Result<()> {
    let program = round.program;
    let mut stage = Stage::new(&variant(program).build()?);
    let mut server = Server::start();
    let cold = measure(stage.ltod(&server));
    if let Generated(_) = program {
        stage.update(&edits(program)?[0]);
        server.restart();
        return dictionary(&mut round, &stage, &server);
    }
    round.record_cold("cold", &cold)?;
    round.record_jobs(&cold)?;
    round.record_sizes("ltod", &stage.output())?;
    for (step, build) in edits(program)?.iter().enumerate() {
        stage.update(build);
        let relink = measure(stage.ltod(&server));
        if step == 0 {
            round.record_relink("edit", &relink)?;
        }
        if program == Libgit2 {
            round.record_relink("series", &relink)?;
        }
    }
    drop(server);
    for (name, output) in smallest_peers(program)? {
        round.record_sizes(name, &output)?;
    }
    round.peers(variant(program))
}

/// The server has just started, so that its peak is that of this relink.
fn dictionary(round: &mut Round, stage: &Stage, server: &Server) -> Result<()> {
    let peak_megabytes = || {
        let status = Process(server.pid()).read("status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kilobytes = peak.and_then(|peak| peak.split_whitespace().next());
        anyhow::Ok(
            kilobytes
                .context("the server has no peak")?
                .parse::<f64>()?
                / 1024.0,
        )
    };
    let idle = peak_megabytes()?;
    let relink = measure(stage.ltod(server));
    round.record("dictionary/seconds", relink.spent_on(&["dictionary"]))?;
    round.record("dictionary/megabytes", peak_megabytes()? - idle)
}
