//! The user's own linker: whole links, and finishes from native objects.

use ltod_tests::{Arch, Code, Link, Project, Run, Server, toolchain};

use super::{LINE, lld, two_modules};

fn with_apples(project: &Project, server: &Server) -> Link {
    project
        .ltod(server)
        .env("LTOD_LINKER", toolchain::ld64(project.target.arch))
}

/// `main.o`, and `lib/libmixed.a`, which holds bitcode, a native member that it needs and one that
/// nothing needs.
fn mixed_archive() -> Project {
    let project = Project::runnable(Arch::X86_64);
    let sources = [
        (
            "main.c",
            Code::Bitcode,
            "int outer(int); int main(int n, char **v) { return outer(n); }",
        ),
        (
            "outer.c",
            Code::Bitcode,
            "int inner(int);
             __attribute__((noinline)) static int twice(int n) { return 2 * inner(n); }
             __attribute__((noinline)) int outer(int n) { return twice(n) + 2; }",
        ),
        (
            "inner.c",
            Code::Native,
            "int inner(int n) { return 20 * n; }",
        ),
        ("unused.c", Code::Native, "int unused(void) { return 0; }"),
    ];
    for (name, code, text) in sources {
        project.write(name, text);
        project.compile(name, code, &["-g"]);
    }
    project.write("lib/libmixed.a", "");
    project.archive("lib/libmixed.a", &["outer.o", "inner.o", "unused.o"]);
    project
}

#[test]
fn a_local_finish_shows_only_the_users_paths() {
    let (project, server) = (mixed_archive(), Server::start());
    for linker in [toolchain::ld64(Arch::X86_64), lld()] {
        let link = || {
            let link = project
                .ltod(&server)
                .env("LTOD_LINKER", &linker)
                .env("LTOD_EMIT", "local");
            link.many_shards()
                .line("-o app main.o -Llib -lmixed -object_path_lto lto.o -map map")
        };
        let linked = link().succeeds();
        assert!(linked.count("shards") > 1 && linked.report["linked_by"] == "local_finish");
        assert_eq!(
            (linked.stderr.as_str(), project.run("app", &[]).code()),
            ("", 42)
        );
        let symbols = project.macho("app").symbols();
        assert!(
            symbols
                .iter()
                .all(|it| !it.name.contains(".ltod.") && it.name != "_unused")
        );
        assert!(
            project
                .read_text("map")
                .contains("] lib/libmixed.a(inner.o)")
        );

        let dsymutil = project.llvm("dsymutil").arg("app").succeeds();
        assert_eq!(dsymutil.stdout + &dsymutil.stderr, "");
        let dwarf = project
            .llvm("llvm-dwarfdump")
            .arg("app.dSYM")
            .succeeds()
            .stdout;
        for function in ["main", "outer", "twice", "inner"] {
            assert!(dwarf.contains(&format!("(\"{function}\")")), "{function}");
        }

        link().line("-oso_prefix .").succeeds();
        let debug_map = project.macho("app").debug_map();
        let mut files: Vec<_> = debug_map
            .iter()
            .map(|it| it.path.split('(').next().unwrap())
            .collect();
        files.dedup();
        files.sort_unstable();
        assert_eq!(files, ["lib/libmixed.a", "lto.o"]);
    }
}

#[test]
fn a_flag_beyond_the_emitter_is_honoured_by_apples_linker() {
    let (project, server) = (two_modules(), Server::start());
    let line = format!("{LINE} -source_version 7.8");
    project
        .ltod(&server)
        .line(&line)
        .fails()
        .assert_says("-source_version");
    let link = with_apples(&project, &server).line(&line).succeeds();
    assert!(
        link.report["fallback"]
            .as_str()
            .unwrap()
            .contains("-source_version")
    );
    assert_eq!(link.count("shards"), 1);
    assert!(
        project
            .macho("app")
            .objdump("--private-headers")
            .contains("version 7.8")
    );
}

#[test]
fn a_relocatable_link_keeps_every_global() {
    let (project, server) = (two_modules(), Server::start());
    with_apples(&project, &server)
        .bare()
        .many_shards()
        .line("-r -o both.o main.o answer.o")
        .succeeds();
    assert_eq!(project.macho("both.o").functions(), ["_answer", "_main"]);
    project.ltod(&server).line("-o app both.o").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn a_hidden_archive_stays_hidden_in_a_local_finish() {
    let (project, server) = (mixed_archive(), Server::start());
    let link = with_apples(&project, &server).env("LTOD_EMIT", "local");
    link.line("-dylib -o out main.o -load_hidden lib/libmixed.a")
        .succeeds();
    assert_eq!(Vec::from_iter(project.macho("out").exports()), ["_main"]);
}

#[test]
fn what_ltod_cannot_do_is_handed_over_whole_or_named() {
    let project = two_modules();
    for (flags, reason) in [
        (
            "--no-pgo-warn-mismatch",
            "unknown option: --no-pgo-warn-mismatch",
        ),
        ("--lto-emit-llvm", "--lto-emit-llvm"),
        (
            "-mllvm -info-output-file=times",
            "-mllvm -info-output-file=times",
        ),
        ("-arch x86_64h", "x86_64h"),
    ] {
        let link = || project.shim().line(LINE).line(flags);
        link()
            .fails()
            .assert_says(reason)
            .assert_says("LTOD_LINKER");
        let linked = link()
            .env("LTOD_LINKER", lld())
            .succeeds()
            .assert_says(reason);
        assert!(linked.report["fallback"].as_str().unwrap().contains(reason));
    }
    assert!(
        !project.ltod_dir().join("data").exists(),
        "no server was needed"
    );
}

#[test]
fn a_link_without_bitcode_goes_straight_to_the_users_linker() {
    let (project, server) = (Project::new(), Server::start());
    project.native("main.c", "int main(void) { return 0; }");
    let link = with_apples(&project, &server)
        .line("-o app main.o")
        .succeeds();
    assert!(link.stderr.is_empty() && link.report["fallback"] == "the link has no bitcode");
    let stats = server
        .ltoctl()
        .env("LTOD_DIR", project.ltod_dir())
        .args(["stats", "--json"])
        .succeeds();
    let stats: serde_json::Value = serde_json::from_str(&stats.stdout).unwrap();
    assert!(
        stats["links"] == 0 && stats["fallbacks"]["no_bitcode"] == 1,
        "{stats}"
    );
}

#[test]
fn a_genuine_error_is_neither_retried_nor_handed_over() {
    let (project, server) = (two_modules(), Server::start());
    let link =
        with_apples(&project, &server).line("-dylib -e _main -o app main.o answer.o answer2.o");
    project.write("answer2.o", project.read("answer.o"));
    let failed = link.fails().assert_says("duplicate symbol");
    assert!(failed.count("attempts") == 1 && failed.report["fallback"].is_null());
}

#[test]
fn a_linker_that_is_the_shim_or_missing_is_an_error() {
    let project = two_modules();
    let link = || project.shim().line(LINE).arg("-kext");
    link()
        .env("LTOD_LINKER", toolchain::binary("ld64-ltod"))
        .fails()
        .assert_says("leads back");
    link()
        .env("LTOD_LINKER", "./gone")
        .fails()
        .assert_says("cannot run ./gone");
}

#[test]
fn the_doctor_names_what_is_wrong_and_the_fix() {
    let server = Server::start();
    let doctor = |linker| {
        server
            .ltoctl()
            .env("LTOD_LINKER", linker)
            .arg("doctor")
            .outcome()
    };
    let healthy = doctor(lld()).assert_success().stdout;
    assert!(
        healthy.contains("with LLVM 22") && healthy.contains("LLD 22"),
        "{healthy}"
    );
    let broken = doctor("/bin/true".into()).assert_failure().stdout;
    assert!(broken.contains("problem  linker") && broken.contains("fix: set LTOD_LINKER"));
}
