//! Bitcode from Apple's fork of LLVM: what is compiled here, and what never is.

use ltod_tests::corpus::{Program, Stage};
use ltod_tests::{Arch, Code, Project, Run, Server, Target, loader_command, swift};

const CLASSES: &str = "public class Base { @inline(never) func number() -> Int { 1 } }
    public enum Choice { case one(Base), other(Base), neither }
    public func rank(_ choice: Choice) -> Int { if case .one = choice { 1 } else { 0 } }
    @main struct Main { static func main() { print(Base().number(), Choice.neither) } }";

fn swift_program(flags: &[&str]) -> Project {
    let project = Project::for_target(Target::swift(Arch::Arm64));
    project.write("Main.swift", CLASSES);
    swift::compile(
        &project,
        "Main.swift",
        Code::Bitcode,
        &[&["-O"], flags].concat(),
    );
    project
}

#[test]
fn what_llvm_22_would_misread_is_refused_by_name() {
    let server = Server::start();
    let refuses = |project: &Project, object: &str, why: &str| {
        for mode in ["sharded", "exact"] {
            let link = project
                .ltod(&server)
                .env("LTOD_MODE", mode)
                .arg(object)
                .fails();
            link.assert_says(why)
                .assert_says(object)
                .assert_says("no linker to take over");
        }
    };
    refuses(
        &swift_program(&["-enable-llvm-vfe"]),
        "Main.o",
        "virtual function elimination",
    );
    refuses(&swift_program(&["-gdwarf-types"]), "Main.o", "spare bits");

    let project = Project::new();
    project.bitcode("call.ll", "define cc124 void @f(i1 %x) { ret void }");
    refuses(&project, "call.o", "calling convention 124");
    // Swift 6.2 writes the number of this attribute, under the name of an old LLVM.
    project.write(
        "coroutine.ll",
        "define void @f(ptr dead_on_return %p) { ret void }",
    );
    let mut assembler = project.llvm("llvm-as");
    assembler
        .args(["coroutine.ll", "-o", "coroutine.o"])
        .succeeds();
    project.write("coroutine.o", from_llvm_17(project.read("coroutine.o")));
    refuses(&project, "coroutine.o", "swiftcoro");
}

/// Puts the fork's identification block in place of the module's own.
fn from_llvm_17(bitcode: Vec<u8>) -> Vec<u8> {
    let project = Project::new();
    project.write("empty.c", "");
    swift::compile_c(
        &project,
        "empty.c",
        Code::Bitcode,
        &["--target=x86_64-linux-gnu"],
    );
    let old = project.read("empty.o");
    let end = |file: &[u8]| 12 + 4 * u32::from_le_bytes(file[8..12].try_into().unwrap()) as usize;
    [&old[..end(&old)], &bitcode[end(&bitcode)..]].concat()
}

#[test]
fn the_image_info_keeps_swifts_version_and_the_debugger_finds_the_module() {
    let (project, server) = (
        swift_program(&["-g", "-enable-objc-interop"]),
        Server::start(),
    );
    let line = "Main.o -add_ast_path Main.swiftmodule -o";
    swift::ld64(&project).line(line).arg("by-apple").succeeds();
    project
        .ltod(&server)
        .many_shards()
        .line(line)
        .arg("app")
        .succeeds();
    let info = |name| {
        project
            .macho(name)
            .section("__objc_imageinfo")
            .unwrap()
            .data
    };
    assert_eq!(info("app"), info("by-apple"));
    assert_eq!(info("app")[6..], [0, 6]);
    let symbols = project
        .llvm("llvm-nm")
        .args(["-a", "app"])
        .succeeds()
        .stdout;
    assert!(symbols.contains("Main.swiftmodule"));
}

#[test]
fn lua_from_the_forks_clang_runs_its_workload() {
    let stage = Stage::new(&Program::Lua.variant().runnable_by_fork().build().unwrap());
    let link = stage.ltod(&Server::start()).succeeds();
    assert!(link.report["mode"] == "planned" && link.count("shards") >= 8);
    let workload = loader_command(&stage.output())
        .arg(Program::Lua.workload().unwrap())
        .succeeds();
    assert!(workload.stdout.ends_with("done\n"));
}
