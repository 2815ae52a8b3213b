//! A small program in C and C++ with every kind of thing that debug info describes.

use ltod_tests::{Code, Dsym, Link, Outcome, Project};

pub const HEADER: &str = "include/shapes.h";
pub const MEASURE: &str = "src/measure.c";
pub const TALLY: &str = "src/tally.c";
pub const MAIN: &str = "src/main.cpp";
pub const SOURCES: [&str; 3] = [MAIN, MEASURE, TALLY];
pub const OBJECTS: &str = "src/main.o src/measure.o src/tally.o";

pub fn write(project: &Project) {
    project.write(HEADER, include_str!("sources/shapes.h"));
    project.write(MEASURE, include_str!("sources/measure.c"));
    project.write(TALLY, include_str!("sources/tally.c"));
    project.write(MAIN, include_str!("sources/main.cpp"));
}

pub fn compile(project: &Project, flags: &[&str]) {
    for source in SOURCES {
        project.compile(source, Code::Bitcode, &[&["-Iinclude"], flags].concat());
    }
}

/// Links the program as `output`, with `OUTPUT.lto.o` beside it.
pub fn link(link: Link, output: &str) -> Outcome {
    let line = format!("{OBJECTS} -o {output} -object_path_lto {output}.lto.o");
    link.line(&line).succeeds()
}

pub fn dsym(project: &Project, linker: Link, output: &str) -> Dsym {
    link(linker, output);
    Dsym::build(project.path(output))
}

/// Asserts that `dsym` verifies, and says all that the dSYM of lld's full LTO says.
#[track_caller]
pub fn assert_matches_lld(project: &Project, dsym: &Dsym) {
    let reference = self::dsym(project, project.lld(), "by-lld");
    assert_eq!(dsym.lacks(&reference), [""; 0]);
    if reference.verify().is_ok() {
        dsym.verify().unwrap_or_else(|errors| panic!("{errors}"));
    }
}
