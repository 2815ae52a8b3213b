//! Runs a program's workload under Valgrind, whose count is the same however busy the machine is.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ltod_tests::corpus::{Program, shader};
use ltod_tests::{Project, Run, loader_command, toolchain};

pub struct Counted {
    pub instructions: f64,
    pub printed: String,
}

pub fn count(program: Program, executable: &Path) -> Result<Counted> {
    let loader = loader_command(executable);
    let settings = loader.get_envs();
    let mut valgrind = Command::new("valgrind");
    valgrind
        .args(["--tool=cachegrind", "--cache-sim=no"])
        .arg("--cachegrind-out-file=/dev/null")
        .arg(loader.get_program())
        .args(loader.get_args())
        .envs(settings.filter_map(|(name, value)| Some((name, value?))))
        .current_dir(toolchain::repository());
    let scratch = Project::new();
    if program == Program::SpirvTools {
        scratch.write("shader", shader());
        valgrind.stdin(File::open(scratch.path("shader"))?);
    } else {
        valgrind.arg(program.workload().context("it has no workload")?);
    }
    let run = valgrind.succeeds();
    let total = run.stderr.lines().find_map(|line| line.split_once("refs:"));
    let (_, total) = total.context("Valgrind gave no count")?;
    Ok(Counted {
        instructions: total.trim().replace(',', "").parse()?,
        printed: run.stdout,
    })
}
