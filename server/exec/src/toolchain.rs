//! The programs that do the work, and the identity that puts them in every cache key.

use std::{
    fs,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, anyhow, ensure};
use ltod_shared::Key;

use crate::{Failure, Host, Options, ThisHost};

const EMITTER_NAME: &str = "ld64.lld";
const EMITTER_VERSION: &str = "LLD 22.";

/// What goes into cache keys for the programs that do the work.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// All that can change a summary or a shard's object, and no more, so that those outlive a
    /// release that leaves the worker alone.
    pub worker: Key,
    /// All that can change any output of a link.
    pub link: Key,
}

pub(crate) struct Toolchain {
    pub worker: Executable,
    pub emitter: Executable,
    pub identity: Identity,
    stamps: Stamps,
}

/// An executable and the files that it needs in order to start.
#[derive(Clone, Debug)]
pub struct Executable {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Executable {
    pub fn at(path: &Path) -> Result<Self> {
        let path = fs::canonicalize(path).with_context(|| path.display().to_string())?;
        let libraries = ThisHost::libraries_of(&path)?;
        Ok(Self { path, libraries })
    }

    /// This process, with the libraries that it really has loaded.
    pub(crate) fn running() -> Result<Self> {
        Ok(Self {
            path: std::env::current_exe()?,
            libraries: ThisHost::loaded_libraries()?,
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

    /// Names `code`, which stands for the program's own sources, running on its LLVM. With a
    /// `declared` identity, which `code` must hold, the operator vouches for that LLVM.
    pub fn identity(&self, code: Key, declared: Option<&str>) -> Result<Key> {
        if declared.is_some() {
            return Ok(code);
        }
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
    pub fn find(worker: &Path, options: &Options, code: Identity) -> Result<Self> {
        let declared = options.llvm_identity.as_deref();
        let (emitter, release) = find_emitter(options.emitter.as_deref(), worker)?;
        let (worker, emitter) = (Executable::at(worker)?, Executable::at(&emitter)?);

        let emitter_files = || emitter.llvm_libraries().chain([&emitter.path]);
        let files = emitter_files().chain(worker.llvm_libraries().chain([&worker.path]));
        let stamps = Stamps::of(files.cloned());
        let link = worker.identity(code.link, declared)?;
        let identity = Identity {
            worker: worker.identity(code.worker, declared)?,
            link: match declared {
                Some(_) => Key::builder("declared")
                    .field(link.0.0)
                    .field(release)
                    .finish(),
                None => identify(link, emitter_files())?,
            },
        };
        Ok(Self {
            worker,
            emitter,
            identity,
            stamps,
        })
    }

    /// Fails once an upgrade has replaced any of the files that the identity stands for.
    pub fn check_unchanged(&self) -> Result<(), Failure> {
        self.stamps.check()
    }
}

/// Files as they were, present or not, when the server started.
pub struct Stamps(Vec<(PathBuf, Option<Stamp>)>);

impl Stamps {
    pub fn of(files: impl Iterator<Item = PathBuf>) -> Self {
        Self(files.map(|file| (file.clone(), stamp(&file))).collect())
    }

    pub fn check(&self) -> Result<(), Failure> {
        match self.0.iter().find(|(file, was)| stamp(file) != *was) {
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

/// With its release. conda puts it beside `ltod`.
fn find_emitter(chosen: Option<&Path>, worker: &Path) -> Result<(PathBuf, String)> {
    let with_release = |path: PathBuf| release_of(&path).map(|release| (path, release));
    if let Some(name) = chosen {
        let found = which::which(name).with_context(|| format!("--emitter {}", name.display()));
        return with_release(found?);
    }
    let usual = ThisHost::EMITTERS.iter().map(PathBuf::from);
    let names = [worker.with_file_name(EMITTER_NAME)]
        .into_iter()
        .chain(usual)
        .chain([EMITTER_NAME.into()]);
    let mut refusal = anyhow!("ld64.lld was not found: install lld 22, or name it with --emitter");
    for path in names.filter_map(|name| which::which(name).ok()) {
        match with_release(path) {
            Ok(found) => return Ok(found),
            Err(error) => refusal = error,
        }
    }
    Err(refusal)
}

/// Such as `1.8` for 22.1.8, without what its packager adds.
fn release_of(emitter: &Path) -> Result<String> {
    let answer = Command::new(emitter)
        .arg0(EMITTER_NAME)
        .arg("--version")
        .env_clear()
        .output()
        .with_context(|| format!("cannot run {}", emitter.display()))?;
    let version = String::from_utf8_lossy(&answer.stdout);
    let (_, rest) = version.split_once(EMITTER_VERSION).with_context(|| {
        format!(
            "{} is not ld64.lld 22 (its version is {:?}): install lld 22, or name it with --emitter",
            emitter.display(),
            version.trim(),
        )
    })?;
    Ok(rest.split_whitespace().take(1).collect())
}

fn identify<'a>(code: Key, files: impl Iterator<Item = &'a PathBuf>) -> Result<Key> {
    let mut key = Key::builder("toolchain").field(code.0.0);
    for file in files {
        key = key.field(match ThisHost::build_id(file) {
            Some(id) => id,
            None => (blake3::Hasher::new().update_reader(fs::File::open(file)?)?)
                .finalize()
                .as_bytes()
                .into(),
        });
    }
    Ok(key.finish())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_program_without_llvm_has_no_identity() {
        let shell = Executable::at(Path::new("/bin/sh")).unwrap();
        let error = shell
            .identity(Key::builder("code").finish(), None)
            .unwrap_err();
        assert!(error.to_string().contains("its LLVM library was not found"));
    }
}
