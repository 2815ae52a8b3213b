//! A real `ltod serve` on a loopback port, with a store of its own.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::{Run, toolchain};

/// Killed on drop. Its log is printed if the test is failing.
pub struct Server {
    process: Child,
    url: String,
    metrics_address: String,
    flags: Vec<String>,
    root: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::with_flags(&[])
    }

    /// Starts a server with more `ltod serve` flags, such as `["--jobs", "1"]`.
    pub fn with_flags(flags: &[&str]) -> Self {
        let root = TempDir::with_prefix("ltod-server-").expect("a temporary folder");
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).collect();
        let process = spawn(&root, "127.0.0.1:0", &flags);
        let mut server = Self {
            process,
            url: String::new(),
            metrics_address: String::new(),
            flags,
            root,
        };
        server.wait_until_listening();
        server
    }

    /// The value for `LTOD_SERVER`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        self.url.split_once("://").expect("a URL has a scheme").1
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.root.path().join("data")
    }

    /// All that the server has written to standard error, across restarts.
    pub fn log(&self) -> String {
        fs::read_to_string(self.root.path().join("log")).unwrap_or_default()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Waits for a server that was asked to stop.
    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().expect("the server is our child")
    }

    /// Ends the server with SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill().expect("the server is our child");
        self.wait();
    }

    /// Kills the server if it still runs, and starts another on the same port and store.
    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.root, self.address(), &self.flags);
        self.wait_until_listening();
    }

    /// `ltoctl`, pointed at this server.
    pub fn ltoctl(&self) -> Command {
        let mut command = Command::new(toolchain::binary("ltoctl"));
        command
            .current_dir(self.root.path())
            .env_clear()
            .env("HOME", self.root.path())
            .env("LTOD_LOCAL_SERVER", "off")
            .env("LTOD_SERVER", &self.url);
        command
    }

    /// What `ltoctl stats --json` prints.
    pub fn stats(&self) -> Value {
        let stats = self.ltoctl().args(["stats", "--json"]).succeeds();
        serde_json::from_str(&stats.stdout).expect("the statistics are JSON")
    }

    /// What `/metrics` gives. The server needs `--metrics-listen 127.0.0.1:0`.
    pub fn metrics(&self) -> String {
        let mut stream = TcpStream::connect(&self.metrics_address).expect("metrics are served");
        let asked = stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n");
        let reply = asked
            .and_then(|()| io::read_to_string(stream))
            .expect("the server answers");
        reply
            .split_once("\r\n\r\n")
            .expect("a reply has a body")
            .1
            .to_owned()
    }

    /// The value of one series, such as `ltod_audits_total{result="same"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let metrics = self.metrics();
        let value = metrics
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
        value.unwrap_or_else(|| panic!("no {series} in {metrics}"))
    }

    fn wait_until_listening(&mut self) {
        let stdout = self.process.stdout.as_mut().expect("stdout is piped");
        let mut lines = BufReader::new(stdout)
            .lines()
            .map_while(Result::ok)
            .inspect(|line| {
                if let Some(url) = line.strip_prefix("metrics on http://") {
                    self.metrics_address = url.trim_end_matches("/metrics").to_owned();
                }
            });
        let url = lines.find_map(|line| Some(line.strip_prefix("listening on ")?.to_owned()));
        self.url = url.expect("the server exited before it listened");
    }
}

fn spawn(root: &TempDir, address: &str, flags: &[String]) -> Child {
    let log_path = root.path().join("log");
    let log = File::options().create(true).append(true).open(log_path);
    Command::new(toolchain::binary("ltod"))
        .args(["serve", "--listen", address, "--data-dir"])
        .arg(root.path().join("data"))
        .args(flags)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(log.expect("the log can be created"))
        .spawn()
        .expect("ltod starts")
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- server log\n{}", self.log());
        }
    }
}
