//! What a debugger learns from a link's debug map and `lto.o`.

pub mod program;
mod types;

use std::collections::BTreeMap;

use ltod_tests::{Arch, Code, Dsym, Project, Run, Server, Target, toolchain};
use program::{assert_matches_lld, dsym};

use crate::outputs::verify_signature;
use regex::Regex;

fn compiled(arch: Arch, flags: &[&str]) -> Project {
    let project = Project::for_target(Target::sdk(arch));
    program::write(&project);
    program::compile(&project, flags);
    project
}

/// What the sources say, so that the comparisons do not rest on another linker alone.
const FACTS: &str = "\
function main is declared at ./src/main.cpp:23
function measure starts at ./src/measure.c:13
function measure is the symbol _measure
function helper is declared at ./src/measure.c:8
function helper is declared at ./src/tally.c:8
function shapes::apply<(lambda at src/main.cpp:25:22)> starts at ./src/main.cpp:14
frame area is inlined into helper at ./src/measure.c:10:10
frame remembered is inlined into main at ./src/main.cpp:26:33
variable scale is declared at ./src/measure.c:3
variable scratch is the symbol _scratch
variable per_thread is declared at ./src/tally.c:6
variable measure::calls is the symbol _measure.calls
variable remembered::total is declared at ./src/tally.c:14
variable shapes::kind is the symbol __ZN6shapes4kindE
enum corner is declared at ./include/shapes.h:3
enum shapes::Kind has Circle = 2";

#[track_caller]
fn assert_describes_the_sources(project: &Project, dsym: &Dsym) {
    let facts = dsym.facts();
    let expected = FACTS.replace("./", &format!("{}/", project.dir().display()));
    for fact in expected.lines() {
        assert!(facts.contains(fact), "`{fact}` is not among {facts:#?}");
    }
    assert_matches_lld(project, dsym);
}

#[test]
fn one_shard_gives_the_right_files_and_lines() {
    let server = Server::start();
    let project = compiled(Arch::Arm64, &["-g"]);
    for mode in ["sharded", "exact"] {
        let link = program::link(project.ltod(&server).env("LTOD_MODE", mode), mode);
        assert_eq!(link.count("shards"), 1);
        assert_describes_the_sources(&project, &Dsym::build(project.path(mode)));
    }
}

fn assert_right_in_many_shards(arch: Arch, flags: &[&str]) {
    let server = Server::start();
    let project = compiled(arch, flags);
    let sharded = || project.ltod(&server).many_shards();
    assert!(program::link(sharded(), "app").count("shards") >= 8);
    let restored = Dsym::build(project.path("app"));
    assert_describes_the_sources(&project, &restored);

    let archive = project.read("app.lto.o");
    assert!(!archive.windows(6).any(|bytes| bytes == b"<ltod:"));
    let mut verify = project.llvm("llvm-dwarfdump");
    verify.args(["--verify", "app.lto.o"]).succeeds();

    let real = dsym(&project, sharded().env("LTOD_REAL_LINES", "1"), "real");
    assert_eq!(restored.first_difference(&real), None);
}

#[test]
fn many_shards_with_dwarf_4() {
    assert_right_in_many_shards(Arch::Arm64, &["-gdwarf-4"]);
    assert_right_in_many_shards(Arch::X86_64, &["-gdwarf-4", "-fdebug-macro"]);
}

#[test]
fn many_shards_with_dwarf_5() {
    assert_right_in_many_shards(Arch::Arm64, &["-gdwarf-5"]);
    assert_right_in_many_shards(Arch::X86_64, &["-gdwarf-5"]);
}

#[test]
fn apples_linker_keeps_the_debug_info_of_every_shard() {
    let server = Server::start();
    for (arch, version) in [(Arch::Arm64, "-gdwarf-4"), (Arch::X86_64, "-gdwarf-5")] {
        let project = compiled(arch, &[version]);
        let link = project.ltod(&server).many_shards();
        let link = link.env("LTOD_EMIT", "local");
        let link = link.env("LTOD_LINKER", toolchain::ld64(arch));
        let outcome = program::link(link, "app");
        assert!(outcome.count("shards") >= 8);
        assert_eq!(outcome.stderr, "");
        assert_describes_the_sources(&project, &Dsym::build(project.path("app")));
    }
}

/// Apple's linker strips symbols while it writes the debug map, so the shim strips these afterwards.
#[test]
fn no_alias_is_left_in_a_program_with_debug_info() {
    let (server, project) = (Server::start(), compiled(Arch::Arm64, &["-g"]));
    let aliases = |file| {
        let mut nm = project.llvm("llvm-nm");
        let names = nm.args(["-j", "--defined-only", file]).succeeds().stdout;
        names.matches(".ltod.").count()
    };
    let (apple, lld) = (toolchain::ld64(Arch::Arm64), toolchain::llvm("ld64.lld"));
    for (linker, flags) in [(&apple, ""), (&apple, "-S"), (&lld, "")] {
        let finish = || {
            let link = project.ltod(&server).many_shards().line(flags);
            let link = link.env("LTOD_EMIT", "local").env("LTOD_LINKER", linker);
            program::link(link.env("ZERO_AR_DATE", "1"), "app");
            project.read("app")
        };
        let binary = finish();
        assert!(aliases("app.lto.o") > 1);
        assert_eq!(aliases("app"), 0, "{linker:?} {flags}");
        assert_eq!(verify_signature(&binary), "app");
        assert!(finish() == binary, "{linker:?} {flags}");
    }
}

#[test]
fn the_debug_map_gives_each_function_its_size() {
    let server = Server::start();
    let project = compiled(Arch::Arm64, &["-g"]);
    let entry = Regex::new(r"binAddr: 0x(\w+), size: 0x([1-9A-F]\w*)").unwrap();
    let sizes_by_address = |link, output| {
        program::link(link, output);
        let mut dsymutil = project.llvm("dsymutil");
        let map = dsymutil.args(["--dump-debug-map", output]).succeeds();
        let hex = |digits: &str| u64::from_str_radix(digits, 16).unwrap();
        let functions = entry.captures_iter(&map.stdout);
        let functions: BTreeMap<_, _> = functions.map(|it| (hex(&it[1]), hex(&it[2]))).collect();
        Vec::from_iter(functions.into_values())
    };
    let sharded = sizes_by_address(project.ltod(&server).many_shards(), "app");
    let whole = sizes_by_address(project.lld(), "by-lld");
    assert_eq!(sharded[..7], whole[..7]);
    // The last also takes in the unnamed padding of the shards that have no function.
    assert!(sharded[7] >= whole[7]);
}

#[test]
fn dead_stripping_keeps_the_enums_and_variables_of_every_shard() {
    let server = Server::start();
    let project = compiled(Arch::Arm64, &["-g"]);
    let link = project.ltod(&server).many_shards().arg("-dead_strip");
    assert_describes_the_sources(&project, &dsym(&project, link, "app"));
}

#[test]
fn each_level_of_debug_info_and_optimization_matches_lld() {
    let server = Server::start();
    for flags in [
        &["-gline-tables-only"][..],
        &["-g", "-O0"],
        &["-g", "-Oz"],
        &["-g", "-fdebug-compilation-dir=build"],
    ] {
        let project = compiled(Arch::Arm64, flags);
        let link = project.ltod(&server).many_shards();
        let dsym = dsym(&project, link.env("LTOD_MINSIZE", "speed"), "app");
        assert_matches_lld(&project, &dsym);
    }
}

#[test]
fn bitcode_mixes_with_native_thin_and_undescribed_code() {
    let server = Server::start();
    let project = compiled(Arch::Arm64, &["-g"]);
    for (code, level) in [
        (Code::Native, "-g"),
        (Code::Thin, "-g"),
        (Code::Bitcode, "-g0"),
    ] {
        project.compile(program::TALLY, code, &["-Iinclude", level]);
        let dsym = dsym(&project, project.ltod(&server).many_shards(), "app");
        assert_matches_lld(&project, &dsym);
    }
}

#[test]
fn the_comparison_notices_a_moved_line() {
    let project = compiled(Arch::Arm64, &["-g"]);
    let before = dsym(&project, project.lld(), "before");
    assert_describes_the_sources(&project, &before);
    let moved = format!("\n{}", project.read_text(program::MEASURE));
    project.write(program::MEASURE, moved);
    program::compile(&project, &["-g"]);
    let after = dsym(&project, project.lld(), "after");

    let lost = format!(
        "function measure starts at {}:13",
        project.path(program::MEASURE).display()
    );
    assert!(after.lacks(&before).contains(&lost));
    assert!(after.first_difference(&before).is_some());
    assert_eq!(before.first_difference(&before), None);
}

#[test]
fn diagnostics_from_cached_shards_show_real_lines() {
    const SOURCE: &str = r#"void use(char *);
__attribute__((noinline)) void roomy(void) {
  char buffer[9000];
  use(buffer);
}
int main(void) { roomy(); }
"#;
    let server = Server::start();
    let project = Project::new();
    project.native("use.c", "void use(char *buffer) {}");
    for blank_lines in [0, 40] {
        project.write("big.c", "\n".repeat(blank_lines) + SOURCE);
        project.compile("big.c", Code::Bitcode, &["-g", "-Wframe-larger-than=1000"]);
        let link = project.ltod(&server).many_shards();
        let link = link.line("big.o use.o -o app").succeeds();
        assert_eq!(link.count("shards_compiled") == 0, blank_lines > 0);
        link.assert_says(&format!("big.c:{}:0: stack frame size", blank_lines + 2));
    }
}
