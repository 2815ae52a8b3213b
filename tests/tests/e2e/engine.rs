//! A real Remote Execution API engine in one process: `buildbox-casd`.

use std::fs::{self, Permissions};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use ltod_tests::{Server, toolchain, wait_until};
use tempfile::TempDir;

/// Killed on drop.
pub struct Engine {
    process: Child,
    address: SocketAddr,
    root: TempDir,
}

impl Engine {
    pub fn start() -> Self {
        let root = TempDir::with_prefix("ltod-engine-").unwrap();
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
        let address = address.unwrap();
        let bin = toolchain::root().join("buildbox/bin");
        let runner = bin.join("buildbox-run-hosttools");
        // It needs more descriptors than `make test-portable` leaves.
        let process = Command::new("prlimit")
            .arg("--nofile=1024:")
            .arg(bin.join("buildbox-casd"))
            .arg(format!("--bind={address}"))
            .arg(format!("--buildbox-run={}", runner.display()))
            .args(["--jobs=2", "--reserved=0"])
            .arg(root.path().join("cache"))
            .env("TMPDIR", root.path())
            // Cargo's, which a worker without Linux's loader to ask would refuse.
            .env_remove("LD_LIBRARY_PATH")
            // A killed engine would leave its FUSE mounts behind.
            .env("BUILDBOX_STAGER", "copy-or-link")
            .spawn()
            .expect("deploy/setup.sh has installed BuildBox");
        wait_until("the engine listens", || TcpStream::connect(address).is_ok());
        Self {
            process,
            address,
            root,
        }
    }

    pub fn url(&self) -> String {
        format!("grpc://{}", self.address)
    }

    /// A server that compiles here, and logs each action.
    pub fn server(&self, flags: &[&str]) -> Server {
        let common = ["--remote-executor", &self.url(), "--log-level", "debug"];
        Server::with_flags(&[&common, flags].concat())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The `ltod` of a worker's image: a script that runs `prelude` first, with this engine's
    /// folder in `$engine`.
    pub fn image(&self, prelude: &str) -> String {
        let script = format!(
            "#!/bin/sh\nengine='{}'\nPATH=/usr/bin:/bin\n{prelude}\nexec '{}' \"$@\"\n",
            self.root.path().display(),
            toolchain::binary("ltod").display()
        );
        let path = self.path("ltod");
        fs::write(&path, script).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    pub fn evict_everything(&self) {
        let folders = toolchain::entries_of(&self.path("cache/cas/objects"));
        let blobs = folders.iter().flat_map(|it| toolchain::entries_of(it));
        assert!(blobs.filter(|blob| fs::remove_file(blob).is_ok()).count() > 0);
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.kill();
    }
}
