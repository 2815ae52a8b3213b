//! The Swift compiler, and the clang and libLTO of Apple's LLVM fork. See `deploy/swift/install.sh`.

use std::path::Path;

use crate::{Code, Link, Project, Run, toolchain};

pub(crate) fn code_flags(code: Code) -> &'static [&'static str] {
    match code {
        Code::Bitcode => &["-emit-bc", "-lto=llvm-full"],
        Code::Thin => &["-emit-bc", "-lto=llvm-thin"],
        Code::Native => &["-c"],
    }
}

/// Compiles `Name.swift` to `Name.o`, and to the module `Name` for later files to import.
pub fn compile(project: &Project, source: &str, code: Code, flags: &[&str]) -> String {
    let module = source.trim_end_matches(".swift");
    let object = format!("{module}.o");
    let mut swiftc = project.command(toolchain::swift("bin/swiftc"));
    swiftc.args([
        "-target",
        &project.target.triple(),
        "-I.",
        "-module-name",
        module,
    ]);
    swiftc.args(["-emit-module-path", &format!("{module}.swiftmodule")]);
    swiftc.args(code_flags(code)).args(flags);
    swiftc.args([source, "-o", &object]).succeeds();
    object
}

/// As [`Project::compile`], with the fork's clang.
pub fn compile_c(project: &Project, source: &str, code: Code, flags: &[&str]) -> String {
    project.compile_with(&toolchain::swift("bin/clang"), source, code, flags)
}

/// A link with Apple's ld64 and the fork's libLTO.
pub fn ld64(project: &Project) -> Link {
    let linker = Path::canonicalize(&toolchain::ld64(project.target.arch)).expect("it exists");
    let mut command = project.command(toolchain::swift("bin/fork"));
    command
        .arg(linker)
        .arg("-lto_library")
        .arg(toolchain::swift("libLTO.so"));
    Link::new(command, project.target)
}
