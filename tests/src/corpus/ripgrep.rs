//! Builds ripgrep as far as the link, and keeps the link's inputs and command line.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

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
        let recorder = dir.join("record");
        fs::write(&recorder, RECORDER)?;
        fs::set_permissions(&recorder, fs::Permissions::from_mode(0o755))?;
        run(&mut cargo(variant, &recorder, &dir.join("target")))?;
        fs::remove_dir_all(dir.join("target"))?;
        let recorded = fs::read_to_string(dir.join("recorded"))?;
        Build::save(dir, &recorded.lines().map(String::from).collect::<Vec<_>>())
    })?)
}

fn cargo(variant: Variant, linker: &Path, target_dir: &Path) -> Command {
    let linker = format!("-Clinker={}", linker.display());
    let rustflags = ["-Clinker-plugin-lto", "-Clinker-flavor=ld", &linker];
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
        .current_dir(variant.program.sources())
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
