//! A build's objects in a folder of their own, where an edit replaces them as a compiler would.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use super::{Build, OUTPUT};
use crate::{Link, Project, Server};

/// Every link of a stage writes [`OUTPUT`] and `lto.o` in the project's folder.
#[derive(Default)]
pub struct Stage {
    pub project: Project,
    args: Vec<String>,
    origins: HashMap<String, PathBuf>,
}

impl Stage {
    pub fn new(build: &Build) -> Stage {
        let mut stage = Stage::default();
        stage.update(build);
        stage
    }

    /// Copies in the inputs that differ from those of the last build, and touches no others.
    pub fn update(&mut self, build: &Build) {
        self.args = build.args.clone();
        for input in build.inputs() {
            let name = input.file_name().expect("an input has a name");
            let name = name.to_string_lossy().into_owned();
            if self.origins.insert(name.clone(), input.into()).as_deref() != Some(input) {
                fs::copy(input, self.project.path(&name)).expect("the corpus is readable");
            }
            let arg = self.args.iter_mut().find(|arg| input == *arg);
            *arg.expect("an input is an argument") = name;
        }
    }

    pub fn ltod(&self, server: &Server) -> Link {
        self.complete(self.project.ltod(server))
    }

    /// lld makes a folder of its `-object_path_lto`, so it gets another name.
    pub fn lld(&self) -> Link {
        self.complete(self.project.lld())
            .line("-object_path_lto lld-objects")
    }

    pub fn ld64(&self) -> Link {
        self.complete(self.project.ld64())
    }

    pub fn output(&self) -> PathBuf {
        self.project.path(OUTPUT)
    }

    /// The bytes of the binary and of `lto.o`.
    pub fn outputs(&self) -> [Vec<u8>; 2] {
        [OUTPUT, "lto.o"].map(|name| self.project.read(name))
    }

    /// What the program prints, where it needs no arguments.
    pub fn printed(&self) -> String {
        self.project.run(OUTPUT, &[]).assert_success().stdout
    }

    /// Gives any linker the stage's line.
    pub fn complete(&self, link: Link) -> Link {
        let outputs = ["-o", OUTPUT, "-object_path_lto", "lto.o"];
        link.bare().args(&self.args).args(outputs)
    }
}
