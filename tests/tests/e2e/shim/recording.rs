//! `LTOD_RECORD`, and what `ltoctl` does with a recording.

use std::fs;

use ltod_tests::{Project, Run, Server};

use super::{LINE, two_modules};

/// A project with a recording in `recorded`, of a link that finds a library by an autolink hint.
fn recorded() -> (Project, String) {
    let project = two_modules();
    project.archive("libanswer.a", &["answer.o"]);
    project.native("hint.s", ".linker_option \"-lanswer\"\n");
    let line = "-o app main.o hint.o -L.".to_owned();
    project
        .ltod(&Server::start())
        .env("LTOD_RECORD", "recorded")
        .line(&line)
        .succeeds();
    (project, line)
}

#[test]
fn warming_makes_the_first_link_a_hit() {
    let ((project, line), server) = (recorded(), Server::start());
    server
        .ltoctl()
        .arg("warm")
        .arg(project.path("recorded"))
        .args(["--pin", "main"])
        .succeeds();
    let link = project.ltod(&server).line(&line).succeeds();
    assert!(link.report["result_cache"] == "hit" && link.count("uploaded_blobs") == 0);
}

#[test]
fn a_recording_replays_elsewhere_without_the_sources() {
    let ((project, _), server) = (recorded(), Server::start());
    let elsewhere = Project::new();
    let binary = project.read("app");
    fs::rename(project.path("recorded"), elsewhere.path("recorded")).unwrap();
    drop(project);
    server
        .ltoctl()
        .current_dir(elsewhere.dir())
        .args(["replay", "recorded", "--into", "out"])
        .succeeds();
    assert!(elsewhere.read("out/app") == binary);
}

#[test]
fn preloaded_files_are_not_uploaded_again() {
    let (project, server) = (two_modules(), Server::start());
    let sdk = ltod_tests::toolchain::sdk().join("usr/lib");
    server
        .ltoctl()
        .args(["warm", "--upload-only"])
        .args([project.dir(), sdk])
        .succeeds();
    assert_eq!(
        project
            .ltod(&server)
            .line(LINE)
            .succeeds()
            .count("uploaded_blobs"),
        0
    );
}
