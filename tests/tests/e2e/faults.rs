//! A fault of the moment, or one in a user's text, is never taken for another.

use std::thread;

use ltod_tests::{Arch, Project, Server, wait_until};
use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::containment::with_inline_assembly;
use crate::service::support::{answer_link, answer_project};
use crate::workers::{Stuck, sharded_link};

/// What `start` starts finds a kernel from before Landlock.
pub fn without_landlock<T: Send>(start: impl FnOnce() -> T + Send) -> T {
    const LANDLOCK_CREATE_RULESET: i64 = 444;
    let filtered = || {
        let missing = SeccompAction::Errno(rustix::io::Errno::NOSYS.raw_os_error() as u32);
        let rules = [(LANDLOCK_CREATE_RULESET, Vec::new())].into();
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, missing, arch).unwrap();
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        start()
    };
    // The filter holds for one thread.
    thread::scope(|scope| scope.spawn(filtered).join().unwrap())
}

#[test]
fn without_a_sandbox_no_output_holds_a_file_that_is_not_in_its_key() {
    let (server, project) = (
        without_landlock(Server::start),
        Project::runnable(Arch::X86_64),
    );
    assert!(server.log().contains("without a sandbox"));
    let assembly = format!(".incbin {:?}", project.path("data.bin"));
    for in_function in [true, false] {
        match in_function {
            true => with_inline_assembly(&project, &assembly),
            false => {
                _ = project.bitcode(
                    "main.c",
                    &format!("__asm__({assembly:?}); int main(void) {{}}"),
                )
            }
        }
        for (mode, text) in [
            ("sharded", "old bytes"),
            ("sharded", "new bytes"),
            ("merged", "x"),
            ("exact", "y"),
        ] {
            project.write("data.bin", text);
            let link = || sharded_link(&project, &server, "app").env("LTOD_MODE", mode);
            link().fails().assert_says("data.bin");
            let lld = ltod_tests::toolchain::llvm("ld64.lld");
            link()
                .env("LTOD_FALLBACK", "on")
                .env("LTOD_LINKER", lld)
                .succeeds();
            assert!(project.read_text("app").contains(text));
        }
    }
}

#[test]
fn neither_a_symbols_name_nor_a_bus_error_is_a_full_disk() {
    let server = Server::with_flags(&["--jobs=1", "--metrics-listen=127.0.0.1:0"]);
    answer_link(&answer_project(), &server).succeeds();
    let project = Project::new();
    project.bitcode(
        "main.c",
        r#"int f(void) __asm("x: No space left on device"); int main() { return f(); }"#,
    );
    sharded_link(&project, &server, "app")
        .fails()
        .assert_says("undefined symbol");

    let stuck = Stuck::at(&server, "optimize");
    // Rust's own handler lets the first one pass.
    wait_until("the worker has died", || {
        stuck.worker.signal(Signal::BUS);
        stuck.worker.signal(Signal::CONT);
        stuck.worker.signal(Signal::BUS);
        !stuck.worker.is_alive()
    });
    let said = stuck.fails();
    assert!(said.contains("SIGBUS") && !said.contains("disk"), "{said}");
    assert_eq!(server.metric("ltod_evictions_total"), 0.0);
}

#[test]
fn a_worker_short_of_descriptors_condemns_no_file() {
    let server = Server::with_flags(&["--jobs=1"]);
    let stuck = Stuck::at(&server, "inspect");
    let none = Rlimit {
        current: Some(3),
        maximum: Some(3),
    };
    prlimit(Pid::from_raw(stuck.worker.0 as i32), Resource::Nofile, none).unwrap();
    stuck.worker.signal(Signal::CONT);
    let Stuck { project, link, .. } = stuck;
    let said = String::from_utf8(link.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        said.contains("cannot use the server") && !said.contains("malformed"),
        "{said}"
    );
    sharded_link(&project, &server, "app").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
}
