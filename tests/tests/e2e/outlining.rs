//! Outlining across shards, on whole links. `tests/fixtures/outlined` has the kinds of code.

use ltod_tests::calls::{OUTLINED, backtraces, disassemble, symbolicate};
use ltod_tests::corpus::{Comparison, Program, Stage};
use ltod_tests::{Arch, Code, Dsym, Link, Outcome, Project, Run, Server};
use ltod_tests::{loader_command, toolchain};

use crate::engine::Engine;

const WORKERS: usize = 12;

/// Exits with 42. Each worker repeats the others.
fn program(code: Code, flags: &[&str]) -> Project {
    let project = Project::runnable(Arch::Arm64);
    // A monolith would pool these behind one address, which is not what is compared here.
    project.native("state.c", "volatile int a, b, c;");
    let mut main = "extern volatile int a, b, c;
        __attribute__((noinline)) void note(int x, int y, int z) { a += x + y + z; }
        int main(void) {\n note(a, b, c);\n"
        .to_owned();
    for index in 0..WORKERS {
        let source = format!(
            "extern volatile int a, b, c; void note(int, int, int);
             static inline __attribute__((always_inline)) void mix(int by) {{
                 int sum = b + c;
                 a = sum, b = a ^ c, c = a - b;
                 note(by, 22, 33);
             }}
             __attribute__((noinline)) void worker{index}(int x) {{
                 mix(x);
                 if (x > {index})
                     mix(11);
                 c += x * {index};
             }}"
        );
        project.write(format!("worker{index}.c"), source);
        project.compile(
            &format!("worker{index}.c"),
            code,
            &[&["-Oz"], flags].concat(),
        );
        main += &format!("void worker{index}(int); worker{index}(a & 7);\n");
    }
    project.write("main.c", main + "return 42; }");
    project.compile("main.c", code, &[&["-Oz"], flags].concat());
    project
}

fn with_inputs(link: Link, output: &str) -> Link {
    let workers = (0..WORKERS).map(|index| format!("worker{index}.o"));
    let line = format!("main.o state.o -o {output} -object_path_lto {output}.lto.o");
    link.args(workers).line(&line)
}

fn link(project: &Project, server: &Server, output: &str) -> Link {
    with_inputs(project.ltod(server).many_shards(), output)
}

fn text_size(project: &Project, output: &str) -> u64 {
    project.macho(output).section("__text").unwrap().size
}

fn by_apple(link: Link) -> Link {
    let link = link.env("LTOD_EMIT", "local");
    link.env("LTOD_LINKER", toolchain::ld64(Arch::Arm64))
}

fn outlined(project: &Project, output: &str) -> Vec<String> {
    let mut names = project.macho(output).functions();
    names.retain(|name| name.starts_with(OUTLINED));
    names.sort();
    names
}

#[test]
fn shards_share_one_copy_of_each_outlined_function() {
    let server = Server::start();
    for code in [Code::Bitcode, Code::Thin] {
        let project = program(code, &[]);
        let whole = program(Code::Bitcode, &[]);
        with_inputs(whole.lld(), "app").succeeds();
        let ours = || link(&project, &server, "app");
        for link in [ours(), ours().arg("-no_deduplicate"), by_apple(ours())] {
            assert!(link.succeeds().count("shards") > WORKERS as u64);
            assert_eq!(project.run("app", &[]).code(), 42);
            assert!(text_size(&project, "app") <= text_size(&whole, "app"));
            let names = outlined(&project, "app");
            assert!(!names.is_empty() && names.is_sorted_by(|a, b| a < b));
            let unwind = project.macho("app").unwind_coverage();
            assert!(names.iter().all(|name| unwind[name] == unwind["_main"]));
        }
    }
}

#[test]
fn settings_and_llvm_options_choose_what_is_outlined() {
    let (server, project) = (Server::start(), program(Code::Bitcode, &[]));
    let size = |project: &Project, link: Link| {
        link.succeeds();
        text_size(project, "app")
    };
    let ours = || link(&project, &server, "app");
    let default = size(&project, ours());
    assert_eq!(size(&project, ours().env("LTOD_MINSIZE", "size")), default);
    assert!(size(&project, ours().env("LTOD_MINSIZE", "speed")) > default);
    assert!(
        size(
            &project,
            ours().line("-mllvm -outliner-benefit-threshold=900")
        ) > default
    );
    ours()
        .line("-mllvm -enable-machine-outliner=never")
        .succeeds();
    assert_eq!(outlined(&project, "app"), [""; 0]);

    let fast = program(Code::Bitcode, &["-O2"]);
    let as_compiled = size(&fast, link(&fast, &server, "app"));
    assert_eq!(outlined(&fast, "app"), [""; 0]);
    let everywhere = link(&fast, &server, "app").line("-mllvm -enable-machine-outliner");
    assert!(size(&fast, everywhere) < as_compiled);
    assert_eq!(fast.run("app", &[]).code(), 42);
}

#[test]
fn an_edit_compiles_its_own_shard_and_equals_a_cold_link() {
    let (server, project) = (Server::start(), program(Code::Bitcode, &["-g"]));
    link(&project, &server, "app").succeeds();
    let edit = |file: &str, before: &str, after: &str| {
        project.write(file, project.read_text(file).replace(before, after));
        project.compile(file, Code::Bitcode, &["-Oz", "-g"]);
    };
    edit("worker3.c", "mix(x);", "mix(x);\nb = 99;");
    let outputs = || ["app", "app.lto.o"].map(|name| project.read(name));
    let relink = link(&project, &server, "app").succeeds();
    assert_eq!(relink.count("shards_compiled"), 1);
    let relinked = outputs();

    link(&project, &Server::with_flags(&["--jobs", "1"]), "app").succeeds();
    assert!(outputs() == relinked, "a cold link differs");
    let engine = Engine::start();
    let farmed = engine.server(&["--jobs", "0", "--remote-program", &engine.image("")]);
    let on_farm = link(&project, &farmed, "app").succeeds();
    assert_eq!(on_farm.count("shards_remote"), on_farm.count("shards"));
    assert!(outputs() == relinked, "a link on a farm differs");

    edit("worker5.c", "> 5", "== 5");
    let relink = link(&project, &server, "app").succeeds();
    assert_eq!(relink.count("shards_outlined"), 1);
}

#[test]
fn every_call_has_the_frames_that_it_has_without_outlining() {
    let server = Server::start();
    for version in ["-gdwarf-2", "-gdwarf-4", "-gdwarf-5"] {
        let project = program(Code::Bitcode, &[version, "-fno-unwind-tables"]);
        let plain = link(&project, &server, "plain").arg("-no_deduplicate");
        plain
            .line("-mllvm -enable-machine-outliner=never")
            .succeeds();
        let expected = backtraces(&project.path("plain"));
        assert!(
            expected
                .iter()
                .any(|it| it.contains("(inlined by) worker3"))
        );
        let ours = || link(&project, &server, "app");
        for link in [
            ours().line("-mllvm -generate-arange-section"),
            by_apple(ours()),
        ] {
            link.succeeds();
            assert_eq!(backtraces(&project.path("app")), expected, "{version}");
            Dsym::build(project.path("app")).verify().unwrap();
        }
    }
}

#[test]
fn an_address_in_outlined_code_has_no_line() {
    let (server, project) = (Server::start(), program(Code::Bitcode, &["-g"]));
    link(&project, &server, "app").succeeds();
    let functions = disassemble(&project.path("app"));
    let outlined = functions.iter().filter(|it| it.0.starts_with(OUTLINED));
    let addresses: Vec<_> = outlined.flat_map(|it| it.1).map(|it| it.0).collect();
    let frames = symbolicate(&project.path("app"), &addresses);
    assert!(frames.len() > 4);
    for frame in frames {
        assert!(
            frame.contains(&OUTLINED[1..]) && frame.ends_with("??:0:0"),
            "{frame}"
        );
    }
}

#[test]
fn code_that_a_profile_finds_hot_is_not_outlined() {
    let server = Server::start();
    let profile = Project::new();
    let samples = "worker0:900000:100000\n 1: 100000\n 2: 100000\n 3: 100000\n 4: 100000\n";
    profile.write("samples.txt", samples);
    let flag = format!(
        "-fprofile-sample-use={}",
        profile.path("samples.txt").display()
    );
    let project = program(Code::Bitcode, &["-g", &flag]);
    link(&project, &server, "app").succeeds();
    let functions = disassemble(&project.path("app"));
    let calls_outlined = |name: &str| {
        let (_, code) = functions.iter().find(|it| it.0.starts_with(name)).unwrap();
        code.iter().any(|(_, text)| text.contains(OUTLINED))
    };
    assert!(!calls_outlined("_worker0@") && calls_outlined("_worker1@"));
}

#[test]
fn the_map_and_explain_say_what_outlining_saved() {
    let (server, project) = (Server::start(), program(Code::Bitcode, &[]));
    let plain = link(&project, &server, "plain");
    plain
        .line("-mllvm -enable-machine-outliner=never")
        .succeeds();
    link(&project, &server, "app").line("-map map").succeeds();
    let saved = text_size(&project, "plain") - text_size(&project, "app");
    let count = outlined(&project, "app").len();
    let sentence = format!("# Outlining saved {saved} bytes of code (shared functions: {count}).");
    assert!(project.read_text("map").contains(&sentence), "{sentence}");
    assert_eq!(
        project.explanation("app")["savings"]["outlined_bytes"],
        saved
    );
}

/// On both emitters, with small shards.
fn assert_runs_its_workload(program: Program) {
    let build = program.variant().at("Oz").emulated().build().unwrap();
    let (stage, server) = (Stage::new(&build), Server::start());
    let script = program.workload().unwrap();
    let run = |binary: &std::path::Path| -> Outcome {
        loader_command(binary)
            .arg(&script)
            .outcome()
            .assert_success()
    };
    let lld = build.lld_output().unwrap();
    let expected = run(&lld).stdout;
    assert!(expected.ends_with("done\n"), "{expected}");
    let ours = || stage.ltod(&server).env("LTOD_SHARD_SIZE", "600");
    for link in [ours(), by_apple(ours())] {
        assert!(link.succeeds().count("shards") >= 30);
        assert!(Comparison::of(&stage.output(), &lld).text_growth <= 0.0);
        assert_eq!(run(&stage.output()).stdout, expected);
    }
}

#[test]
fn lua_runs_its_workload() {
    assert_runs_its_workload(Program::Lua);
}

#[test]
fn quickjs_runs_its_workload() {
    assert_runs_its_workload(Program::QuickJs);
}

#[test]
fn each_call_of_lua_keeps_its_frames() {
    let build = Program::Lua.variant().at("Oz").build().unwrap();
    let (stage, server) = (Stage::new(&build), Server::start());
    let ours = || stage.ltod(&server).arg("-no_deduplicate");
    ours()
        .line("-mllvm -enable-machine-outliner=never")
        .succeeds();
    let expected = backtraces(&stage.output());
    ours().succeeds();
    let found = backtraces(&stage.output());
    assert!(expected.len() > 2000 && found.len() == expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found, expected);
    }
    Dsym::build(stage.output()).verify().unwrap();
}
