//! Links share one pool of cores, and the work that they have in common.

use std::{
    collections::HashSet,
    process::{Child, Stdio},
};

use ltod_tests::{Arch, Code, Project, Run, Server, wait_until};
use rustix::process::Signal;

use crate::workers::{
    Stuck, catch_at, freeze, sample_program, sharded_link, spawn, wait_until_no_worker_is_left,
    workers,
};

/// Sixteen functions of different lengths, with debug info and statics that cross shards.
pub fn many_functions() -> Project {
    let project = Project::runnable(Arch::X86_64);
    let mut source =
        String::from("static volatile int state;\nstatic int f0(int x) { return x; }\n");
    for n in 1..=16 {
        let body = format!("state += x * {n}; state -= x * {n};\n").repeat(n);
        source += &format!(
            "__attribute__((noinline)) static int f{n}(int x) {{\n{body}return f{}(x + 1 + state);\n}}\n",
            n - 1
        );
    }
    project.write(
        "main.c",
        source + "int main(void) { return f16(26 + state); }",
    );
    project.compile("main.c", Code::Bitcode, &["-g"]);
    project
}

#[test]
fn one_core_and_many_give_the_same_bytes() {
    let project = many_functions();
    let settings = [["--jobs", "1"], ["--jobs", "5"], ["--max-memory", "600MiB"]];
    let outputs = settings.map(|flags| {
        let server = Server::with_flags(&flags);
        let link = sharded_link(&project, &server, "app");
        let outcome = link.line("-object_path_lto lto.o").succeeds();
        assert!(outcome.count("shards_compiled") > 10);
        (project.read("app"), project.read("lto.o"))
    });
    assert!(outputs.iter().all(|output| *output == outputs[0]));
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn one_worker_compiles_all_of_a_links_shards_and_none_of_anothers() {
    let server = Server::with_flags(&["--jobs", "1"]);
    let mut seen = HashSet::new();
    for (links, project) in [(1, many_functions()), (2, sample_program(1))] {
        let mut link = spawn(sharded_link(&project, &server, "app"));
        wait_until("the link has ended", || {
            seen.extend(workers(&server, "compile"));
            link.try_wait().unwrap().is_some()
        });
        assert_eq!(project.run("app", &[]).code(), 42);
        assert!(seen.len() <= links);
        wait_until_no_worker_is_left(&server);
    }
    assert!(!seen.is_empty());
}

#[test]
fn a_stuck_link_does_not_hold_up_another() {
    let server = Server::with_flags(&["--jobs", "2"]);
    let stuck = Stuck::at(&server, "optimize");
    let project = sample_program(100);
    sharded_link(&project, &server, "app").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);

    stuck.worker.signal(Signal::KILL);
    assert!(stuck.fails().contains("crashed"));
}

/// Two links of the same shards. The leader's workers are frozen, and the follower has come as
/// far as needing what they were to compile.
struct Overlap {
    leader: Stuck,
    follower: Child,
    server: Server,
}

impl Overlap {
    fn new() -> Self {
        let server = Server::with_flags(&["--jobs", "16"]);
        let leader = Stuck::at(&server, "compile");
        freeze(&server, "compile");
        let follower = spawn(
            sharded_link(&leader.project, &server, "follower")
                .env("LTOD_REPORT", leader.project.path("follower.json")),
        );
        // Each link starts its emitter ahead of need, when it has its plan.
        wait_until("the follower has its plan", || {
            freeze(&server, "compile");
            workers(&server, "emit").len() == 2
        });
        Self {
            leader,
            follower,
            server,
        }
    }

    /// Thaws the workers, and returns how many shards the follower had to compile.
    fn finish_follower(&mut self) -> u64 {
        for worker in workers(&self.server, "compile") {
            worker.signal(Signal::CONT);
        }
        assert!(self.follower.wait().unwrap().success());
        let project = &self.leader.project;
        assert_eq!(project.run("follower", &[]).code(), 42);
        let report: serde_json::Value =
            serde_json::from_slice(&project.read("follower.json")).unwrap();
        report["shards_compiled"].as_u64().unwrap()
    }
}

#[test]
fn identical_shards_in_flight_are_compiled_once() {
    let mut overlap = Overlap::new();
    assert_eq!(overlap.finish_follower(), 0);
    assert!(overlap.leader.link.wait().unwrap().success());
}

#[test]
fn a_cancelled_leader_leaves_its_shards_to_the_follower() {
    let mut overlap = Overlap::new();
    overlap.leader.link.kill().unwrap();
    overlap.leader.link.wait().unwrap();
    let worker = overlap.leader.worker;
    wait_until("the leader's worker is killed", || !worker.is_alive());
    assert!(overlap.finish_follower() > 0);
}

#[test]
fn a_leaders_crash_does_not_fail_the_follower() {
    let mut overlap = Overlap::new();
    overlap.leader.worker.signal(Signal::KILL);
    overlap.leader.link.wait().unwrap();
    assert!(overlap.finish_follower() > 0);
    assert!(overlap.leader.fails().contains("crashed"));
}

#[test]
fn a_user_does_not_wait_behind_warming_for_the_shards_that_both_need() {
    let server = Server::with_flags(&["--jobs", "1", "--log-level", "debug"]);
    let project = many_functions();
    project.write(
        "small.c",
        "int one(int x) { return x + 1; } int two(int x) { return x * 9; }",
    );
    project.compile("small.c", Code::Bitcode, &["-g"]);
    let link = |server, inputs| {
        project
            .ltod(server)
            .many_shards()
            .line("-dylib -o lib")
            .line(inputs)
    };
    let elsewhere = Server::start();
    let recorded = link(&elsewhere, "main.o small.o").env("LTOD_RECORD", "recorded");
    let shards = recorded.succeeds().count("shards") as usize;
    // This leaves the summaries behind, and none of the shards.
    link(&server, "main.o small.o --lto-O3").succeeds();
    wait_until_no_worker_is_left(&server);
    let start = server.log().len();

    let mut warming = project.ltoctl("warm recorded");
    let mut warming = warming
        .env("LTOD_SERVER", server.url())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let worker = catch_at(&server, "compile", &mut warming).unwrap();
    let mut user = spawn(link(&server, "small.o"));
    wait_until("the user's link has its turn", || {
        server
            .ltoctl()
            .arg("links")
            .succeeds()
            .stdout
            .matches("running: ")
            .count()
            == 2
            && server.log()[start..].contains("waiting for another link")
    });
    worker.signal(Signal::CONT);
    assert!(user.wait().unwrap().success() && warming.wait().unwrap().success());
    let log = server.log();
    let before_user = log[start..].split("finished").next().unwrap();
    assert!(
        before_user.matches("compiled a shard").count() < shards / 2,
        "{before_user}"
    );
}
