//! The libraries that a program would load, found from its file as the dynamic loader finds them.

use std::{
    env::consts::ARCH,
    ffi::OsStr,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use object::{Object, ReadCache, read::macho::LoadCommandVariant};

/// What one file asks of the loader.
#[derive(Default)]
struct Needs {
    libraries: Vec<PathBuf>,
    run_paths: Vec<PathBuf>,
}

/// macOS's own libraries are in no file, and so are left out.
pub fn needed_by(program: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let executable_folder = real_folder(program)?;
    let mut unread = vec![(program.to_owned(), Vec::new())];
    while let Some((file, inherited)) = unread.pop() {
        let needs = needs_of(&file).with_context(|| file.display().to_string())?;
        let loader_folder = real_folder(&file)?;
        let expand = |path: &PathBuf| {
            let from = |mark, folder: &Path| Some(folder.join(path.strip_prefix(mark).ok()?));
            (from("@loader_path", &loader_folder))
                .or_else(|| from("@executable_path", &executable_folder))
                .unwrap_or_else(|| path.clone())
        };
        let run_paths: Vec<_> = needs
            .run_paths
            .iter()
            .map(expand)
            .chain(inherited)
            .collect();
        for name in &needs.libraries {
            let candidates = match name.strip_prefix("@rpath") {
                Ok(rest) => run_paths.iter().map(|folder| folder.join(rest)).collect(),
                Err(_) => vec![expand(name)],
            };
            let is_same = |a: &PathBuf, b: &PathBuf| a.canonicalize().ok() == b.canonicalize().ok();
            if let Some(library) = candidates.into_iter().find(|path| path.is_file())
                && !found.iter().any(|known| is_same(known, &library))
            {
                unread.push((library.clone(), run_paths.clone()));
                found.push(library);
            }
        }
    }
    // Identities hash them in this order, which must not depend on their folders.
    found.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    Ok(found)
}

fn real_folder(file: &Path) -> Result<PathBuf> {
    let mut path = fs::canonicalize(file).with_context(|| file.display().to_string())?;
    path.pop();
    Ok(path)
}

fn needs_of(file: &Path) -> Result<Needs> {
    let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
    let contents = ReadCache::new(File::open(file)?);
    let parsed = object::File::parse(&contents)?;
    let mut needs = Needs::default();
    for library in parsed.import_libraries()? {
        needs.libraries.push(path(library?.name()));
    }
    if let object::File::MachO64(image) = &parsed {
        for command in image.macho_load_commands()? {
            let command = command?;
            if let LoadCommandVariant::Rpath(entry) = command.variant()? {
                (needs.run_paths).push(path(command.string(image.endian(), entry.path)?));
            }
        }
    } else {
        // For the build with which Linux tests this. Debian keeps its libraries in one folder.
        let folder = PathBuf::from(format!("/usr/lib/{ARCH}-linux-gnu"));
        needs.libraries = needs.libraries.iter().map(|it| folder.join(it)).collect();
    }
    Ok(needs)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::process::Command;

    use super::*;

    /// Laid out as Homebrew and conda-forge lay out `ld64.lld`.
    #[test]
    fn each_way_in_which_dyld_finds_a_library_is_followed() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let link = |output: &str, flags: &str| {
            fs::create_dir_all(root.join(output).parent().unwrap()).unwrap();
            let common = "-arch arm64 -platform_version macos 13 13 -dylib -o";
            let mut lld = Command::new("ld64.lld-22");
            lld.current_dir(&root).args(common.split(' ')).arg(output);
            assert!(lld.args(flags.split(' ')).status().unwrap().success());
        };
        link(
            "sdk/libSystem.dylib",
            "-install_name /usr/lib/libSystem.B.dylib",
        );
        link("llvm/libz.dylib", "-install_name @loader_path/libz.dylib");
        let llvm = root.join("opt/libLLVM.dylib");
        link(
            "llvm/libLLVM.dylib",
            &format!("-install_name {} llvm/libz.dylib", llvm.display()),
        );
        std::os::unix::fs::symlink("llvm", root.join("opt")).unwrap();
        link(
            "lib/liblldCommon.dylib",
            "-install_name @rpath/liblldCommon.dylib llvm/libLLVM.dylib",
        );
        link(
            "lib/liblldMachO.dylib",
            "-install_name @rpath/liblldMachO.dylib lib/liblldCommon.dylib",
        );
        let run_paths = "-rpath /absent -rpath @executable_path/../lib";
        link(
            "bin/lld",
            &format!("{run_paths} lib/liblldMachO.dylib llvm/libLLVM.dylib sdk/libSystem.dylib"),
        );

        let expected = [
            "opt/libLLVM.dylib",
            "bin/../lib/liblldCommon.dylib",
            "bin/../lib/liblldMachO.dylib",
            "llvm/libz.dylib",
        ];
        assert_eq!(
            needed_by(&root.join("bin/lld")).unwrap(),
            expected.map(|it| root.join(it))
        );
    }
}
