//! Builds the Mach-O loader in `tests/loader` on first use, and runs programs under it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Arch, Code, MachO, Project, Run, Target, toolchain};

const ARM64_ROOT: &str = "/usr/aarch64-linux-gnu";

/// A command that runs a Mach-O executable: natively for x86_64, under qemu for arm64.
/// Arguments added to it reach the program.
pub fn loader_command(executable: &Path) -> Command {
    let file = MachO::open(executable);
    let arch = file.arch();
    let loader = build_once("loader", arch, compile_loader);
    let is_swift = file
        .imports()
        .keys()
        .any(|name| name.starts_with("_swift_"));
    let mut command = match arch {
        _ if is_swift => {
            let mut runtime = Command::new(toolchain::swift(&format!("bin/runtime-{arch}")));
            runtime.arg(loader).env("SWIFT_BACKTRACE", "enable=no");
            runtime
        }
        Arch::X86_64 => Command::new(loader),
        Arch::Arm64 => {
            let mut qemu = Command::new("qemu-aarch64");
            qemu.args(["-L", ARM64_ROOT]).arg(loader);
            qemu
        }
    };
    if file.load_commands().iter().any(|c| c.contains("/libc++.")) {
        let runtime = build_once("loader/cxx", arch, compile_cxx_runtime);
        command.env("LOADER_CXX_RUNTIME", runtime);
    }
    command.arg(executable);
    command
}

fn compile_loader(arch: Arch, sources: &[PathBuf], output: &Path) {
    let mut clang = Command::new(toolchain::llvm("clang"));
    clang.args(["-std=gnu23", "-D_GNU_SOURCE", "-O1", "-Wall", "-Werror"]);
    clang.args(["-fuse-ld=lld", "-o"]).arg(output);
    clang.args(
        sources
            .iter()
            .filter(|s| s.extension() != Some("h".as_ref())),
    );
    if arch == Arch::Arm64 {
        // There is no cross GCC to supply start files and libgcc; the loader needs neither.
        clang.args(["--target=aarch64-linux-gnu", "-nostdlibinc", "-nostdlib"]);
        clang.arg(format!("-idirafter{ARM64_ROOT}/include"));
        clang.arg(format!("-L{ARM64_ROOT}/lib"));
        clang.arg(format!("{ARM64_ROOT}/lib/Scrt1.o")).arg("-lc");
    }
    clang.arg("-lm").succeeds();
}

/// Builds libunwind and libc++abi as a Mach-O dylib.
fn compile_cxx_runtime(arch: Arch, sources: &[PathBuf], output: &Path) {
    let mut project = Project::for_target(Target::sdk(arch));
    let llvm_sources = toolchain::sdk().join("src");
    std::os::unix::fs::symlink(llvm_sources, project.path("llvm")).expect("a writable project");

    // libunwind reads compact unwind tables only when built for Apple's headers. Their locks are
    // not glibc's, so it goes without.
    let unwinder = [
        "libunwind.cpp",
        "UnwindLevel1.c",
        "UnwindLevel1-gcc-ext.c",
        "UnwindRegistersRestore.S",
        "UnwindRegistersSave.S",
    ];
    let unwinder_flags = [
        "-O0",
        "-DNDEBUG",
        "-D_LIBUNWIND_HAS_NO_THREADS",
        "-D_LIBUNWIND_IS_NATIVE_ONLY",
        "-Illvm/libunwind/include",
        "-fno-rtti",
        "-fno-exceptions",
        "-funwind-tables",
    ];
    let mut objects = Vec::new();
    for source in unwinder {
        project.write(
            source,
            format!("#include \"llvm/libunwind/src/{source}\"\n"),
        );
        objects.push(project.compile(source, Code::Native, &unwinder_flags));
    }

    project.target = Target::runnable(arch);
    let abi_flags = [
        "-O0",
        "-std=c++23",
        "-DNDEBUG",
        "-D_LIBCPP_BUILDING_LIBRARY",
        "-D_LIBCXXABI_BUILDING_LIBRARY",
        "-DLIBCXXABI_NON_DEMANGLING_TERMINATE",
        "-Illvm/libcxxabi/include",
        "-Illvm/libcxxabi/src",
        "-Illvm/libcxx/src",
        "-Illvm/libunwind/include",
    ];
    for source in sources {
        let name = source.file_name().expect("a file name").to_string_lossy();
        project.write(&*name, fs::read(source).expect("a readable source"));
        objects.push(project.compile(&name, Code::Native, &abi_flags));
    }
    let link = project.lld().args(objects).line("-dylib -o");
    link.arg(output).succeeds();
}

/// Returns what `build` makes of the files in a folder of `tests/`. The result is kept by the
/// files' contents, and a lock lets one test thread or process make it while the others wait.
fn build_once(folder: &str, arch: Arch, build: fn(Arch, &[PathBuf], &Path)) -> PathBuf {
    let mut sources = toolchain::entries_of(&toolchain::repository().join("tests").join(folder));
    sources.retain(|source| source.is_file());
    let mut hasher = blake3::Hasher::new();
    // These two files hold the recipes.
    hasher.update(include_bytes!("loader.rs"));
    hasher.update(include_bytes!("target.rs"));
    for source in &sources {
        hasher.update(&fs::read(source).expect("a readable source"));
    }
    let cache = toolchain::root().join("build").join(folder);
    let path = cache.join(format!("{arch}-{:.16}", hasher.finalize().to_hex()));
    fs::create_dir_all(&cache).expect("the toolchain folder is writable");
    let lock = File::create(path.with_extension("lock")).expect("a lock file");
    lock.lock().expect("the file system has locks");
    if !path.exists() {
        let partial = path.with_extension("partial");
        build(arch, &sources, &partial);
        fs::rename(partial, &path).expect("the build wrote its output");
    }
    path
}
