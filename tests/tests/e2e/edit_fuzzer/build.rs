//! One program's folder, built for Darwin and for the host as a build system would after an edit.

use std::path::Path;

use ltod_tests::{Arch, Code, Link, Project, Run, Server, toolchain};

use super::program::Sources;

pub const OUTPUTS: [&str; 2] = ["app", "lto.o"];

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub is_cxx: bool,
    arch: Arch,
    level: &'static str,
    shard_size: u32,
    dead_strip: bool,
    emitter: &'static str,
}

impl Settings {
    /// The periods have no common factor, so every combination comes up, and the first four seeds
    /// have every single choice.
    pub fn for_seed(seed: u64) -> Settings {
        let phase = |period| (seed % period) as usize;
        Settings {
            shard_size: [30, 1, 10][phase(3)],
            level: ["-O1", "-O2", "-Os", "-Oz"][phase(4)],
            is_cxx: phase(5) % 2 == 1,
            dead_strip: phase(7) % 3 != 2,
            arch: if phase(11) % 4 == 2 {
                Arch::Arm64
            } else {
                Arch::X86_64
            },
            emitter: "server",
        }
    }

    /// Where outlining across shards takes part.
    pub fn outlined(seed: u64) -> Settings {
        Settings {
            arch: Arch::Arm64,
            level: "-Oz",
            emitter: ["server", "local"][(seed % 4 / 2) as usize],
            ..Self::for_seed(seed)
        }
    }
}

pub struct Build {
    pub project: Project,
    settings: Settings,
    sources: Sources,
}

impl Build {
    pub fn new(settings: Settings) -> Build {
        let project = Project::runnable(settings.arch);
        // Reading the SDK's own stubs would be much of so small a link.
        project.write("libSystem.tbd", stub("libSystem.B", "dyld_stub_binder"));
        project.write("libc++.tbd", stub("libc++.1", "___gxx_personality_v0"));
        Build {
            project,
            settings,
            sources: Sources::new(),
        }
    }

    /// Compiles the modules that have changed, or that include a header that has.
    pub fn update(&mut self, sources: Sources) {
        let before = std::mem::replace(&mut self.sources, sources);
        let mut changed = self.sources.clone();
        changed.retain(|name, text| before.get(name) != Some(text));
        for (name, text) in &changed {
            self.project.write(name, text);
        }
        for module in self.modules() {
            let includes = |name| self.sources[module].contains(&format!("#include \"{name}\""));
            if changed.keys().any(|name| name == module || includes(name)) {
                let flags = [self.settings.level, "-g", "-w"];
                self.project.compile(module, Code::Bitcode, &flags);
                let mut host = self.host_compiler();
                host.args(["-w", "-pipe", "-c", module, "-o"]);
                host.arg(format!("{module}.host.o")).succeeds();
            }
        }
    }

    pub fn link(&self, server: &Server) -> Link {
        let objects = self.modules().map(|m| Path::new(m).with_extension("o"));
        let link = self.project.ltod(server).args(objects);
        link.line("-L. -o app -object_path_lto lto.o")
            .args(self.settings.is_cxx.then_some("-lc++"))
            .args(self.settings.dead_strip.then_some("-dead_strip"))
            .env("LTOD_SHARD_SIZE", self.settings.shard_size.to_string())
            .env("LTOD_EMIT", self.settings.emitter)
            .env("LTOD_LINKER", toolchain::ld64(self.settings.arch))
            .env("LTOD_FALLBACK", "off")
    }

    pub fn printed_on_host(&self) -> String {
        let objects = self.modules().map(|module| format!("{module}.host.o"));
        let mut linker = self.host_compiler();
        linker.args(objects).args(["-o", "host"]).succeeds();
        self.project.command("./host").succeeds().stdout
    }

    /// GCC starts sooner than clang, and shares none of its faults.
    fn host_compiler(&self) -> std::process::Command {
        let name = if self.settings.is_cxx { "g++" } else { "gcc" };
        self.project.command(name)
    }

    fn modules(&self) -> impl Iterator<Item = &str> {
        let names = self.sources.keys().map(String::as_str);
        names.filter(|name| !name.ends_with(".h"))
    }
}

/// A library with one symbol. The loader finds the others when the program starts.
fn stub(library: &str, symbol: &str) -> String {
    let targets = "targets: [x86_64-macos, arm64-macos]";
    format!(
        "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: /usr/lib/{library}.dylib\n\
         exports:\n  - {targets}\n    symbols: [{symbol}]\n...\n"
    )
}
