//! Servers that share nothing but a bucket, on a real S3 server.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
};

use ltod_tests::{Arch, Code, Outcome, Project, Run, Server, toolchain};

use crate::service::support::*;

const FUNCTIONS: usize = 40;

/// Servers sign as `tester`. The test itself looks into the bucket unsigned.
const USERS: &str = r#"{"identities": [
    {"name": "anonymous", "actions": ["Admin", "Read", "Write", "List"]},
    {"name": "tester", "actions": ["Read", "Write", "List"],
     "credentials": [{"accessKey": "tester", "secretKey": "bucket-secret"}]}
]}"#;

/// SeaweedFS on loopback, with one bucket.
struct Bucket {
    process: Child,
    port: u16,
    all_ports: Vec<u16>,
    _folder: Project,
}

impl Bucket {
    fn start() -> Self {
        let folder = Project::new();
        folder.write("users.json", USERS);
        let services = ["master", "volume", "filer", "s3"];
        let flags = services.iter().flat_map(|name| {
            ["port", "port.grpc"].map(|port| (format!("-{name}.{port}"), free_port()))
        });
        let (flags, sockets): (Vec<_>, Vec<_>) = flags.unzip();
        let ports: Vec<_> = (sockets.into_iter())
            .map(|socket| socket.local_addr().unwrap().port())
            .collect();
        let mut weed = folder.command(toolchain::root().join("seaweedfs/bin/weed"));
        weed.args(
            "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false".split(' '),
        )
        .args("-master.raftHashicorp -master.volumeSizeLimitMB=16 -volume.max=20".split(' '))
        .args([
            "-volume.minFreeSpace=0",
            "-s3",
            "-s3.config=users.json",
            "-s3.port.iceberg=0",
        ])
        .args(
            flags
                .iter()
                .zip(&ports)
                .map(|(flag, port)| format!("{flag}={port}")),
        );
        let process = weed.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let bucket = Self {
            process: process.expect("SeaweedFS is installed by deploy/setup.sh"),
            port: ports[6],
            all_ports: ports,
            _folder: folder,
        };
        eventually("the bucket takes objects", || {
            bucket.request("PUT /cache", "");
            // Small objects need no volume, and are taken long before one is ready.
            let large = "x".repeat(100_000);
            bucket.request("PUT /cache/ready", &large).contains(" 200 ")
        });
        bucket
    }

    fn request(&self, line: &str, body: &str) -> String {
        let mut reply = String::new();
        if let Ok(mut http) = TcpStream::connect(("127.0.0.1", self.port)) {
            let length = body.len();
            let _ = write!(
                http,
                "{line} HTTP/1.0\r\nContent-Length: {length}\r\n\r\n{body}"
            );
            let _ = http.read_to_string(&mut reply);
        }
        reply
    }

    fn keys(&self) -> Vec<String> {
        let listing = self.request("GET /cache?list-type=2&prefix=ltod/", "");
        let keys = listing.split("<Key>").skip(1);
        keys.map(|key| key.split_once('<').unwrap().0.into())
            .collect()
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        // SeaweedFS has a socket in /tmp for each port, whatever it is told.
        for path in listing("/tmp") {
            let name = path.to_string_lossy();
            let is_ours = |port| name.ends_with(&format!("-{port}.sock"));
            if name.starts_with("/tmp/seaweedfs-") && self.all_ports.iter().any(is_ours) {
                let _ = std::fs::remove_file(&path);
            }
        }
    }
}

fn free_port() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn serve(port: u16, more: &[&str]) -> Server {
    let endpoint = format!("endpoint=http://127.0.0.1:{port}");
    let options = [
        &endpoint,
        "allow_http=true",
        "access_key_id=tester",
        "secret_access_key=bucket-secret",
    ];
    let options = options.map(|option| ["--remote-cache-option", option]);
    let url = ["--remote-cache", "s3://cache/ltod"];
    Server::with_flags(&[&url, options.as_flattened(), more].concat())
}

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
    let mut writer = serve(bucket.port, &[&tokens, "--remote-cache-write"]);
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
    let reader = || serve(bucket.port, &[&tokens]);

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
    let silent = free_port();
    let flags = [
        "--remote-cache-write",
        "--remote-cache-option=read_timeout=200ms",
    ];
    let server = serve(silent.local_addr().unwrap().port(), &flags);
    assert_eq!(answer_link(&project, &server).succeeds().stderr, "");
    assert_eq!(project.run("app", &[]).code(), 42);

    let log = server.log();
    assert!(log.contains("the remote cache failed"), "{log}");
    assert!(!log.contains("bucket-secret"));
}
