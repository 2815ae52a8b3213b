//! Builds Swift's parser of regular expressions as one module, and a program that uses it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Build, Target, Variant, cache_dir, once, run};
use crate::{Arch, Code, toolchain};

const MAIN: &str = include_str!("sources/regex_main.swift");

pub fn build(variant: Variant) -> Result<Build> {
    Build::load(once(cache_dir(&variant.name(), MAIN), |dir| {
        compile_parser(variant, &variant.program.sources(), dir)?;
        fs::write(dir.join("main.swift"), MAIN)?;
        for (code, object) in [
            (code_of(variant), "main.o"),
            (Code::Native, "native-main.o"),
        ] {
            let mut swiftc = swiftc(variant, code, "Main", &dir.join(object));
            run(swiftc.args(["-I.", "main.swift"]).current_dir(dir))?;
        }
        let mut args = ["parser.o", "main.o"]
            .map(|it| dir.join(it).display().to_string())
            .to_vec();
        args.extend(target_of(variant).link_flags());
        args.push("-dead_strip".into());
        Build::save(dir, &args)
    })?)
}

/// Builds the parser from an edited copy of its sources.
pub fn rebuild(variant: Variant, tree: &Path, previous: &Build, dir: PathBuf) -> Result<Build> {
    compile_parser(variant, tree, &dir)?;
    let mut args = previous.args.clone();
    args[0] = dir.join("parser.o").display().to_string();
    Build::save(&dir, &args)?;
    Build::load(dir)
}

impl Build {
    /// The Swift program with a native `main`, before the bitcode and after it.
    pub fn with_native_swift(&self) -> [Build; 2] {
        let mut last = self.clone();
        last.args[1] = self.dir.join("native-main.o").display().to_string();
        let mut first = last.clone();
        first.args.swap(0, 1);
        [first, last]
    }
}

fn compile_parser(variant: Variant, tree: &Path, dir: &Path) -> Result<()> {
    let mut swiftc = swiftc(
        variant,
        code_of(variant),
        "RegexParser",
        &dir.join("parser.o"),
    );
    swiftc
        .arg("-emit-module-path")
        .arg(dir.join("RegexParser.swiftmodule"));
    swiftc
        .arg("-file-compilation-dir")
        .arg(variant.program.sources());
    let sources = sources_in(tree);
    let sources = sources
        .iter()
        .filter_map(|source| source.strip_prefix(tree).ok());
    run(swiftc.args(sources).current_dir(tree))
}

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let entries = toolchain::entries_of(folder).into_iter();
    let files = entries.flat_map(|it| {
        if it.is_dir() {
            sources_in(&it)
        } else {
            vec![it]
        }
    });
    files
        .filter(|it| it.extension() == Some("swift".as_ref()))
        .collect()
}

fn swiftc(variant: Variant, code: Code, module: &str, object: &Path) -> Command {
    let mut swiftc = Command::new(toolchain::swift("bin/swiftc"));
    swiftc.args([
        "-target",
        &target_of(variant).triple(),
        "-module-name",
        module,
        "-g",
    ]);
    swiftc.arg(if variant.level == "Oz" {
        "-Osize"
    } else {
        "-O"
    });
    swiftc
        .args(crate::swift::code_flags(code))
        .arg("-o")
        .arg(object);
    swiftc
}

fn code_of(variant: Variant) -> Code {
    if variant.thin {
        Code::Thin
    } else {
        Code::Bitcode
    }
}

fn target_of(variant: Variant) -> crate::Target {
    crate::Target::swift(if variant.target == Target::Runnable {
        Arch::X86_64
    } else {
        Arch::Arm64
    })
}
