//! The shim: its command line, settings and outputs, and what it does when the server cannot help.

mod chain;
mod command_line;
mod fallback;
mod faults;
mod leftovers;
mod local_server;
mod mock;
mod net;
mod outputs;
mod progress;
mod recording;
mod settings;
mod upkeep;

use std::path::PathBuf;

use ltod_tests::{Arch, Project, toolchain};

/// `main.o` and `answer.o`, both bitcode, which make a program that exits with 42.
fn two_modules() -> Project {
    let project = Project::runnable(Arch::X86_64);
    project.bitcode(
        "main.c",
        "int answer(void); int main(void) { return answer(); }",
    );
    project.bitcode("answer.c", "int answer(void) { return 42; }");
    project
}

const LINE: &str = "-o app main.o answer.o";

fn lld() -> PathBuf {
    toolchain::llvm("ld64.lld")
}
