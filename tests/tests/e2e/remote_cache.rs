//! Servers that share nothing but a bucket, on a real S3 server.

use std::net::TcpListener;

use ltod_tests::{Arch, Bucket, Code, Outcome, Project, Run, Server};

use crate::service::support::*;

const FUNCTIONS: usize = 40;

/// A fresh checkout of a program that exits with 40, but for what `last` adds.
fn checkout(last: usize) -> Project {
    let project = Project::runnable(Arch::X86_64);
    let mut source = String::from("volatile int total;\n");
    let mut calls = String::new();
    for number in 1..=FUNCTIONS {
        let step = if number == FUNCTIONS { 1 + last } else { 1 };
        source +=
            &format!("__attribute__((noinline)) void f{number}(void) {{ total += {step}; }}\n");
        calls += &format!("f{number}();");
    }
    project.write(
        "main.c",
        format!("{source}int main(void) {{ {calls} return total; }}"),
    );
    project.compile("main.c", Code::Bitcode, &["-g"]);
    project
}

fn link(project: &Project, server: &Server, token: &str) -> Outcome {
    let link = project.ltod(server).many_shards().env("LTOD_TOKEN", token);
    let link = link.env("LTOD_FALLBACK", "off");
    link.line("-o app -object_path_lto lto.o main.o").succeeds()
}

#[test]
fn servers_share_their_work_through_a_bucket() {
    let (bucket, ci) = (Bucket::start(), checkout(0));
    ci.write("tokens", "ours admin team\ntheirs link other");
    let tokens = format!("--tokens={}", ci.path("tokens").display());
    let mut writer = bucket.server(&[&tokens, "--remote-cache-write"]);
    let shards = link(&ci, &writer, "ours").count("shards");
    let expected = ci.read("app");
    writer
        .ltoctl()
        .env("LTOD_TOKEN", "ours")
        .arg("stop")
        .succeeds();
    writer.wait();
    let written = bucket.keys();
    assert!(shards >= FUNCTIONS as u64 && written.len() > FUNCTIONS);
    let reader = || bucket.server(&[&tokens]);

    std::fs::remove_file(ci.path("app")).unwrap();
    let same = link(&ci, &reader(), "ours");
    assert_eq!(same.report["result_cache"], "hit");
    assert!(ci.read("app") == expected);

    let fresh = reader();
    let module_is_shared = ci.ltod(&fresh).env("LTOD_TOKEN", "ours");
    let relink = module_is_shared.line("-o other main.o").succeeds();
    assert_eq!(relink.count("uploaded_blobs"), 0);

    for edit in [0, 2] {
        let workstation = checkout(edit);
        let compiled = link(&workstation, &reader(), "ours").count("shards_compiled");
        assert!(compiled * 20 <= shards, "{compiled} of {shards}");
        assert_eq!(
            workstation.run("app", &[]).code() as usize,
            FUNCTIONS + edit
        );
    }

    let stranger = link(&ci, &reader(), "theirs");
    assert_eq!(stranger.count("shards_compiled"), shards);
    assert_eq!(bucket.keys(), written, "a reader wrote");

    for key in written.iter().step_by(2) {
        bucket.request(&format!("PUT /cache/{key}"), "damaged");
    }
    std::fs::remove_file(ci.path("app")).unwrap();
    assert!(link(&ci, &reader(), "ours").count("shards_compiled") > 0);
    assert!(ci.read("app") == expected);
}

#[test]
fn an_outage_of_the_bucket_costs_only_speed() {
    let project = answer_project();
    // It takes connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [
        "--remote-cache-write",
        "--remote-cache-option=read_timeout=200ms",
    ];
    let server = Bucket::server_on_port(silent.local_addr().unwrap().port(), &flags);
    assert_eq!(answer_link(&project, &server).succeeds().stderr, "");
    assert_eq!(project.run("app", &[]).code(), 42);

    let log = server.log();
    assert!(log.contains("the remote cache failed"), "{log}");
    assert!(!log.contains("bucket-secret"));
}
