//! Builds the Mach-O loader in `tests/loader` on first use, and runs programs under it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Architecture, Object};

use crate::{Arch, Run, toolchain};

const ARM64_ROOT: &str = "/usr/aarch64-linux-gnu";

/// A command that runs a Mach-O executable: natively for x86_64, under qemu for arm64.
/// Arguments added to it reach the program.
pub fn loader_command(executable: &Path) -> Command {
    let bytes = fs::read(executable).expect("the executable exists");
    let file = object::File::parse(&*bytes).expect("a Mach-O executable");
    let mut command = if file.architecture() == Architecture::Aarch64 {
        let mut qemu = Command::new("qemu-aarch64");
        qemu.args(["-L", ARM64_ROOT]).arg(loader(Arch::Arm64));
        qemu
    } else {
        Command::new(loader(Arch::X86_64))
    };
    command.arg(executable);
    command
}

fn loader(arch: Arch) -> PathBuf {
    let folder = toolchain::repository().join("tests/loader");
    let entries = fs::read_dir(folder).expect("tests/loader exists");
    let mut sources: Vec<_> = entries
        .map(|e| e.expect("a readable entry").path())
        .collect();
    sources.sort();
    let mut hasher = blake3::Hasher::new();
    for source in &sources {
        hasher.update(&fs::read(source).expect("a readable source"));
    }
    sources.retain(|source| source.extension().is_some_and(|extension| extension != "h"));
    let name = format!("loader-{arch}-{:.16}", hasher.finalize().to_hex());
    build_once(&name, |output| compile_loader(arch, &sources, output))
}

fn compile_loader(arch: Arch, sources: &[PathBuf], output: &Path) {
    let mut clang = Command::new(toolchain::llvm("clang"));
    clang.args(["-std=gnu23", "-D_GNU_SOURCE", "-O1", "-Wall", "-Werror"]);
    clang.args(["-fuse-ld=lld", "-o"]).arg(output).args(sources);
    if arch == Arch::Arm64 {
        // There is no cross GCC to supply start files and libgcc; the loader needs neither.
        clang.args(["--target=aarch64-linux-gnu", "-nostdlibinc", "-nostdlib"]);
        clang.arg(format!("-idirafter{ARM64_ROOT}/include"));
        clang.arg(format!("-L{ARM64_ROOT}/lib"));
        clang.arg(format!("{ARM64_ROOT}/lib/Scrt1.o")).arg("-lc");
    }
    clang.arg("-lm").succeeds();
}

/// Returns a cached file, which `build` makes if no test thread or process has yet.
pub(crate) fn build_once(name: &str, build: impl FnOnce(&Path)) -> PathBuf {
    let folder = toolchain::profile_dir().join("test-support");
    let path = folder.join(name);
    fs::create_dir_all(&folder).expect("the target folder is writable");
    let lock = File::create(path.with_added_extension("lock")).expect("a lock file");
    lock.lock().expect("the file system has locks");
    if !path.exists() {
        let partial = path.with_added_extension("partial");
        build(&partial);
        fs::rename(partial, &path).expect("the build wrote its output");
    }
    path
}
