//! The per-user server.

use std::{collections::BTreeSet, fs, process::Stdio};

use ltod_tests::{Run, toolchain};

use super::{LINE, lld, two_modules};

#[test]
fn twenty_links_at_once_start_one_server() {
    let project = two_modules();
    let start = |number| {
        let link = project
            .shim()
            .line(&format!("-o out{number}/app main.o answer.o"));
        project.write(format!("out{number}/app"), "");
        link.into_command().stderr(Stdio::piped()).spawn().unwrap()
    };
    let links: Vec<_> = (0..20).map(start).collect();
    for link in links {
        let ended = link.wait_with_output().unwrap();
        assert!(
            ended.status.success() && ended.stderr.is_empty(),
            "{ended:?}"
        );
    }
    let binaries: BTreeSet<_> = (0..20)
        .map(|number| project.read(format!("out{number}/app")))
        .collect();
    assert_eq!(
        (binaries.len(), project.run("out0/app", &[]).code()),
        (1, 42)
    );
    let stats = project
        .command(toolchain::binary("ltoctl"))
        .args(["stats", "--json"])
        .succeeds();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&stats.stdout).unwrap()["links"],
        20
    );
}

#[test]
fn the_server_holds_none_of_the_builds_pipes() {
    let project = two_modules();
    // This returns only once every holder of the pipe on descriptor 7 has closed it.
    let mut shell = project.command("sh");
    shell
        .args(["-c", r#""$@" 7>&1"#, "sh"])
        .arg(toolchain::binary("ld64-ltod"));
    shell
        .args(project.target.link_flags())
        .args(LINE.split(' '))
        .succeeds();
    let stopped = project
        .command(toolchain::binary("ltoctl"))
        .arg("stop")
        .succeeds();
    assert_eq!(
        stopped.stdout, "",
        "the server should still have been running"
    );
}

#[test]
fn a_folder_too_long_for_a_socket_works_across_a_stop() {
    let project = two_modules();
    let dir = project.path("long".repeat(40));
    for expected in ["miss", "hit"] {
        let link = project.shim().env("LTOD_DIR", &dir).line(LINE).run();
        let mut ltoctl = project.command(toolchain::binary("ltoctl"));
        ltoctl.env("LTOD_DIR", &dir).arg("stop").succeeds();
        assert_eq!(link.assert_success().report["result_cache"], expected);
    }
}

#[test]
fn a_shim_that_is_installed_alone_falls_back_and_says_so() {
    let project = two_modules();
    let shim = project.path("ld64.ltod");
    let mut copy = project.command("cp");
    copy.arg(fs::canonicalize(toolchain::binary("ld64-ltod")).unwrap())
        .arg(&shim)
        .succeeds();
    let mut link = project.command(shim);
    link.env("PATH", project.dir()).env("LTOD_LINKER", lld());
    link.args(project.target.link_flags()).args(LINE.split(' '));
    link.succeeds().assert_says("ltod is not installed");
    assert_eq!(project.run("app", &[]).code(), 42);
}
