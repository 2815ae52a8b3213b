//! The link stream, the result cache, and the server's start and stop.

pub mod client;
mod settings;
pub mod support;

use std::thread;

use ltod_shared::{Digest, wire::CHUNK_SIZE};
use ltod_tests::{Run, Server, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use tonic::Code;

use self::{client::Order, support::*};

#[test]
fn a_hit_replays_outputs_and_warnings_after_a_restart() {
    let (mut server, project) = (Server::start(), answer_project());
    project.native("newer.s", ".build_version macos, 99, 0\n");
    let link = |server: &Server| {
        let outcome = answer_link(&project, server).line("newer.o -map app.map");
        let outcome = outcome.succeeds().assert_says("warning: newer.o");
        let outputs = ["app", "lto.o", "app.map"].map(|name| {
            let contents = project.read(name);
            std::fs::remove_file(project.path(name)).unwrap();
            contents
        });
        (outcome, outputs)
    };
    let (cold, cold_outputs) = link(&server);
    server.restart();
    let (hit, hit_outputs) = link(&server);

    assert_eq!(cold.report["result_cache"], "miss");
    assert_eq!(hit.report["result_cache"], "hit");
    assert_eq!(hit.stderr, cold.stderr);
    assert!(hit_outputs == cold_outputs);
    assert_eq!(hit.count("uploaded_bytes"), 0);
    assert_eq!(hit.count("shards"), cold.count("shards"));
    assert_eq!(hit.count("shards_compiled"), 0);
}

#[test]
fn a_library_that_a_hint_finds_is_part_of_the_result() {
    let (server, project) = (Server::start(), answer_project());
    project.native("hint.s", ".linker_option \"-lvalue\"\n");
    let link = |half: i32| {
        project.native("half.c", &format!("int value(void) {{ return {half}; }}"));
        project.archive("libvalue.a", &["half.o"]);
        let link = project.ltod(&server).line("-o app -L. main.o hint.o");
        let cache = link.succeeds().report["result_cache"].clone();
        assert_eq!(project.run("app", &[]).code(), 2 * half);
        cache
    };
    assert_eq!([1, 1, 2, 1].map(link), ["miss", "hit", "miss", "hit"]);
}

#[test]
fn a_failed_link_is_not_cached() {
    let (server, project) = (Server::start(), answer_project());
    project.bitcode("again.c", "int value(void) { return 0; }");
    let order = Order::of(&project, &["main.o", "value.o", "again.o"]);
    for _ in 0..2 {
        let ending = order.place(&server).finish().unwrap();
        assert_eq!(ending.outcome.status(), ltod_proto::Status::Failed);
    }
    assert_eq!(stat(&server, "links_failed"), 2);
    assert_eq!(stat(&server, "result_hits"), 0);
}

#[test]
fn pieces_that_the_client_holds_are_not_sent() {
    let server = Server::start();
    let mut order = pausable_order();
    let cold = order.place(&server).finish().unwrap().assert_linked();
    assert!(!cold.downloaded.is_empty());
    order.request.held = cold.downloaded.iter().map(|d| d.to_wire()).collect();
    let hit = order.place(&server).finish().unwrap();
    assert_eq!(hit.outcome.outputs, cold.outcome.outputs);
    assert_eq!((hit.uploaded_blobs, hit.downloaded), (0, vec![]));
}

#[test]
fn identical_links_in_flight_run_once() {
    let (server, order) = (Server::start(), pausable_order());
    let mut first = order.place(&server);
    let lookups = first.until_lookups();
    let mut followers = [(); 3].map(|()| order.place(&server));
    followers.iter_mut().for_each(|link| link.until_queued());

    assert!(!first.resume(lookups).was_hit());
    thread::scope(|scope| {
        for follower in followers {
            scope.spawn(|| assert!(follower.finish().unwrap().was_hit()));
        }
    });
}

#[test]
fn cancelling_a_link_does_not_fail_its_twin() {
    let (server, order) = (Server::start(), pausable_order());
    let mut first = order.place(&server);
    first.until_lookups();
    let mut second = order.place(&server);
    second.until_queued();
    drop(first);

    assert!(!second.finish().unwrap().assert_linked().was_hit());
    assert_eq!(stat(&server, "links_running"), 0);
    assert_tidy(&server);
}

#[test]
fn an_upload_resumes_after_the_server_is_killed() {
    let mut server = Server::start();
    for (fill, first_chunk_is_right) in [(1, true), (2, false)] {
        let contents = vec![fill; 2 * CHUNK_SIZE];
        let digest = Digest::of(&contents);
        let order = Order::of_contents([("large.o", contents)]);
        let mut interrupted = order.place(&server);
        assert_eq!(interrupted.until_missing()[0].offset, 0);
        interrupted.send_chunk(digest, 0, &vec![1; CHUNK_SIZE]);
        let partial = server
            .data_dir()
            .join(format!("v1/uploads/{digest}.default"));
        wait_until("the chunk is stored", || {
            (partial.metadata()).is_ok_and(|file| file.len() == CHUNK_SIZE as u64)
        });
        server.restart();

        let mut resumed = order.place(&server);
        let missing = resumed.until_missing();
        assert_eq!(missing[0].offset, CHUNK_SIZE as u64);
        resumed.upload(&missing);
        let asked_again = resumed.finish().unwrap().uploaded_blobs;
        assert_eq!(asked_again, usize::from(!first_chunk_is_right));
        assert_eq!(order.place(&server).finish().unwrap().uploaded_blobs, 0);
    }
}

#[test]
fn a_newer_protocol_is_refused() {
    let server = Server::start();
    let mut order = Order::of_contents([]);
    order.request.protocol += 1;
    (order.place(&server)).assert_refused(Code::FailedPrecondition, "too old");
}

#[test]
fn sigterm_lets_running_links_finish() {
    let (mut server, order) = (Server::start(), pausable_order());
    let mut running = order.place(&server);
    let lookups = running.until_lookups();
    let process = Pid::from_raw(server.pid() as i32).unwrap();
    kill_process(process, Signal::TERM).unwrap();
    wait_until("new connections are refused", || {
        std::net::TcpStream::connect(server.address()).is_err()
    });

    assert!(!running.resume(lookups).downloaded.is_empty());
    assert!(server.wait().success());
}

#[test]
fn the_drain_has_a_deadline() {
    let mut server = Server::with_flags(&["--drain-timeout", "100ms"]);
    let mut stalled = Order::of_contents([("a.o", vec![1])]).place(&server);
    stalled.until_missing();
    server.ltoctl().arg("stop").succeeds();
    assert!(server.wait().success());
    assert!(server.log().contains("giving up"));
}

#[test]
fn an_idle_server_exits_but_not_during_a_link() {
    let order = pausable_order();
    let mut server = Server::with_flags(&["--idle-timeout", "3s"]);
    let mut running = order.place(&server);
    let lookups = running.until_lookups();
    thread::sleep(std::time::Duration::from_millis(3500));
    assert_eq!(stat(&server, "links_running"), 1);
    running.resume(lookups);
    assert!(server.wait().success());
}

#[test]
fn statistics_outlive_the_server() {
    let (mut server, project) = (Server::start(), answer_project());
    let cold = answer_link(&project, &server).succeeds();
    let unaided = server.stats();
    assert_eq!([&unaided["saved_bytes"], &unaided["saved_ms"]], [0, 0]);
    answer_link(&project, &server).succeeds();
    let before = server.stats();
    server.ltoctl().arg("stop").succeeds();
    server.wait();
    server.restart();

    assert_eq!(server.stats(), before);
    assert_eq!(
        (&before["links"], &before["result_hits"]),
        (&2.into(), &1.into())
    );
    for name in ["uploaded_blobs", "shards", "shards_compiled"] {
        assert_eq!(before[name], cold.count(name), "{name}");
    }
    let inputs = project.read("main.o").len() as u64;
    assert!(before["saved_bytes"].as_u64() >= Some(inputs), "{before}");
    assert!(before["saved_ms"].as_u64() > Some(0), "{before}");
}
