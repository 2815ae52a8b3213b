//! Hashes the Rust code that can change a link's outputs, for the keys of whole links. Those
//! of summaries and shards do not hold it.

use std::{env, fs, io, path::Path};

const SOURCES: [&str; 9] = [
    "../Cargo.lock",
    "../proto/ltod",
    "../shared/src",
    "debuginfo/src",
    "exec/src",
    "link/src",
    "macho/src",
    "outline/src",
    "plan/src",
];

fn main() -> io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    for source in SOURCES {
        println!("cargo:rerun-if-changed={source}");
        hash(Path::new(source), &mut hasher)?;
    }
    println!("cargo:rustc-env=LTOD_SOURCES_ID={}", hasher.finalize());
    // conda-forge's libLLVM.dylib is found only through a run path.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "macos")
        && let Ok(folder) = env::var("DEP_LTOD_BRIDGE_LIBDIR")
    {
        println!("cargo:rustc-link-arg-bins=-Wl,-rpath,{folder}");
    }
    Ok(())
}

fn hash(path: &Path, hasher: &mut blake3::Hasher) -> io::Result<()> {
    if path.is_file() {
        hasher.update(blake3::hash(&fs::read(path)?).as_bytes());
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    children.retain(|child| !child.file_name().as_encoded_bytes().starts_with(b"."));
    children.sort_by_key(fs::DirEntry::file_name);
    (children.iter()).try_for_each(|child| hash(&child.path(), hasher))
}
