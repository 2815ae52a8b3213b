//! Random C programs, each several modules cut into many shards, must print the checksums that a
//! build for the host prints. `LTOD_CSMITH_PROGRAMS` sets how many are tried.

use ltod_tests::{Arch, Code, Project, Run, Server, Target, toolchain};
use rayon::prelude::*;

const MODULES: u64 = 3;
const LEVELS: [&str; 4] = ["-O2", "-Oz", "-O3", "-Os"];

/// Keeps programs small, and free of what Darwin and Linux lay out differently.
const CSMITH_FLAGS: &str = "--max-funcs 5 --max-block-depth 3 --max-array-dim 2 \
     --max-array-len-per-dim 5 --max-expr-complexity 6 --no-packed-struct";

const COMPILE_FLAGS: [&str; 2] = ["-w", "-I/usr/include/csmith"];

#[test]
fn random_programs_print_the_native_checksums() {
    let wanted = std::env::var("LTOD_CSMITH_PROGRAMS").map_or(4, |n| n.parse().unwrap());
    let server = Server::start();
    let programs = (1..).filter_map(Program::generate).take(wanted);
    let programs = programs.zip(LEVELS.into_iter().cycle());
    programs.par_bridge().for_each(|(program, level)| {
        for arch in Arch::ALL {
            println!("seed {}, {level}, {arch}", program.seed);
            program.check(&server, arch, level, &[PLANNED, MERGED]);
        }
        println!("seed {}, outlined", program.seed);
        program.check(&server, Arch::Arm64, "-Oz", &[PLANNED, FINISHED_BY_APPLE]);
    });
}

/// The mode to ask for, the one to get, and who emits.
type Way = [&'static str; 3];
const PLANNED: Way = ["sharded", "planned", "server"];
const MERGED: Way = ["merged", "merged", "server"];
const FINISHED_BY_APPLE: Way = ["sharded", "planned", "local"];

struct Program {
    seed: u64,
    /// File names and texts.
    sources: Vec<(String, String)>,
    checksums: String,
}

impl Program {
    /// `None` for a seed whose program does not end soon: csmith does not promise that it ends.
    fn generate(seed: u64) -> Option<Self> {
        let host = Project::new();
        let mut sources: Vec<_> = (0..MODULES).map(|i| module(&host, seed, i)).collect();
        sources.push(("main.c".into(), main_calling_each_module()));
        let mut clang = host.llvm("clang");
        for (name, text) in &sources {
            host.write(name, text);
            clang.arg(name);
        }
        clang.args(COMPILE_FLAGS).args(["-o", "host"]).succeeds();
        // A limit on CPU time, which unlike a timeout is the same on a busy machine.
        let mut limited = host.command("prlimit");
        let run = limited.args(["--cpu=1", "--core=0", "./host"]).outcome();
        // Past the limit, a signal ends it and there is no exit code.
        run.status.code()?;
        let checksums = run.assert_success().stdout;
        assert_eq!(checksums.matches("checksum = ").count(), sources.len() - 1);
        Some(Self {
            seed,
            sources,
            checksums,
        })
    }

    fn check(&self, server: &Server, arch: Arch, level: &str, ways: &[Way]) {
        let project = Project::for_target(Target::runnable(arch));
        // Without this, most of so small a program would be inlined into one function.
        let flags = [&COMPILE_FLAGS[..], &[level, "-fno-inline-functions"]].concat();
        let compile = |(name, text): &(String, String)| {
            project.write(name, text);
            project.compile(name, Code::Bitcode, &flags)
        };
        let objects: Vec<_> = self.sources.iter().map(compile).collect();
        for &[setting, mode, emitter] in ways {
            let link = project
                .ltod(server)
                .many_shards()
                .line("-o app")
                .args(&objects);
            let link = link
                .env("LTOD_EMIT", emitter)
                .env("LTOD_LINKER", toolchain::ld64(arch))
                .env("LTOD_FALLBACK", "off")
                .env("LTOD_MODE", setting)
                .succeeds();
            assert_eq!(link.report["mode"], mode, "{}", link.report["mode_reason"]);
            assert!(link.count("shards") > MODULES, "{}", link.report);
            let printed = project.run("app", &[]).assert_success().stdout;
            assert_eq!(printed, self.checksums, "{mode}");
        }
    }
}

/// One csmith program with its `main` renamed. All modules call their statics `g_1`, `func_1`, …
fn module(host: &Project, seed: u64, index: u64) -> (String, String) {
    let mut csmith = host.command("csmith");
    csmith
        .args(CSMITH_FLAGS.split_whitespace())
        .arg("--no-argc");
    csmith.args(["--seed", &(seed * MODULES + index).to_string()]);
    let text = csmith.succeeds().stdout;
    (
        format!("module{index}.c"),
        format!("#define main module{index}\n{text}"),
    )
}

fn main_calling_each_module() -> String {
    let calls = (0..MODULES).map(|i| format!("int module{i}(void); module{i}();\n"));
    format!("int main(void) {{\n{}}}\n", calls.collect::<String>())
}
