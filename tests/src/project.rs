//! A scratch folder in which a test writes sources, compiles, links and runs.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Arch, Link, MachO, Outcome, Run, Server, Target, loader_command, toolchain};

/// What a source file is compiled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Full-LTO bitcode.
    Bitcode,
    /// ThinLTO bitcode.
    Thin,
    Native,
}

/// Names given to a project are relative to its folder, which is also where its commands run.
/// Everything is removed on drop, unless `LTOD_TEST_KEEP` is set.
pub struct Project {
    pub target: Target,
    root: TempDir,
}

impl Project {
    /// A project for arm64 macOS, against the SDK.
    pub fn new() -> Self {
        Self::for_target(Target::sdk(Arch::Arm64))
    }

    /// A project whose programs [`Project::run`] can run, whatever they use of the C library.
    /// Its links pass `-undefined dynamic_lookup`.
    pub fn runnable(arch: Arch) -> Self {
        Self::for_target(Target::runnable(arch))
    }

    pub fn for_target(target: Target) -> Self {
        let root = tempfile::Builder::new()
            .prefix("ltod-test-")
            .disable_cleanup(std::env::var_os("LTOD_TEST_KEEP").is_some())
            .tempdir()
            .expect("a temporary folder");
        let project = Self { target, root };
        for folder in [project.dir(), project.home()] {
            fs::create_dir(folder).expect("the temporary folder is writable");
        }
        project
    }

    pub fn dir(&self) -> PathBuf {
        self.root.path().join("project")
    }

    /// The private `HOME` of this project's commands.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// The private `LTOD_DIR` of this project's commands.
    pub fn ltod_dir(&self) -> PathBuf {
        self.root.path().join("ltod")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir().join(name)
    }

    /// Writes a file, making its folders.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a file has a folder"))
            .and_then(|()| fs::write(&path, contents))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        let path = self.path(name);
        fs::read(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    pub fn read_text(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&self.read(name)).into_owned()
    }

    pub fn exists(&self, name: impl AsRef<Path>) -> bool {
        self.path(name).exists()
    }

    /// Writes `text` to `source` and compiles it to full-LTO bitcode. Returns the object's name.
    pub fn bitcode(&self, source: &str, text: &str) -> String {
        self.write(source, text);
        self.compile(source, Code::Bitcode, &[])
    }

    /// Writes `text` to `source` and compiles it to Mach-O. Returns the object's name.
    pub fn native(&self, source: &str, text: &str) -> String {
        self.write(source, text);
        self.compile(source, Code::Native, &[])
    }

    /// Compiles `dir/name.{c,cpp,m,mm,ll,s,S}` to `dir/name.o`, and returns that name.
    /// The level is `-O2` unless `flags` gives another.
    pub fn compile(&self, source: &str, code: Code, flags: &[&str]) -> String {
        self.compile_with(&toolchain::llvm("clang"), source, code, flags)
    }

    pub(crate) fn compile_with(
        &self,
        clang: &Path,
        source: &str,
        code: Code,
        flags: &[&str],
    ) -> String {
        let object = Path::new(source).with_extension("o");
        let mut clang = self.command(clang);
        clang.args(
            match Path::new(source).extension().and_then(OsStr::to_str) {
                Some("cpp" | "mm") => self.target.cxx_flags(),
                _ => self.target.c_flags(),
            },
        );
        clang.arg(match code {
            Code::Bitcode => "-flto=full",
            Code::Thin => "-flto=thin",
            Code::Native => "-fno-lto",
        });
        clang.args(["-O2", "-c", source]).args(flags);
        clang.arg("-o").arg(&object).succeeds();
        object.display().to_string()
    }

    /// Makes (or replaces) a Darwin archive.
    pub fn archive(&self, name: &str, members: &[impl AsRef<OsStr>]) {
        if self.exists(name) {
            fs::remove_file(self.path(name)).expect("the old archive can be removed");
        }
        let mut ar = self.llvm("llvm-ar");
        ar.args(["--format=darwin", "qcs", name]).args(members);
        ar.succeeds();
    }

    /// A command that runs in the project's folder, with none of the caller's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.dir())
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home())
            .env("LTOD_DIR", self.ltod_dir())
            // Or a test of one server could pass by way of another.
            .env("LTOD_LOCAL_SERVER", "off");
        command
    }

    /// [`Project::command`] for an LLVM tool, such as `dsymutil`.
    pub fn llvm(&self, tool: &str) -> Command {
        self.command(toolchain::llvm(tool))
    }

    /// A link through the shim and `server`.
    pub fn ltod(&self, server: &Server) -> Link {
        self.shim().env("LTOD_SERVER", server.url())
    }

    /// A link through the shim with no server named. The per-user server is stopped on drop.
    pub fn shim(&self) -> Link {
        let command = self.command(toolchain::binary("ld64-ltod"));
        Link::new(command, self.target).reporting_in(self.root.path())
    }

    /// `ltoctl` with these words, and no server named.
    pub fn ltoctl(&self, line: &str) -> Command {
        let mut command = self.command(toolchain::binary("ltoctl"));
        command.args(line.split_whitespace());
        command
    }

    /// A link with `ld64.lld`.
    pub fn lld(&self) -> Link {
        Link::new(self.llvm("ld64.lld"), self.target)
    }

    /// A link with Apple's ld64.
    pub fn ld64(&self) -> Link {
        let mut command = self.command(toolchain::ld64(self.target.arch));
        command.arg("-lto_library").arg(toolchain::lto_library());
        Link::new(command, self.target)
    }

    pub fn macho(&self, name: impl AsRef<Path>) -> MachO {
        MachO::open(self.path(name))
    }

    /// The bytes of `__text` that a map gives to the files whose names hold `part`.
    pub fn mapped_code(&self, output: &str, map: &str, part: &str) -> u64 {
        let map = self.read_text(map);
        let text = self
            .macho(output)
            .section("__text")
            .expect("a program has code");
        let files = map
            .lines()
            .filter(|line| line.starts_with('[') && line.contains(part));
        let files: Vec<_> = files
            .map(|line| line.split_inclusive(']').next().unwrap())
            .collect();
        let number = |cell: &str| u64::from_str_radix(&cell[2..], 16).unwrap();
        let rows = map
            .lines()
            .filter(|line| line.starts_with("0x"))
            .map(|line| line.split('\t').collect::<Vec<_>>());
        rows.filter(|row| files.iter().any(|file| row[2].starts_with(file)))
            .filter(|row| (text.address..text.address + text.size).contains(&number(row[0])))
            .map(|row| number(row[1]))
            .sum()
    }

    /// What `ltoctl explain --json` says of an output or, without one, of the last link.
    pub fn explanation(&self, output: &str) -> Value {
        let mut ltoctl = self.command(toolchain::binary("ltoctl"));
        let said = ltoctl
            .args(["explain", "--json"])
            .args(output.split_whitespace())
            .succeeds();
        serde_json::from_str(&said.stdout).expect("the explanation is JSON")
    }

    /// Runs a linked executable under the test loader.
    pub fn run(&self, executable: &str, args: &[&str]) -> Outcome {
        let mut loader = loader_command(&self.path(executable));
        loader.current_dir(self.dir()).args(args).outcome()
    }
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if self.ltod_dir().join("data").exists() {
            // It may have exited already, and a drop is no place to fail.
            let _ = self
                .command(toolchain::binary("ltoctl"))
                .arg("stop")
                .output();
        }
    }
}
