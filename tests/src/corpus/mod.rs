//! Real programs compiled to bitcode: once, into the toolchain folder, under a key of their flags.

mod clang;
mod compare;
mod edits;
mod generated;
mod recipes;
mod ripgrep;
mod spirv_text;
mod stage;
mod swift;

use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::toolchain;
pub use clang::Compiler;
pub use compare::{Comparison, resolutions_of, text_of};
pub use edits::Edit;
pub use spirv_text::shader;
pub use stage::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Lua,
    QuickJs,
    Libgit2,
    Ripgrep,
    SpirvTools,
    /// In Swift, whose `-Osize` is the level `Oz`.
    RegexParser,
    /// A made-up library, this many times the size of libgit2.
    Generated(u32),
}

impl Program {
    pub const REAL: [Program; 5] = [
        Program::Lua,
        Program::QuickJs,
        Program::Libgit2,
        Program::SpirvTools,
        Program::Ripgrep,
    ];

    pub fn name(self) -> String {
        match self {
            Program::Lua => "lua".into(),
            Program::QuickJs => "quickjs".into(),
            Program::Libgit2 => "libgit2".into(),
            Program::Ripgrep => "ripgrep".into(),
            Program::SpirvTools => "spirv-tools".into(),
            Program::RegexParser => "regex-parser".into(),
            Program::Generated(scale) => format!("generated-{scale}x"),
        }
    }

    pub fn sources(self) -> PathBuf {
        match self {
            Program::Generated(_) => cache_dir(&self.name(), include_str!("generated.rs")),
            Program::RegexParser => toolchain::swift("regex-parser"),
            _ => toolchain::root().join("corpus").join(self.name()),
        }
    }

    /// A script that exercises an interpreter, checks its own results and prints a digest of them.
    pub fn workload(self) -> Option<PathBuf> {
        let script = match self {
            Program::Lua => "workload.lua",
            Program::QuickJs => "workload.js",
            _ => return None,
        };
        let sources = toolchain::repository().join("tests/src/corpus/sources");
        Some(sources.join(script))
    }

    /// The program for arm64 at `-O2 -g -flto`.
    pub fn variant(self) -> Variant {
        Variant {
            program: self,
            target: Target::Arm64,
            level: "O2",
            thin: false,
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Program::Lua => "Lua",
            Program::QuickJs => "QuickJS",
            Program::SpirvTools => "SPIRV-Tools",
            _ => return f.write_str(&self.name()),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Arm64,
    /// x86-64 Mach-O against this host's C library, which the test loader can run.
    Runnable,
    /// The same for arm64, which it runs in an emulator.
    Emulated,
    /// As `Runnable`, from the clang of Apple's fork.
    RunnableByFork,
}

/// One way of compiling one program. Debug info is always on.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub program: Program,
    target: Target,
    pub level: &'static str,
    pub thin: bool,
}

impl Variant {
    pub fn at(self, level: &'static str) -> Variant {
        Variant { level, ..self }
    }

    pub fn thin(self) -> Variant {
        Variant { thin: true, ..self }
    }

    pub fn runnable(self) -> Variant {
        let target = Target::Runnable;
        Variant { target, ..self }
    }

    pub fn runnable_by_fork(self) -> Variant {
        let target = Target::RunnableByFork;
        Variant { target, ..self }
    }

    pub fn emulated(self) -> Variant {
        let target = Target::Emulated;
        Variant { target, ..self }
    }

    pub fn name(self) -> String {
        let lto = if self.thin { "thin" } else { "full" };
        let (program, target, level) = (self.program.name(), self.target, self.level);
        format!("{program}-{target:?}-{level}-{lto}").to_lowercase()
    }

    /// Compiles the program, unless that was done before.
    pub fn build(self) -> Result<Build> {
        match self.program {
            Program::Ripgrep => ripgrep::build(self),
            Program::RegexParser => swift::build(self),
            _ => Compiler::new(self)?.build(),
        }
    }
}

/// A compiled program, ready to link.
#[derive(Clone, Debug)]
pub struct Build {
    pub dir: PathBuf,
    /// The whole ld64 command line but for `-o`, with absolute paths.
    pub args: Vec<String>,
}

impl Build {
    const RESPONSE_FILE: &str = "link.rsp";

    fn save(dir: &Path, args: &[String]) -> Result<()> {
        let quoted: Vec<_> = args.iter().map(|arg| format!("\"{arg}\"\n")).collect();
        Ok(fs::write(dir.join(Self::RESPONSE_FILE), quoted.concat())?)
    }

    fn load(dir: PathBuf) -> Result<Build> {
        let text = fs::read_to_string(dir.join(Self::RESPONSE_FILE))?;
        let args = text.lines().map(|line| line.trim_matches('"').into());
        let args = args.collect();
        Ok(Build { dir, args })
    }

    /// The arguments as a file, for `@FILE`.
    pub fn response_file(&self) -> PathBuf {
        self.dir.join(Self::RESPONSE_FILE)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let is_input = |arg: &&String| [".o", ".bc", ".rlib"].iter().any(|end| arg.ends_with(end));
        self.args.iter().filter(is_input).map(Path::new)
    }

    /// The build with lld's optimized module for its bitcode, and no passes left to run, so that
    /// the same calls are inlined.
    pub fn as_optimized_by_lld(&self) -> Result<Build> {
        let module = self.lld_output()?.with_extension("0.4.opt.bc");
        let others = self.args.iter().filter(|arg| !arg.ends_with(".o")).cloned();
        let own = [
            module.display().to_string(),
            "--lto-O0".into(),
            "--lto-CGO2".into(),
        ];
        let args = own.into_iter().chain(others).collect();
        Ok(Build {
            args,
            ..self.clone()
        })
    }

    /// What `ld64.lld` makes of this build. Its temporaries lie beside it.
    pub fn lld_output(&self) -> Result<PathBuf> {
        self.lld_output_with("lld", "-save-temps")
    }

    pub fn lld_output_with(&self, folder: &str, flags: &str) -> Result<PathBuf> {
        let dir = once(self.dir.join(folder), |dir| {
            run(Command::new(toolchain::llvm("ld64.lld"))
                .args(&self.args)
                .args(["-o", OUTPUT, "-object_path_lto", "lto.o"])
                .args(flags.split_whitespace())
                .current_dir(dir))
        })?;
        Ok(dir.join(OUTPUT))
    }

    pub fn without_dead_strip(&self) -> Build {
        let mut build = self.clone();
        build.args.retain(|arg| arg != "-dead_strip");
        build
    }

    /// lld's LTO does not depend on `-dead_strip`, so the object that it made is linked again.
    pub fn lld_output_without_dead_strip(&self) -> Result<PathBuf> {
        let object = self.lld_output()?.with_extension("lto.o");
        let dir = once(self.dir.join("lld-unstripped"), |dir| {
            let mut args = self.without_dead_strip().args;
            for input in self.inputs() {
                if is_bitcode(input)? {
                    args.retain(|arg| input != arg);
                }
            }
            run(Command::new(toolchain::llvm("ld64.lld"))
                .arg(object)
                .args(args)
                .args(["-o", OUTPUT])
                .current_dir(dir))
        })?;
        Ok(dir.join(OUTPUT))
    }
}

fn is_bitcode(path: &Path) -> Result<bool> {
    const BARE: [u8; 4] = *b"BC\xc0\xde";
    const WRAPPED: [u8; 4] = 0x0b17_c0de_u32.to_le_bytes();
    let mut magic = [0; 4];
    File::open(path)?.read_exact(&mut magic)?;
    Ok(matches!(magic, BARE | WRAPPED))
}

/// The name of every linked corpus program; it ends up in the code signature.
pub const OUTPUT: &str = "program";

/// The folder in the build cache for `name`, made from `recipe`.
fn cache_dir(name: &str, recipe: &str) -> PathBuf {
    toolchain::root().join(format!("build/{name}-{}", short_hash(recipe)))
}

fn short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..8].to_owned()
}

/// Fills `dir` unless that has succeeded before. Other processes wait for the one that is at it.
fn once(dir: PathBuf, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    fs::create_dir_all(&dir)?;
    let lock = File::create(dir.join(".lock"))?;
    lock.lock()?;
    let done = dir.join(".done");
    if !done.exists() {
        fill(&dir)?;
        File::create(done)?;
    }
    Ok(dir)
}

/// Runs a command that must succeed.
fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("{command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let (program, status) = (command.get_program().display(), output.status);
    ensure!(status.success(), "{program} ended with {status}\n{stderr}");
    Ok(())
}

/// Copies the contents of `from` into `to`.
fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    run(Command::new("cp").arg("-rT").arg(from).arg(to))
}
