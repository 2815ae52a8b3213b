//! One object of two compile units, compiled with its real lines and with ranks.

use std::fs;
use std::process::Command;

use ltod_jobs::DebugSubstitutions;
use tempfile::TempDir;

use crate::ranking::rank;

const SOURCES: [(&str, &str); 3] = [
    ("sources/shapes.h", include_str!("sources/shapes.h")),
    ("sources/lambdas.cpp", include_str!("sources/lambdas.cpp")),
    ("plain.c", include_str!("sources/plain.c")),
];

pub struct Sample {
    folder: TempDir,
    pub ranked: Vec<u8>,
    pub substitutions: DebugSubstitutions,
}

impl Sample {
    /// Leaves `real.o` and `restored.o` in the sample's folder.
    pub fn compile(arch: &str, flags: &str) -> Self {
        let mut sample = Self {
            folder: TempDir::with_prefix("ä folder").unwrap(),
            ranked: Vec::new(),
            substitutions: DebugSubstitutions::default(),
        };
        fs::create_dir(sample.folder.path().join("sources")).unwrap();
        for (name, text) in SOURCES {
            sample.write(name, text.as_bytes());
        }
        sample.run(&format!(
            "clang-22 -target {arch}-apple-macos11 -O2 {flags} -c -emit-llvm \
             plain.c sources/lambdas.cpp"
        ));
        let ir = sample.run("llvm-link-22 -S plain.bc lambdas.bc");
        let ranked_ir;
        (ranked_ir, sample.substitutions) = rank(&ir);
        sample.write("real.ll", ir.as_bytes());
        sample.write("ranked.ll", ranked_ir.as_bytes());
        sample.run("llc-22 -filetype=obj real.ll");
        sample.run("llc-22 -filetype=obj ranked.ll");
        sample.ranked = sample.read("ranked.o");
        let restored = ltod_debuginfo::restore(&sample.ranked, &sample.substitutions);
        sample.write("restored.o", &restored.unwrap());
        sample
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, contents: &[u8]) {
        fs::write(self.folder.path().join(name), contents).unwrap();
    }

    pub fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().collect();
        self.run_args(words[0], &words[1..])
    }

    /// Returns what the program prints. It must succeed without a warning.
    pub fn run_args(&self, program: &str, args: &[&str]) -> String {
        let mut command = Command::new(program);
        let output = command.args(args).current_dir(&self.folder).output();
        let output = output.unwrap_or_else(|error| panic!("{program}: {error}"));
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let is_clean = output.status.success() && stderr.is_empty();
        assert!(is_clean, "{command:?}\n{stdout}\n{stderr}");
        stdout
    }
}
