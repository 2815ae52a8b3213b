//! The user's linker judges what ltod refuses, and gets a line that it accepts.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ltod_tests::{Arch, Link, Outcome, Project, Run, Server, toolchain};
use serde_json::Value;

use super::{LINE, lld, two_modules};

/// Apple's linker, behind a script that notes what it was given in `calls`.
fn judged(project: &Project, server: &Server) -> Link {
    let script = format!(
        "#!/bin/sh\nfor word; do case $word in @*) tr '\\n' ' ' <\"${{word#@}}\" ;; *) printf '%s ' \"$word\" ;; esac; done >>calls\n\
         echo >>calls\nexec {} -lto_library {} \"$@\"\n",
        toolchain::ld64(project.target.arch).display(),
        toolchain::lto_library().display()
    );
    project.write("judge", script);
    project.write("calls", "");
    fs::set_permissions(project.path("judge"), fs::Permissions::from_mode(0o755)).unwrap();
    project
        .ltod(server)
        .env("LTOD_LINKER", project.path("judge"))
}

fn calls(project: &Project) -> Vec<String> {
    project
        .read_text("calls")
        .lines()
        .map(String::from)
        .collect()
}

#[track_caller]
fn assert_is_our_fault(project: &Project, server: &Server, link: &Outcome, linked_by: &str) {
    assert_eq!(
        link.stderr.matches("ld64.ltod: ").count(),
        1,
        "{}",
        link.stderr
    );
    assert!(link.stderr.contains("warning: ") && link.stderr.contains("a fault of ltod's"));
    assert_eq!(
        [&link.report["linked_by"], &link.report["fallback_cause"]],
        [linked_by, "fault"]
    );
    let mut ltoctl = project.command(toolchain::binary("ltoctl"));
    let stats = ltoctl
        .env("LTOD_SERVER", server.url())
        .args(["stats", "--json"])
        .succeeds();
    assert_eq!(
        serde_json::from_str::<Value>(&stats.stdout).unwrap()["fallbacks"]["fault"],
        1
    );
}

#[test]
fn what_llvm_refuses_goes_to_the_users_linker_whole() {
    let (project, server) = (two_modules(), Server::start());
    project.write("answer.bin", [42]);
    let embeds = r#"__asm__(".const\n.globl _byte\n_byte: .incbin \"answer.bin\"\n.text");
        extern const char byte; int answer(void) { return byte; }"#;
    project.bitcode("answer.c", embeds);
    let link = judged(&project, &server).line(LINE).succeeds();
    assert_is_our_fault(&project, &server, &link, "user_linker");
    assert_eq!(project.run("app", &[]).code(), 42);

    let strict = judged(&project, &server).env("LTOD_FALLBACK", "off");
    strict.line(LINE).fails().assert_says("answer.bin");
    assert_eq!(calls(&project), [""; 0]);
}

#[test]
fn what_the_emitter_refuses_is_finished_from_the_generated_code() {
    let (project, server) = (two_modules(), Server::start());
    project.native("alias.s", ".globl _magnitude\n.set _magnitude, _labs\n");
    let line = "-dylib -o out answer.o alias.o";
    project.ltod(&server).line(line).fails();
    let link = judged(&project, &server).line(line).succeeds();
    assert_is_our_fault(&project, &server, &link, "local_finish");
    assert!(
        project
            .macho("out")
            .objdump("--exports-trie")
            .contains("_magnitude")
    );
    let calls = calls(&project);
    assert!(
        calls.len() == 1 && !calls[0].contains("answer.o"),
        "{calls:?}"
    );
}

#[test]
fn an_undefined_symbol_is_reported_once_and_no_bitcode_is_linked_again() {
    let (project, server) = (Project::new(), Server::start());
    project.bitcode(
        "main.c",
        "int missing(void); int main(void) { return missing(); }",
    );
    project.write("app", "the last good link");
    let link = judged(&project, &server).line("-o app main.o").fails();
    assert_eq!(
        link.stderr.matches("_missing").count(),
        1,
        "{}",
        link.stderr
    );
    assert!(link.stderr.contains("main.o") && link.report["fallback"].is_null());
    let calls = calls(&project);
    assert!(
        calls.len() == 1 && !calls[0].contains("main.o"),
        "{calls:?}"
    );
    assert_eq!(project.read_text("app"), "the last good link");
}

#[test]
fn an_error_that_both_find_is_reported_once() {
    let (project, server) = (two_modules(), Server::start());
    project.native("again.c", "int answer(void) { return 1; }");
    for (added, error) in [
        ("again.o", "duplicate symbol"),
        ("-lnowhere", "library not found"),
    ] {
        let link = judged(&project, &server).line(LINE).arg(added).fails();
        assert_eq!(link.stderr.matches(error).count(), 1, "{}", link.stderr);
        assert_eq!(calls(&project).len(), 1);
    }
}

#[test]
fn a_link_without_bitcode_is_handed_over_before_anything_is_missed() {
    let (project, server) = (Project::new(), Server::start());
    project.native("main.c", "int main(void) { return 0; }");
    for added in ["-lnowhere", "-no_such_option"] {
        let link = judged(&project, &server).line("main.o").arg(added).fails();
        assert!(
            !link.stderr.contains("ld64.ltod") && link.report["fallback_cause"] == "no_bitcode"
        );
    }
}

#[test]
fn each_linker_gets_a_line_that_it_accepts() {
    let (project, server) = (two_modules(), Server::start());
    let sdk = format!("-syslibroot {} -lSystem", toolchain::sdk().display());
    let line = format!(
        "{LINE} {sdk} -arch x86_64 -macosx_version_min 11.0 -Os -plugin-opt=O3 -plugin-opt=mcpu=core2"
    );
    for link in [
        judged(&project, &server),
        project.ltod(&server).env("LTOD_LINKER", lld()),
    ] {
        let link = link
            .env("LTOD_SERVER", "http://127.0.0.1:1")
            .bare()
            .line(&line)
            .succeeds();
        assert_eq!(link.report["fallback_cause"], "server");
        assert_eq!(project.run("app", &[]).code(), 42);
    }
}

#[test]
fn a_name_that_only_a_linker_can_define_is_never_left_to_the_loader() {
    let (project, server) = (Project::runnable(Arch::Arm64), Server::start());
    for name in ["_helper.ltod.0123456789abcdef", "_objc_msgSendClass$new"] {
        project.bitcode(
            "main.c",
            &format!("int f(void) __asm__(\"{name}\"); int main(void) {{ return f(); }}"),
        );
        project
            .ltod(&server)
            .line("main.o")
            .fails()
            .assert_says("would import _");
    }
}
