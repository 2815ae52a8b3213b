//! What an interrupted or failed link leaves, and what no time stamp shows.

use std::{os::unix::process::ExitStatusExt, process::Stdio};

use ltod_shared::Digest;
use ltod_tests::{Process, Run, Server, wait_until};
use rustix::process::Signal;
use serde_json::Value;

use super::{LINE, lld, two_modules};
use crate::service::support::listing;

#[test]
fn a_signal_leaves_no_temporary_file() {
    let (server, project) = (Server::start(), two_modules());
    // Nobody reads it, so the shim waits with its other outputs written and not yet in place.
    project.command("mkfifo").arg("pipe").succeeds();
    let temporaries = || {
        let names = listing(project.dir()).into_iter();
        names
            .filter(|it| it.to_str().unwrap().contains("/.ltod-"))
            .count()
    };
    for signal in [Signal::INT, Signal::TERM] {
        let link = project
            .ltod(&server)
            .line(LINE)
            .line("-object_path_lto lto.o -dependency_info pipe");
        let mut shim = link.into_command().stderr(Stdio::null()).spawn().unwrap();
        wait_until("the outputs are written", || temporaries() == 2);
        Process(shim.id()).signal(signal);
        assert_eq!(shim.wait().unwrap().signal(), Some(signal.as_raw()));
        assert!(temporaries() == 0 && !project.exists("app"));
    }
}

#[test]
fn always_hash_sees_a_write_through_an_open_mapping() {
    let (server, project) = (Server::start(), two_modules());
    project.native(
        "answer.c",
        "volatile char text[] = \"*MARK\"; int answer(void) { return *text; }",
    );
    let writer = "#define _GNU_SOURCE
        #include <fcntl.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(int count, char **words) {
          char *mark = memmem(mmap(0, 4096, 3, MAP_SHARED, open(\"answer.o\", O_RDWR), 0), 4096, \"MARK\", 4);
          for (char answer = 1; answer <= 2; answer++) {
            mark[-1] = answer;
            usleep(100000);
            if (system(words[1])) return 1;
          }
        }";
    project.write("writer.c", writer);
    project
        .command("cc")
        .args(["writer.c", "-o", "writer"])
        .succeeds();
    let shim = ltod_tests::toolchain::binary("ld64-ltod");
    let link = format!("{shim:?} {} {LINE}", project.target.link_flags().join(" "));
    let mut writer = project.command(project.path("writer"));
    writer
        .env("LTOD_SERVER", server.url())
        .env("LTOD_ALWAYS_HASH", "on");
    writer.arg(link).succeeds();
    assert_eq!(project.run("app", &[]).code(), 2);
}

#[test]
fn a_report_says_how_the_link_ended_and_what_it_made() {
    let (server, project) = (Server::start(), two_modules());
    for emit in ["server", "local"] {
        let link = project
            .ltod(&server)
            .env("LTOD_LINKER", lld())
            .env("LTOD_EMIT", emit);
        let report = link.line(LINE).succeeds().report;
        let told =
            ["status", "output", "arch", "namespace", "output_digest"].map(|it| report[it].clone());
        let digest = Digest::of(&project.read("app")).to_string();
        assert_eq!(told, ["linked", "app", "x86_64", "default", &digest]);
        assert!(
            report["toolchain"]["llvm"]
                .as_str()
                .unwrap()
                .starts_with("22.")
        );
    }
    for (line, error) in [
        ("main.o main.o", "duplicate symbol"),
        ("absent.o", "absent.o"),
        ("main.o -frobnicate", "-frobnicate"),
    ] {
        let report = project.ltod(&server).line(line).fails().report;
        assert_eq!(
            (&report["status"], &report["output_digest"]),
            (&"failed".into(), &Value::Null)
        );
        assert!(
            report["error"].as_str().unwrap().contains(error),
            "{report}"
        );
    }
    for folder in ["all reports/", "all reports"] {
        project
            .ltod(&server)
            .env("LTOD_REPORT", folder)
            .line(LINE)
            .succeeds();
    }
    let reports = listing(project.path("all reports"));
    let status =
        |path| serde_json::from_slice::<Value>(&project.read(path)).unwrap()["status"].clone();
    assert_eq!(
        reports.iter().map(status).collect::<Vec<_>>(),
        ["linked", "linked"]
    );
}
