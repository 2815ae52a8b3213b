//! Builds ripgrep as far as the link, and keeps the link's inputs and command line.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Build, Variant, cache_dir, clang, once, run};
use crate::toolchain;

const TARGET: &str = "aarch64-apple-darwin";

/// Stands in for the linker. rustc deletes its objects after a link, so they are copied.
const RECORDER: &str = r#"#!/bin/sh
here=$(dirname "$0")
while [ $# -gt 0 ]; do
    case $1 in
    -o) touch "$2" && shift ;;
    *.o | *.rlib) cp "$1" "$here" && echo "$here/$(basename "$1")" ;;
    -plugin-opt*) ;;
    *) echo "$1" ;;
    esac
    shift
done >"$here/recorded"
"#;

pub fn build(variant: Variant) -> Result<Build> {
    let dir = cache_dir(&variant.name(), RECORDER);
    Build::load(once(dir, |dir| {
        let args = record(variant, &variant.program.sources(), dir)?;
        Build::save(dir, &args)
    })?)
}

/// Builds an edited copy of the sources into `dir`. The new module takes the place and the name of
/// the one in `previous`, as after an edit where the corpus lies.
pub fn rebuild(variant: Variant, tree: &Path, previous: &Build, dir: PathBuf) -> Result<Build> {
    let module_among = |args: &[String]| {
        let position = args.iter().position(|arg| arg.ends_with(".rcgu.o"));
        position.context("rustc linked no module")
    };
    let recorded = record(variant, tree, &dir)?;
    let mut args = previous.args.clone();
    let index = module_among(&args)?;
    let name = Path::new(&args[index]).file_name();
    let module = dir.join(name.context("the module has no name")?);
    fs::rename(&recorded[module_among(&recorded)?], &module)?;
    args[index] = module.display().to_string();
    Build::save(&dir, &args)?;
    Build::load(dir)
}

/// Builds `tree`, and returns the link's arguments, whose inputs are in `dir`.
fn record(variant: Variant, tree: &Path, dir: &Path) -> Result<Vec<String>> {
    let recorder = dir.join("record");
    fs::write(&recorder, RECORDER)?;
    fs::set_permissions(&recorder, fs::Permissions::from_mode(0o755))?;
    run(&mut cargo(variant, tree, &recorder, &dir.join("target")))?;
    fs::remove_dir_all(dir.join("target"))?;
    let recorded = fs::read_to_string(dir.join("recorded"))?;
    Ok(recorded.lines().map(String::from).collect())
}

fn cargo(variant: Variant, tree: &Path, linker: &Path, target_dir: &Path) -> Command {
    let linker = format!("-Clinker={}", linker.display());
    let mut rustflags = vec!["-Clinker-plugin-lto", "-Clinker-flavor=ld", &linker];
    let corpus = variant.program.sources();
    let as_in_corpus = format!(
        "--remap-path-prefix={}={}",
        tree.display(),
        corpus.display()
    );
    if tree != corpus {
        rustflags.push(&as_in_corpus);
    }
    let mut cargo = Command::new(toolchain::rust("cargo"));
    cargo
        .args([
            "build",
            "--quiet",
            "--locked",
            "--release",
            "--target",
            TARGET,
        ])
        .current_dir(tree)
        // Or its build script would embed the commit of whatever repository the corpus lies in.
        .env("GIT_DIR", "/dev/null")
        .env("RUSTC", toolchain::rust("rustc"))
        .env("SDKROOT", clang::sdk())
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"))
        .env("CARGO_PROFILE_RELEASE_OPT_LEVEL", &variant.level[1..])
        .env("CARGO_PROFILE_RELEASE_DEBUG", "true")
        .env("CARGO_PROFILE_RELEASE_SPLIT_DEBUGINFO", "off")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_LTO", "fat");
    cargo
}
