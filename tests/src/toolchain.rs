//! Where the tools under test, and the tools that judge them, are installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs};

use crate::Arch;

pub const LLVM_PREFIX: &str = "/usr/lib/llvm-22";

/// The root of this repository.
pub fn repository() -> &'static Path {
    let manifest_dir = Path::new(env!("CARGO_MANIFEST_DIR"));
    manifest_dir.parent().expect("tests/ has a parent")
}

/// The folder that `deploy/setup.sh` fills: `LTOD_TOOLCHAIN`, or `.toolchain` in the repository.
pub fn root() -> PathBuf {
    let root = env::var_os("LTOD_TOOLCHAIN").map(PathBuf::from);
    installed(root.unwrap_or_else(|| repository().join(".toolchain")))
}

/// The macOS SDK: `usr/include` and `usr/lib/*.tbd`.
pub fn sdk() -> PathBuf {
    installed(root().join("sdk"))
}

/// Apple's own linker.
pub fn ld64(arch: Arch) -> PathBuf {
    installed(root().join(format!("bin/ld64-{arch}")))
}

/// `cargo` or `rustc`, with the standard library for Darwin.
pub fn rust(tool: &str) -> PathBuf {
    installed(root().join("rust/bin").join(tool))
}

/// A file of the Swift toolchain: see `deploy/swift/install.sh`.
pub fn swift(file: &str) -> PathBuf {
    installed(root().join("swift").join(file))
}

/// An LLVM tool by its unversioned name: `clang`, `ld64.lld`, `llvm-nm`, `dsymutil`.
pub fn llvm(tool: &str) -> PathBuf {
    installed(Path::new(LLVM_PREFIX).join("bin").join(tool))
}

/// The library with which Apple's linker reads bitcode.
pub fn lto_library() -> PathBuf {
    installed(Path::new(LLVM_PREFIX).join("lib/libLTO.so"))
}

/// One of our binaries: `ltod`, `ld64-ltod` or `ltoctl`. `LTOD_TEST_BIN` overrides the folder.
pub fn binary(name: &str) -> PathBuf {
    let folder = env::var_os("LTOD_TEST_BIN").map_or_else(profile_dir, PathBuf::from);
    let path = std::path::absolute(folder.join(name)).expect("the working directory exists");
    assert!(
        path.exists(),
        "{} is missing: run `cargo build --bins`",
        path.display()
    );
    static CHECKED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !CHECKED.lock().unwrap().contains(&path) {
        if let Some(source) = newer_source(&path) {
            panic!(
                "{} is older than {source}: run `cargo build --bins`",
                path.display()
            );
        }
        CHECKED.lock().unwrap().insert(path.clone());
    }
    path
}

/// Cargo lists a binary's sources beside it, as a rule for make.
fn newer_source(binary: &Path) -> Option<String> {
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let rule = fs::read_to_string(binary.with_extension("d"))
        .ok()?
        .replace("\\ ", "\0");
    let mut sources = rule
        .split_once(": ")?
        .1
        .split_whitespace()
        .map(|it| it.replace('\0', " "));
    sources.find(|source| modified(source.as_ref()) > modified(binary))
}

/// The paths in a folder, sorted.
pub fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|e| Ok(e?.path())).collect());
    let mut paths: Vec<_> = entries.unwrap_or_else(|e| panic!("{}: {e}", folder.display()));
    paths.sort();
    paths
}

/// `target/debug` or `target/release`, whichever holds the running executable.
fn profile_dir() -> PathBuf {
    let mut folder = env::current_exe().expect("the running executable has a path");
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    folder
}

fn installed(path: PathBuf) -> PathBuf {
    assert!(
        path.exists(),
        "{} is missing: run deploy/setup.sh",
        path.display()
    );
    path
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use super::*;

    #[test]
    fn a_binary_is_stale_once_a_source_is_newer() {
        let folder = tempfile::tempdir().unwrap();
        let [source, binary] = ["main file.rs", "ltod"].map(|name| folder.path().join(name));
        let [_, built] = [&source, &binary].map(|path| fs::File::create(path).unwrap());
        let rule = format!("ltod: {}\n", source.display()).replace("n f", "n\\ f");
        fs::write(binary.with_extension("d"), rule).unwrap();
        assert_eq!(newer_source(&binary), None);
        built.set_modified(UNIX_EPOCH).unwrap();
        assert_eq!(newer_source(&binary).unwrap(), source.to_str().unwrap());
    }
}
