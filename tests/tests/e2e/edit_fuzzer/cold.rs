//! Cold links without starting a server for each: every one gets a namespace of its own.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use ltod_tests::{Outcome, Project, Server};

use super::build::{Build, OUTPUTS};

pub struct ColdServer {
    server: Server,
    used: AtomicUsize,
}

impl ColdServer {
    pub fn for_links(links: usize) -> ColdServer {
        let folder = Project::new();
        let lines = (0..links).map(|n| format!("token-{n} link cold-{n}\n"));
        folder.write("tokens", lines.collect::<String>());
        let tokens = folder.path("tokens").display().to_string();
        ColdServer {
            server: Server::with_flags(&["--log-level", "warn", "--tokens", &tokens]),
            used: AtomicUsize::new(0),
        }
    }

    /// Links `build` to the same paths as its last link, whose outputs it must equal.
    pub fn assert_same_outputs(&self, build: &Build) -> Outcome {
        let project = &build.project;
        let aside = |name| format!("relinked-{name}");
        for name in OUTPUTS {
            fs::rename(project.path(name), project.path(aside(name))).unwrap();
        }
        let number = self.used.fetch_add(1, Ordering::Relaxed);
        let link = build.link(&self.server);
        let link = link.env("LTOD_TOKEN", format!("token-{number}"));
        let cold = link.env("LTOD_DIR", project.path("cold-shim")).succeeds();
        assert_eq!(cold.count("shards_compiled"), cold.count("shards"));
        for name in OUTPUTS {
            let is_same = project.read(name) == project.read(aside(name));
            assert!(is_same, "{name} differs from a cold link's");
            fs::rename(project.path(aside(name)), project.path(name)).unwrap();
        }
        cold
    }
}
