//! What the shim writes, and what it spares itself on a relink.

use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
};

use ltod_tests::Server;

use super::{LINE, two_modules};

#[test]
fn an_unchanged_relink_moves_nothing_but_the_time() {
    let (project, server) = (two_modules(), Server::start());
    let link = || {
        project
            .ltod(&server)
            .line(LINE)
            .line("-object_path_lto lto.o")
            .succeeds()
    };
    assert_eq!(link().count("files_hashed"), 3);
    // A file that was written a moment before it was hashed is hashed once more.
    link();
    let before = fs::metadata(project.path("app")).unwrap();
    let relink = link();
    let counts =
        ["files_hashed", "uploaded_bytes", "downloaded_bytes"].map(|name| relink.count(name));
    assert_eq!(counts, [0, 0, 0]);
    let after = fs::metadata(project.path("app")).unwrap();
    assert!(after.ino() == before.ino() && after.modified().unwrap() > before.modified().unwrap());
    assert_ne!(after.mode() & 0o100, 0);
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let (project, server) = (two_modules(), Server::start());
    let time = std::time::UNIX_EPOCH;
    for answer in [41, 42] {
        project.native("new.c", &format!("int answer(void) {{ return {answer}; }}"));
        project.write("answer.o", project.read("new.o"));
        File::open(project.path("answer.o"))
            .unwrap()
            .set_modified(time)
            .unwrap();
        for _ in 0..2 {
            project.ltod(&server).line(LINE).succeeds();
        }
        assert_eq!(project.run("app", &[]).code(), answer);
    }
}

#[test]
fn an_output_that_was_changed_is_written_again() {
    let (project, server) = (two_modules(), Server::start());
    project.ltod(&server).line(LINE).succeeds();
    let linked = project.read("app");
    let app = File::options()
        .write(true)
        .open(project.path("app"))
        .unwrap();
    app.write_all_at(b"junk", 0).unwrap();
    project.ltod(&server).line(LINE).succeeds();
    assert!(project.read("app") == linked);
}

#[test]
fn one_output_that_cannot_be_written_keeps_the_others_back() {
    let (project, server) = (two_modules(), Server::start());
    project.write("app", "old");
    let link = project
        .ltod(&server)
        .line(LINE)
        .line("-object_path_lto lto.o -map gone/map");
    link.fails().assert_says("cannot write gone/map");
    assert!(project.read("app") == b"old" && !project.exists("lto.o"));
}

#[test]
fn llds_folder_of_objects_gives_way_but_no_other_does() {
    let (project, server) = (two_modules(), Server::start());
    let line = format!("{LINE} -object_path_lto lto.o");
    project.lld().line(&line).succeeds();
    project.write("lto.o/notes", "mine");
    project
        .ltod(&server)
        .line(&line)
        .fails()
        .assert_says("holds notes");
    fs::remove_file(project.path("lto.o/notes")).unwrap();
    project.ltod(&server).line(&line).succeeds();
    assert!(project.path("lto.o").is_file());
}

#[test]
fn dependency_info_lists_what_was_read_missed_and_written() {
    let (project, server) = (two_modules(), Server::start());
    project.archive("libanswer.a", &["answer.o"]);
    project.write("files", "main.o\n");
    project.write("order", "_main\n");
    let line =
        "-o app -filelist files -L. -lanswer -order_file order -map map -dependency_info deps";
    project.ltod(&server).line(line).succeeds();
    let deps = project.read_text("deps");
    assert!(deps.starts_with("\0ltod "));
    let read = ["main.o", "files", "order", "./libanswer.a"].map(|path| format!("\x10{path}"));
    let others = ["\x11./libanswer.tbd", "\x40app", "\x40map"].map(String::from);
    for record in read.iter().chain(&others) {
        assert!(
            deps.split('\0').any(|found| found == record),
            "{record:?} in {deps:?}"
        );
    }
}

#[test]
fn statistics_have_ld64s_shape_and_real_figures() {
    let (project, server) = (two_modules(), Server::start());
    let link = project
        .ltod(&server)
        .line(LINE)
        .arg("-print_statistics")
        .succeeds();
    let text = link
        .stderr
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace(',', "");
    let objects = project.read("main.o").len() + project.read("answer.o").len();
    for expected in [
        "ld total time: ".to_owned(),
        "milliseconds (100.0%) option parsing time: ".to_owned(),
        format!("processed 2 object files totaling {objects} bytes"),
        format!(
            "wrote output file totaling {} bytes",
            project.read("app").len()
        ),
        format!(
            "uploaded 3 blobs totaling {} bytes",
            link.count("uploaded_bytes")
        ),
        "result cache: miss compiled 1 of 1 shards".to_owned(),
    ] {
        assert!(text.contains(&expected), "{expected:?} in {text}");
    }
}
