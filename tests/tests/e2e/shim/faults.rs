//! Servers that fail at each stage, or ask for what they should not have.

use std::{fs, net::TcpListener, sync::mpsc, time::Duration};

use ltod_proto::{
    Lookup, Lookups, OutputKind, Reexport, client_message, lookup::Target, piece,
    server_message::Message,
};
use ltod_shared::Digest;
use ltod_tests::toolchain;
use rustix::process::{Pid, Signal, kill_process};
use tonic::{Code, Status};

use super::{
    LINE, lld,
    mock::{self, BINARY, Mock, Peer},
    two_modules,
};

const PATIENCE: Duration = Duration::from_secs(60);

type Fault = fn(&mut Peer) -> Result<(), Status>;

const PASSING_FAULTS: [(Fault, &str); 4] = [
    (
        |_| Err(Status::unavailable("shutting down")),
        "shutting down",
    ),
    (
        |peer| {
            peer.fetch(peer.main_digest(), 0);
            Ok(())
        },
        "hung up",
    ),
    (
        |peer| {
            peer.announce(Vec::new());
            Err(Status::aborted("lost the output"))
        },
        "lost the output",
    ),
    (
        |peer| {
            peer.announce(Vec::new());
            peer.send_binary(b"the bad binary");
            Ok(())
        },
        "does not match its digest",
    ),
];

#[test]
fn a_fault_that_passes_is_retried() {
    let project = two_modules();
    for (fault, _) in PASSING_FAULTS {
        project.write("app", "old");
        let server = Mock::start(move |peer| {
            if peer.attempt == 0 {
                fault(peer)
            } else {
                peer.deliver()
            }
        });
        let link = server.link(&project).line(LINE).succeeds();
        assert_eq!((link.count("attempts"), link.stderr.as_str()), (2, ""));
        assert_eq!(project.read("app"), BINARY);
    }
}

#[test]
fn a_fault_that_stays_is_named_and_leaves_the_old_output() {
    let project = two_modules();
    project.write("app", "old");
    for (fault, message) in PASSING_FAULTS {
        let server = Mock::start(fault);
        server
            .link(&project)
            .line(LINE)
            .fails()
            .assert_says(message)
            .assert_says(&server.url);
        assert_eq!(
            (server.attempts(), project.read_text("app").as_str()),
            (4, "old")
        );
    }
    assert_eq!(
        fs::read_dir(project.dir()).unwrap().count(),
        5,
        "a temporary file was left"
    );
}

#[test]
fn a_server_that_refuses_is_asked_once_and_the_link_goes_on_with_one_warning() {
    let project = two_modules();
    for code in [
        Code::ResourceExhausted,
        Code::FailedPrecondition,
        Code::Internal,
    ] {
        let server = Mock::start(move |_| Err(Status::new(code, "its own words")));
        let link = || server.link(&project).env("LTOD_LINKER", lld()).line(LINE);
        let linked = link()
            .succeeds()
            .assert_says("warning: cannot use the server");
        assert_eq!((linked.stderr.lines().count(), server.attempts()), (1, 1));
        assert!(
            linked.report["fallback"]
                .as_str()
                .unwrap()
                .contains("its own words")
        );
        assert_eq!(project.run("app", &[]).code(), 42);
        link()
            .env("LTOD_FALLBACK", "off")
            .fails()
            .assert_says("its own words");
    }
}

#[test]
fn a_server_that_hangs_or_hangs_up_is_given_up() {
    let project = two_modules();
    let link = |url: &str, timeout: &str| {
        let link = project
            .shim()
            .env("LTOD_SERVER", url)
            .env("LTOD_LINKER", lld());
        link.env("LTOD_TIMEOUT", timeout).line(LINE).succeeds()
    };
    let stalled = Mock::start(|peer| {
        peer.receive();
        Ok(())
    });
    link(&stalled.url, "1s").assert_says("1s; linking with");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    link(&url, "1s").assert_says("1s; linking with");

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().take(4).for_each(drop));
    assert_eq!(link(&url, "1m").count("attempts"), 4);
}

#[test]
fn an_upload_resumes_where_the_server_says() {
    let project = two_modules();
    let rest = project.read("main.o")[100..].to_vec();
    let server = Mock::start(move |peer| {
        assert_eq!(peer.fetch(peer.main_digest(), 100).unwrap(), rest);
        peer.deliver()
    });
    assert_eq!(
        server
            .link(&project)
            .line(LINE)
            .succeeds()
            .count("uploaded_blobs"),
        1
    );
}

#[test]
fn an_input_that_changes_is_never_sent_under_its_old_digest() {
    let project = two_modules();
    let (path, new) = (project.path("main.o"), project.read("answer.o"));
    let (sender, uploads) = mpsc::channel();
    let server = Mock::start(move |peer| {
        if peer.attempt == 0 {
            fs::write(&path, &new).unwrap();
        }
        let digest = peer.main_digest();
        sender
            .send(peer.fetch(digest, 0).map(|bytes| (digest, bytes)))
            .unwrap();
        peer.deliver()
    });
    server.link(&project).line(LINE).succeeds();
    let uploads: Vec<_> = uploads.try_iter().flatten().collect();
    let new = project.read("answer.o");
    assert!(uploads == [(Digest::of(&new), new)]);
}

#[test]
fn an_interrupt_closes_the_stream() {
    let project = two_modules();
    let (sender, events) = mpsc::channel();
    let server = Mock::start(move |peer| {
        sender.send("started").unwrap();
        sender
            .send(peer.receive().map_or("closed", |_| "more"))
            .unwrap();
        Ok(())
    });
    // A shell ignores SIGINT for the jobs that it runs in the background, such as this test.
    let mut command = project.command("env");
    command
        .arg("--default-signal=INT")
        .arg(toolchain::binary("ld64-ltod"));
    let command = command
        .env("LTOD_SERVER", &server.url)
        .args(LINE.split(' '));
    let mut shim = command.spawn().unwrap();
    assert_eq!(events.recv_timeout(PATIENCE), Ok("started"));
    kill_process(Pid::from_child(&shim), Signal::INT).unwrap();
    assert!(!shim.wait().unwrap().success());
    assert_eq!(events.recv_timeout(PATIENCE), Ok("closed"));
    assert!(!project.exists("app"));
}

#[test]
fn only_the_links_own_files_are_uploaded() {
    let project = two_modules();
    let source = Digest::of(&project.read("main.c"));
    let server = Mock::start(move |peer| match peer.fetch(source, 0) {
        Some(_) => peer.deliver(),
        None => Ok(()),
    });
    server
        .link(&project)
        .line(LINE)
        .fails()
        .assert_says("no part of this link");
}

#[test]
fn only_libraries_that_the_link_can_reach_are_revealed() {
    let project = two_modules();
    let elsewhere = |name: &str| project.path("elsewhere").join(name).display().to_string();
    let stub = |text: &str| format!("--- !tapi-tbd\ninstall-name: '{text}'\n...\n");
    project.write("lib/libparent.tbd", stub(&elsewhere("libchild.dylib")));
    project.write("lib/libnotes.a", "not an archive");
    project.write("elsewhere/libchild.tbd", stub("child"));
    project.write("elsewhere/libprivate.tbd", stub("private"));
    fs::create_dir(project.path("lib/lib")).unwrap();
    let reexport = |name: &str| {
        let (install_name, parent) = (elsewhere(name), "lib/libparent.tbd".to_owned());
        Target::Reexport(Reexport {
            install_name,
            parent,
            rpaths: Vec::new(),
        })
    };
    let lookups = [
        Target::Library("parent".into()),
        reexport("libchild.dylib"),
        reexport("libprivate.dylib"),
        Target::Library("notes".into()),
        Target::Library("main.o".into()),
        Target::Library("/../../elsewhere/libprivate".into()),
    ];
    let lookups = Vec::from(lookups.map(|target| Lookup {
        target: Some(target),
    }));
    let server = Mock::start(move |peer| {
        peer.send(Message::Lookups(Lookups {
            lookups: lookups.clone(),
        }));
        let Some(client_message::Message::Answers(answers)) = peer.receive() else {
            panic!("answers were due");
        };
        let found: Vec<_> = answers
            .answers
            .iter()
            .map(|answer| answer.file.is_some())
            .collect();
        assert_eq!(found, [true, true, false, false, false, false]);
        peer.deliver()
    });
    server
        .link(&project)
        .line(LINE)
        .line("-Llib -L.")
        .succeeds();
}

#[test]
fn only_outputs_that_were_asked_for_are_written() {
    let project = two_modules();
    let source = project.read("main.c");
    let temporary = OutputKind::Temporary;
    for (kind, suffix) in [
        (temporary, ".c"),
        (temporary, ".a/../main.c"),
        (OutputKind::Map, ""),
    ] {
        let server = Mock::start(move |peer| {
            peer.announce(vec![mock::output(
                kind,
                suffix,
                piece::Contents::Literal("x".into()),
            )]);
            peer.send_binary(BINARY);
            Ok(())
        });
        let link = server
            .link(&project)
            .line("-o main -save-temps main.o answer.o");
        link.fails().assert_says("not asked for");
        assert!(project.read("main.c") == source && !project.exists("main"));
    }
}
