//! The programs that do the work, and the identity that puts them in every cache key.

use std::{
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use ltod_shared::{Digest, Key};

use crate::{Failure, linux};

const EMITTER_NAMES: [&str; 3] = ["ld64.lld-22", "/usr/lib/llvm-22/bin/ld64.lld", "ld64.lld"];
const EMITTER_VERSION: &str = "LLD 22.";

/// What goes into cache keys for the programs that do the work.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// All that can change a summary or a unit's object, and no more, so that those outlive a
    /// release that leaves the worker alone.
    pub worker: Key,
    /// All that can change any output of a link.
    pub link: Key,
}

pub(crate) struct Toolchain {
    pub worker: Program,
    pub emitter: Program,
    pub identity: Identity,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

/// An executable and the files that it needs in order to start.
#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Program {
    pub fn at(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path).with_context(|| path.display().to_string())?;
        let libraries = linux::libraries_of(&path)?;
        Ok(Self { path, libraries })
    }

    /// This process, with the libraries that it really has loaded.
    pub(crate) fn running() -> Result<Self> {
        Ok(Self {
            path: std::env::current_exe()?,
            libraries: linux::mapped_files()?,
        })
    }

    /// The library that loads the others.
    pub fn loader(&self) -> Option<&PathBuf> {
        self.libraries.iter().find(|path| is_named(path, "ld-"))
    }

    /// The libraries that can change the output. The others, such as libc, differ between hosts
    /// that must share a cache.
    fn llvm_libraries(&self) -> impl Iterator<Item = &PathBuf> {
        let is_llvm = |path: &&PathBuf| is_named(path, "libLLVM") || is_named(path, "liblld");
        self.libraries.iter().filter(is_llvm)
    }

    /// Names `code`, which stands for the program's own sources, running on its LLVM.
    pub fn identity(&self, code: Key) -> Result<Key> {
        // Without its library in it, an identity would stand for every LLVM.
        ensure!(
            self.llvm_libraries().next().is_some(),
            "{}: its LLVM library was not found, so no cache key can stand for it",
            self.path.display()
        );
        identify(code, self.llvm_libraries())
    }
}

impl Toolchain {
    pub fn find(worker: &Path, emitter: Option<&Path>, code: Identity) -> Result<Self> {
        let worker = Program::at(worker)?;
        let emitter = find_emitter(emitter)?;
        check_version(&emitter)?;
        let emitter = Program::at(&emitter)?;

        let emitter_files = || emitter.llvm_libraries().chain([&emitter.path]);
        let files = emitter_files().chain(worker.llvm_libraries().chain([&worker.path]));
        Ok(Self {
            stamps: files.map(|file| (file.clone(), stamp(file))).collect(),
            identity: Identity {
                worker: worker.identity(code.worker)?,
                link: identify(worker.identity(code.link)?, emitter_files())?,
            },
            worker,
            emitter,
        })
    }

    /// Fails once an upgrade has replaced any of the files that the identity stands for.
    pub fn check_unchanged(&self) -> Result<(), Failure> {
        match self.stamps.iter().find(|(file, was)| stamp(file) != *was) {
            Some((file, _)) => Err(Failure::ToolchainChanged(file.clone())),
            None => Ok(()),
        }
    }
}

fn is_named(path: &Path, prefix: &str) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(prefix.as_bytes())
}

type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Path) -> Option<Stamp> {
    let about = fs::metadata(file).ok()?;
    Some((about.ino(), about.size(), about.mtime(), about.mtime_nsec()))
}

fn find_emitter(chosen: Option<&Path>) -> Result<PathBuf> {
    match chosen {
        Some(name) => which::which(name).with_context(|| format!("--emitter {}", name.display())),
        None => EMITTER_NAMES
            .iter()
            .find_map(|name| which::which(name).ok())
            .context("ld64.lld was not found: install lld 22, or name it with --emitter"),
    }
}

fn check_version(emitter: &Path) -> Result<()> {
    let answer = Command::new(emitter)
        .arg0("ld64.lld")
        .arg("--version")
        .env_clear()
        .output()
        .with_context(|| format!("cannot run {}", emitter.display()))?;
    let version = String::from_utf8_lossy(&answer.stdout);
    ensure!(
        version.contains(EMITTER_VERSION),
        "{} is not ld64.lld 22 (its version is {:?}): install lld 22, or name it with --emitter",
        emitter.display(),
        version.trim(),
    );
    Ok(())
}

fn identify<'a>(code: Key, files: impl Iterator<Item = &'a PathBuf>) -> Result<Key> {
    let mut key = Key::builder("toolchain").field(code.0.0);
    for file in files {
        key = key.field(match linux::build_id(file) {
            Some(id) => id,
            None => Digest::of(&fs::read(file)?).0.into(),
        });
    }
    Ok(key.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_without_llvm_has_no_identity() {
        let shell = Program::at(Path::new("/bin/sh")).unwrap();
        let error = shell.identity(Key::builder("code").finish()).unwrap_err();
        assert!(error.to_string().contains("its LLVM library was not found"));
    }
}
