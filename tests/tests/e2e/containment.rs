//! Workers and the emitter reach nothing outside their link, and fail it alone.

use std::{fs, path::Path, process::Command, thread};

use ltod_tests::{Arch, Code, Link, Project, Run, Server, toolchain, wait_until};
use rustix::process::Signal;

use crate::service::support::listing;
use crate::workers::{
    PREVIOUS_OUTPUT, Stuck, freeze, sample_program, sharded_link, spawn,
    wait_until_no_worker_is_left, workers,
};

const ROLES: [&str; 5] = ["inspect", "summarize", "optimize", "compile", "emit"];

fn assert_still_links(server: &Server) {
    let project = sample_program(100);
    sharded_link(&project, server, "app").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
}

/// A program of several shards with `assembly` in one of its functions.
pub fn with_inline_assembly(project: &Project, assembly: &str) {
    let source = format!(
        "__attribute__((noinline)) void f(void) {{ __asm__ volatile({assembly:?}); }}
         int main(void) {{ f(); return 0; }}"
    );
    project.bitcode("main.c", &source);
}

#[test]
fn assembly_cannot_read_the_servers_files() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    project.write("secret.s", ".ascii \"not for the link\"\n");
    let secret = project.path("secret.s");

    for directive in [".incbin", ".include"] {
        let assembly = format!("{directive} \"{}\"", secret.display());
        for in_function in [true, false] {
            if in_function {
                with_inline_assembly(&project, &assembly);
            } else {
                let source = format!("__asm__({assembly:?}); int main(void) {{ return 0; }}");
                project.bitcode("main.c", &source);
            }
            project.lld().line("main.o -o unconfined").succeeds();
            assert!(project.read_text("unconfined").contains("not for the link"));

            for mode in ["sharded", "exact"] {
                let link = sharded_link(&project, &server, "app").env("LTOD_MODE", mode);
                let outcome = link.fails().assert_says("secret.s");
                assert!(!outcome.stderr.contains("not for the link"));
                assert!(!project.exists("app"));
            }
        }
    }
    assert_still_links(&server);
}

/// An archive with BSD long names, which may hold any bytes.
fn archive(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = b"!<arch>\n".to_vec();
    for (name, contents) in members {
        let name_size = (name.len() + 4).next_multiple_of(8) + 4;
        let size = name_size + contents.len().next_multiple_of(8);
        let header = format!(
            "#1/{name_size:<13}{0:<12}{0:<6}{0:<6}644     {size:<10}`\n",
            0
        );
        let end = archive.len() + header.len() + size;
        archive.extend(format!("{header}{name:\0<name_size$}").bytes());
        archive.extend(contents);
        archive.resize(end, b'\n');
    }
    archive
}

#[test]
fn member_names_are_never_paths() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    project.write("victim.o", "untouched");
    let victim = project.path("victim.o").display().to_string();
    let climbing = format!("{}{victim}", "../".repeat(16));
    let names = [victim, climbing, "../../escaped.o".into(), "@-o x\n".into()];

    let mut members = Vec::new();
    for (index, name) in names.iter().flat_map(|name| [name; 2]).enumerate() {
        project.write("member.c", format!("int f{index}(void) {{ return 5; }}"));
        project.compile(
            "member.c",
            [Code::Native, Code::Bitcode][index % 2],
            &["-g"],
        );
        members.push((name.clone(), project.read("member.o")));
    }
    project.write("libodd.a", archive(&members));
    project.bitcode(
        "main.c",
        "int f0(), f1(), f2(), f3(), f4(), f5(), f6(), f7();
         int main(void) { return 2 + f0() + f1() + f2() + f3() + f4() + f5() + f6() + f7(); }",
    );

    let link = sharded_link(&project, &server, "app");
    link.line("-force_load libodd.a -map map -object_path_lto lto.o")
        .succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
    assert_eq!(project.read_text("victim.o"), "untouched");
    let mut find = project.command("find");
    find.arg(server.data_dir().parent().unwrap());
    find.arg(project.dir().parent().unwrap());
    assert_eq!(find.args(["-name", "escaped.o"]).succeeds().stdout, "");
}

fn text_stub(install_name: &str, body: &str) -> String {
    format!(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n\
         install-name: '{install_name}'\n{body}\n...\n"
    )
}

/// Runs the shim as if on another machine, where `folder` is empty.
fn without_folder(folder: &Path, link: Link) -> Command {
    let shim = link.into_command();
    let mut command = Command::new("/usr/bin/bwrap");
    command
        .args(["--dev-bind", "/", "/", "--tmpfs"])
        .arg(folder);
    command.arg(shim.get_program()).args(shim.get_args());
    command
        .current_dir(shim.get_current_dir().unwrap())
        .env_clear();
    command.envs(
        shim.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command
}

#[test]
fn a_reexport_cannot_name_a_library_of_the_servers() {
    let server = Server::start();
    let project = Project::new();
    let private = server.data_dir().with_file_name("libprivate.tbd");
    let install_name = private.with_extension("dylib").display().to_string();
    let exports = "exports:\n  - targets: [ arm64-macos ]\n    symbols: [ _private ]";
    fs::write(&private, text_stub(&install_name, exports)).unwrap();
    let reexports = format!(
        "reexported-libraries:\n  - targets: [ arm64-macos ]\n    libraries: [ '{install_name}' ]"
    );
    project.write(
        "libouter.tbd",
        text_stub("/usr/lib/libouter.dylib", &reexports),
    );
    project.bitcode(
        "main.c",
        "int private(void); int main() { return private(); }",
    );

    project
        .lld()
        .line("main.o libouter.tbd -o unconfined")
        .succeeds();
    let link = sharded_link(&project, &server, "app").arg("libouter.tbd");
    let outcome = without_folder(private.parent().unwrap(), link).outcome();
    outcome.assert_failure().assert_says("private");
    assert!(!project.exists("app"));
}

#[test]
fn a_killed_worker_fails_its_link_and_says_so() {
    let names = [
        "reads bitcode",
        "generates code",
        "optimizes",
        "generates code",
        "ld64.lld",
    ];
    for (role, name) in ROLES.into_iter().zip(names) {
        let server = Server::with_flags(&["--jobs", "1"]);
        let stuck = Stuck::at(&server, role);
        stuck.worker.signal(Signal::KILL);
        let said = stuck.fails();
        for word in [name, "crashed", "SIGKILL"] {
            assert!(said.contains(word), "{role}: {said}");
        }
        wait_until_no_worker_is_left(&server);
        assert_still_links(&server);
    }
}

#[test]
fn a_hung_worker_fails_its_link_at_the_time_limit() {
    let hang_at = |role| {
        let mut server = Server::with_flags(&["--jobs", "1", "--max-link-time", "4s"]);
        let said = Stuck::at(&server, role).fails();
        assert!(said.contains("time limit of 4s"), "{role}: {said}");
        wait_until_no_worker_is_left(&server);
        assert!(server.is_running());
    };
    thread::scope(|scope| {
        for role in ROLES {
            scope.spawn(move || hang_at(role));
        }
    });
}

#[test]
fn a_memory_blow_up_in_llvm_fails_that_link_alone() {
    // The portable host counts LLVM's shared pages once for each worker of the sound link too.
    let server = Server::with_flags(&["--jobs", "1", "--max-link-memory", "400MiB"]);
    let project = Project::runnable(Arch::X86_64);
    with_inline_assembly(
        &project,
        ".rept 10000000\nnop # and a comment that makes each repetition take seventy bytes\n.endr",
    );
    project.write("app", PREVIOUS_OUTPUT);
    for mode in ["sharded", "exact"] {
        let link = sharded_link(&project, &server, "app").env("LTOD_MODE", mode);
        link.fails().assert_says("memory limit of 400.0 MiB");
        assert_eq!(project.read_text("app"), PREVIOUS_OUTPUT);
        wait_until_no_worker_is_left(&server);
    }
    assert_still_links(&server);
}

#[test]
fn reading_and_emitting_count_against_the_memory_limit() {
    let server = Server::with_flags(&["--max-link-memory", "1KiB"]);
    for (role, code) in [("inspect", Code::Bitcode), ("emit", Code::Native)] {
        // Frozen, the process cannot finish between two samples of its memory.
        let failed = (1..20).find_map(|variant| {
            let project = sample_program(variant);
            project.compile("main.c", code, &[]);
            let mut link = spawn(sharded_link(&project, &server, "app"));
            wait_until("the link has ended", || {
                freeze(&server, role);
                link.try_wait().unwrap().is_some()
            });
            let output = link.wait_with_output().unwrap();
            (!project.exists("app")).then_some(output)
        });
        let said = String::from_utf8(failed.unwrap().stderr).unwrap();
        assert!(said.contains("memory limit of 1.0 KiB"), "{role}: {said}");
    }
}

#[test]
fn a_busy_worker_is_confined_and_dies_with_the_server() {
    let mut server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    with_inline_assembly(&project, ".rept 3000\n.rept 3000\nnop\n.endr\n.endr");
    let mut link = spawn(sharded_link(&project, &server, "app").env("LTOD_MODE", "exact"));

    let mut confined = None;
    wait_until("the optimizer has confined itself", || {
        let mut optimizers = workers(&server, "optimize").into_iter();
        // Its other threads start only after that.
        confined = optimizers.find(|worker| listing(format!("/proc/{}/task", worker.0)).len() > 1);
        confined.is_some()
    });
    let worker = confined.unwrap();
    worker.signal(Signal::STOP);
    let status = worker.read("status");
    assert!(status.contains("NoNewPrivs:\t1") && status.contains("Seccomp:\t2"));
    let environment = worker.read("environ");
    let mut variables = environment.split_terminator('\0');
    assert!(variables.all(|variable| variable.starts_with("MIMALLOC_")));

    server.kill();
    wait_until("the worker has died", || !worker.is_alive());
    assert!(!link.wait().unwrap().success());
}

#[test]
fn another_version_of_the_emitter_is_refused() {
    let project = Project::new();
    project.write(
        "old.c",
        "int puts(const char *); int main() { puts(\"LLD 14.0.6\"); }",
    );
    project
        .command("cc")
        .args(["old.c", "-o", "old"])
        .succeeds();
    let mut serve = project.command(toolchain::binary("ltod"));
    serve.args(["serve", "--listen", "127.0.0.1:0", "--data-dir", "data"]);
    let outcome = serve.args(["--emitter", "./old"]).outcome();
    let outcome = outcome.assert_failure().assert_says("is not ld64.lld 22");
    outcome.assert_says("LLD 14.0.6");
}

#[test]
fn an_emitter_replaced_under_a_running_server_is_not_used() {
    let project = sample_program(1);
    let emitter = project.path("ld64.lld");
    let mut copy = project.command("cp");
    copy.arg("--remove-destination");
    copy.arg(toolchain::llvm("ld64.lld"))
        .arg(&emitter)
        .succeeds();
    let server = Server::with_flags(&["--emitter", emitter.to_str().unwrap()]);
    sharded_link(&project, &server, "app").succeeds();

    copy.succeeds();
    sharded_link(&project, &server, "later").fails();
    assert!(server.log().contains("changed after the server started"));
}
