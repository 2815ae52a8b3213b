//! What the dynamic loader and ELF notes say about a program.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use object::{Object, ReadCache};

/// The shared libraries that `program` would load, and the loader itself, as `ldd` lists them.
pub fn libraries_of(program: &Path) -> Result<Vec<PathBuf>> {
    let listing = Command::new(program)
        .env_clear()
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .output()
        .with_context(|| format!("cannot run {}", program.display()))?;
    let listing = String::from_utf8(listing.stdout)?;
    Ok(listing.lines().filter_map(library_path).collect())
}

fn library_path(line: &str) -> Option<PathBuf> {
    let (path, _address) = line.rsplit(" => ").next()?.trim().rsplit_once(" (0x")?;
    path.starts_with('/').then(|| path.into())
}

/// Each file that this process has in its address space.
pub fn mapped_files() -> Result<Vec<PathBuf>> {
    let maps = fs::read_to_string("/proc/self/maps").context("/proc/self/maps")?;
    let paths = maps.lines().filter_map(|line| line.get(line.find('/')?..));
    Ok(BTreeSet::from_iter(paths)
        .iter()
        .map(PathBuf::from)
        .collect())
}

/// The hash of its contents that the linker left in a file, if it did.
pub fn build_id(file: &Path) -> Option<Vec<u8>> {
    let contents = ReadCache::new(File::open(file).ok()?);
    let parsed = object::File::parse(&contents).ok()?;
    parsed.build_id().ok()?.map(<[u8]>::to_vec)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_are_taken_from_a_listing() {
        let listing = "\tlinux-vdso.so.1 (0x7f)\n\tlibz.so.1 => /my libs/libz.so.1 (0x7f)\n\
                       \tlibgone.so => not found\n\t/lib64/ld.so (0x7f)\n";
        let paths: Vec<_> = listing.lines().filter_map(library_path).collect();
        assert_eq!(paths, ["/my libs/libz.so.1", "/lib64/ld.so"].map(Path::new));
    }
}
