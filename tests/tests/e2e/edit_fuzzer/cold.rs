//! Cold links without starting a server for each: every one gets a namespace of its own.

use std::fs;

use ltod_tests::{Outcome, Project, Server};

use super::build::{Build, OUTPUTS};

pub struct ColdServer {
    server: Server,
    used: usize,
}

impl ColdServer {
    pub fn for_links(links: usize) -> ColdServer {
        let folder = Project::new();
        let lines = (1..=links).map(|n| format!("token-{n} link cold-{n}\n"));
        folder.write("tokens", lines.collect::<String>());
        let tokens = folder.path("tokens").display().to_string();
        // Programs share the cores among them, and each further worker would have to load LLVM.
        let flags = ["--jobs", "1", "--log-level", "warn", "--tokens", &tokens];
        ColdServer {
            server: Server::with_flags(&flags),
            used: 0,
        }
    }

    /// Links `build` to the same paths as its last link, whose outputs it must equal.
    pub fn assert_same_outputs(&mut self, build: &Build) -> Outcome {
        let project = &build.project;
        let aside = |name| format!("relinked-{name}");
        for name in OUTPUTS {
            fs::rename(project.path(name), project.path(aside(name))).unwrap();
        }
        self.used += 1;
        let link = build.link(&self.server);
        let link = link.env("LTOD_TOKEN", format!("token-{}", self.used));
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
