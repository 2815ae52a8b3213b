//! A real S3 server, for servers that share a cache.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::{Project, Server, toolchain, wait_until};

/// Servers sign as `tester`. The test itself looks into the bucket unsigned.
const USERS: &str = r#"{"identities": [
    {"name": "anonymous", "actions": ["Admin", "Read", "Write", "List"]},
    {"name": "tester", "actions": ["Read", "Write", "List"],
     "credentials": [{"accessKey": "tester", "secretKey": "bucket-secret"}]}
]}"#;

/// SeaweedFS on loopback, with one bucket.
pub struct Bucket {
    process: Child,
    port: u16,
    all_ports: Vec<u16>,
    folder: Project,
}

impl Bucket {
    pub fn start() -> Self {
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
        let log = File::create(folder.path("log")).expect("the folder is writable");
        let process = weed.stdout(Stdio::null()).stderr(log).spawn();
        let bucket = Self {
            process: process.expect("SeaweedFS is installed by deploy/setup.sh"),
            port: ports[6],
            all_ports: ports,
            folder,
        };
        wait_until("the bucket takes objects", || {
            bucket.request("PUT /cache", "");
            // Small objects need no volume, and are taken long before one is ready.
            let large = "x".repeat(100_000);
            bucket.request("PUT /cache/ready", &large).contains(" 200 ")
        });
        bucket
    }

    /// A server that has this bucket for its remote cache.
    pub fn server(&self, flags: &[&str]) -> Server {
        Self::server_on_port(self.port, flags)
    }

    pub fn server_on_port(port: u16, more: &[&str]) -> Server {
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

    pub fn request(&self, line: &str, body: &str) -> String {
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

    pub fn keys(&self) -> Vec<String> {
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
        if std::thread::panicking() {
            eprintln!("--- SeaweedFS's log\n{}", self.folder.read_text("log"));
        }
        // SeaweedFS has a socket in /tmp for each port, whatever it is told.
        for path in toolchain::entries_of("/tmp".as_ref()) {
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
