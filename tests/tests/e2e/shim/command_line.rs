//! Probes, lists, searches and kinds of input.

use std::sync::mpsc;

use ltod_proto::Job;
use ltod_shared::ld64::{self, Fate};
use ltod_tests::{Arch, Code, Link, Platform, Project, Run, Server, Target};

use super::{LINE, mock::Mock, two_modules};

/// The job that a link sends.
fn job_of(link: Link) -> Job {
    let (sender, jobs) = mpsc::channel();
    let server = Mock::start(move |peer| {
        sender.send(peer.job().clone()).unwrap();
        peer.deliver()
    });
    link.env("LTOD_SERVER", &server.url).succeeds();
    jobs.recv().unwrap()
}

fn flags_of(job: &Job) -> String {
    let flags = job
        .flags
        .iter()
        .map(|flag| format!("{} {}", flag.name, flag.values.join(" ")));
    flags.collect::<Vec<_>>().join(" ")
}

#[test]
fn probes_are_answered_without_a_server() {
    let project = Project::new();
    let details = project
        .shim()
        .bare()
        .arg("-version_details")
        .succeeds()
        .stdout;
    let details: serde_json::Value = serde_json::from_str(&details).unwrap();
    assert_eq!(details["version"], "1015.7");
    assert_eq!(
        details["architectures"],
        serde_json::json!(["arm64", "x86_64"])
    );
    project
        .shim()
        .bare()
        .arg("-v")
        .succeeds()
        .assert_says("@(#)PROGRAM:ld PROJECT:ld64-1015.7\n");
    project
        .shim()
        .arg("--version")
        .fails()
        .assert_says("unknown option");
    let by_driver = project.shim().line("-v -L.").run();
    by_driver
        .assert_says("Library search paths:\n\t.\n\t/")
        .assert_says("Framework search paths:");
    assert!(!project.ltod_dir().exists());
}

#[test]
fn architecture_and_platform_come_from_any_of_ld64s_ways() {
    let project = two_modules();
    let cases = [
        ("", "macos 11.0.0 11.0.0"),
        (
            "-macosx_version_min 10.15 -sdk_version 12.1",
            "macos 10.15 12.1",
        ),
        (
            "-macos_version_min 12.0 -syslibroot /none/MacOSX14.2.sdk",
            "macos 12.0 14.2",
        ),
        ("-iphoneos_version_min 13", "ios-simulator 13.0 13.0"),
        ("-platform_version 6 14.0 15.0", "mac-catalyst 14.0 15.0"),
    ];
    for (flags, platform) in cases {
        let job = job_of(project.shim().bare().line(LINE).line(flags));
        assert_eq!(
            flags_of(&job),
            format!("-arch x86_64 -platform_version {platform} -o app")
        );
    }
    let target = Target {
        platform: Platform::IosSimulator,
        version: "15.0",
        ..Target::sdk(Arch::Arm64)
    };
    let project = Project::for_target(target);
    project.write("a.c", "int a;");
    for code in [Code::Bitcode, Code::Native] {
        let object = project.compile("a.c", code, &[]);
        let flags = flags_of(&job_of(project.shim().bare().arg(object)));
        assert!(
            flags.starts_with("-arch arm64 -platform_version ios-simulator 15.0.0"),
            "{flags}"
        );
    }
}

#[test]
fn libraries_are_found_in_ld64s_order() {
    let project = two_modules();
    for file in [
        "one/libz.a",
        "two/libz.dylib",
        "two/libz.tbd",
        "two/crt.o",
        "root/opt/libq.a",
    ] {
        project.write(file, file);
    }
    project.write("two/K.framework/K", "plain");
    project.write("two/K.framework/K_debug", "variant");
    let found = |line: &str| {
        let link = project
            .shim()
            .bare()
            .line("main.o -Z -Lone -L two -Ftwo")
            .line(line);
        job_of(link).inputs[1].file.clone().unwrap().path
    };
    assert_eq!(found("-lz"), "one/libz.a");
    assert_eq!(found("-weak-lz -search_dylibs_first"), "two/libz.tbd");
    assert_eq!(found("-lcrt.o"), "two/crt.o");
    assert_eq!(found("-syslibroot root -L/opt -lq"), "root/opt/libq.a");
    assert_eq!(found("-syslibroot root /opt/libq.a"), "root/opt/libq.a");
    assert_eq!(found("-framework K"), "two/K.framework/K");
    assert!(found("-framework K,_debug").ends_with("two/K.framework/K_debug"));
    project
        .shim()
        .line("main.o -lnone")
        .fails()
        .assert_says("library not found for -lnone");
}

#[test]
fn lists_give_the_same_binary_however_they_were_saved() {
    let (project, server) = (two_modules(), Server::start());
    project.write("my föld/the answer.o", project.read("answer.o"));
    let link = |save: fn(&str) -> String| {
        project.write("files", save("the answer.o\n"));
        project.write("exports", save("# A comment\n_main\n_answer\n"));
        project.write("order", save("_answer\n_main\n"));
        project.write(
            "inner",
            save("-filelist 'files,my föld'\n-order_file order\n"),
        );
        project.write(
            "outer",
            save("-o app\nmain.o\n@inner\n-exported_symbols_list exports\n"),
        );
        assert_eq!(project.ltod(&server).arg("@outer").succeeds().stderr, "");
        project.read("app")
    };
    let clean = link(|text| text.to_owned());
    let app = project.macho("app");
    assert!(
        app.address_of("_answer") < app.address_of("_main") && app.exports().contains("_answer")
    );
    assert!(clean == link(|text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n\r\n"))));
}

#[test]
fn bad_lists_and_inputs_are_named() {
    let (project, server) = (two_modules(), Server::start());
    project.archive("whole.a", &["answer.o"]);
    let archive = project.read("whole.a");
    project.write("cut.a", &archive[..archive.len() - 100]);
    project.write("loop", "@loop");
    project.write("open", "'main.o");
    project.write("wide", b"m\0a\0i\0n\0");
    for (argument, message) in [
        ("gone.o", "cannot open gone.o"),
        (".", ". is not a file"),
        ("cut.a", "cut.a: the archive is truncated"),
        ("@gone", "cannot read gone"),
        (
            "@loop",
            "loop: response files nest deeper than the limit of 16",
        ),
        ("@open", "open: a quote is never closed"),
        ("-filelist wide", "wide is not UTF-8"),
        ("-order_file wide", "wide is not UTF-8"),
        ("-rpath", "-rpath lacks a value"),
    ] {
        project
            .ltod(&server)
            .line(LINE)
            .line(argument)
            .fails()
            .assert_says(message);
        assert!(!project.exists("app"));
    }
}

#[test]
fn every_kind_of_archive_travels_by_member() {
    let (project, server) = (two_modules(), Server::start());
    let other = Project::runnable(Arch::Arm64);
    other.archive(
        "arm.a",
        &[other.native("arm.c", "int answer(void) { return 1; }")],
    );
    project.write("arm.a", other.read("arm.a"));
    project.archive(
        "bsd.a",
        &[project.native("native.c", "int answer(void) { return 42; }")],
    );
    project
        .llvm("llvm-lipo")
        .args(["-create", "arm.a", "bsd.a", "-output", "both.a"])
        .succeeds();
    project
        .llvm("llvm-lipo")
        .args(["-create", "arm.a", "-output", "wrong.a"])
        .succeeds();
    project
        .llvm("llvm-ar")
        .args(["--format=gnu", "qcs", "gnu.a", "answer.o"])
        .succeeds();
    project.write("sub/thin.a", "!<thin>\n");
    project
        .llvm("llvm-ar")
        .args(["--format=gnu", "--thin", "qcs", "sub/thin.a", "answer.o"])
        .succeeds();

    let link = |archive: &str| project.ltod(&server).line("-o app main.o").arg(archive);
    link("answer.o").succeeds();
    for (archive, new_blobs) in [("gnu.a", 0), ("sub/thin.a", 0), ("bsd.a", 1), ("both.a", 0)] {
        assert_eq!(
            link(archive).succeeds().count("uploaded_blobs"),
            new_blobs,
            "{archive}"
        );
        assert_eq!(project.run("app", &[]).code(), 42);
    }
    link("--start-lib")
        .line("answer.o answer.o --end-lib")
        .succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
    link("wrong.a")
        .arg("-arch_errors_fatal")
        .fails()
        .assert_says("wrong.a(arm.o): is built for arm64");
}

#[test]
fn times_are_sent_only_when_asked_for() {
    let project = two_modules();
    let time = |link: Link| {
        job_of(link.bare().line(LINE)).inputs[0]
            .file
            .as_ref()
            .unwrap()
            .modified
    };
    assert_eq!(time(project.shim()), 0);
    assert_ne!(time(project.shim().env("ZERO_AR_DATE", "0")), 0);
    assert_eq!(
        time(project.shim().env("ZERO_AR_DATE", "0").arg("-reproducible")),
        0
    );
}

#[test]
fn lld_honours_every_flag_that_is_left_to_it() {
    let project = Project::new();
    project.write("1", "");
    let mut link = project.lld().arg("--error-limit=0");
    for option in ld64::options()
        .iter()
        .filter(|option| option.fate == Fate::Emitter)
    {
        link = match (option.name, option.joined) {
            ("-w" | "--error-limit=" | "-arch" | "-platform_version", _) => link,
            (name, true) => link.arg(format!("{name}1")),
            (name, false) => link.arg(name).args(vec!["1"; option.arity]),
        };
    }
    // The one flag that lld does not honour shows that it got as far as saying so.
    let stderr = link.arg("-kext").run().stderr;
    let complaints = ["unknown argument", "Option `"];
    let complaints: Vec<_> = stderr
        .lines()
        .filter(|line| complaints.iter().any(|it| line.contains(it)))
        .collect();
    assert!(
        complaints.len() == 1 && complaints[0].contains("-kext"),
        "{complaints:#?}"
    );
}
