//! Compiles the C and C++ programs of the corpus.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::recipes::{self, Recipe};
use super::{Build, Program, Target, Variant, cache_dir, generated, once, run};
use crate::{Arch, toolchain};

/// Keeps the sources, and the optimizer, from calling what only Apple's C library has.
const NOT_DARWIN: &str = "-D__linux__ -U__MACH__ -fno-blocks -fno-builtin-pow -fno-builtin-sin";

/// Compiles one variant's sources, from the corpus or from a copy of them.
pub struct Compiler {
    variant: Variant,
    recipe: &'static Recipe,
    tree: PathBuf,
    flags: Vec<String>,
}

impl Compiler {
    pub fn new(variant: Variant) -> Result<Compiler> {
        let recipe = match variant.program {
            Program::Lua => &recipes::LUA,
            Program::QuickJs => &recipes::QUICKJS,
            Program::Libgit2 => &recipes::LIBGIT2,
            Program::SpirvTools if variant.target == Target::Runnable => {
                &recipes::RUNNABLE_SPIRV_TOOLS
            }
            Program::SpirvTools => &recipes::SPIRV_TOOLS,
            Program::Generated(scale) => {
                once(variant.program.sources(), |dir| {
                    generated::write(dir, scale)
                })?;
                &recipes::GENERATED
            }
            Program::Ripgrep | Program::RegexParser => {
                bail!("{} is not for clang", variant.program)
            }
        };
        let tree = variant.program.sources();
        for (name, contents) in recipe.additions {
            let path = tree.join(name);
            if fs::read_to_string(&path).ok().as_deref() != Some(contents) {
                fs::write(&path, contents).context("no corpus: run deploy/setup.sh")?;
            }
        }
        let flags = compile_flags(variant, recipe);
        Ok(Compiler {
            variant,
            recipe,
            tree,
            flags,
        })
    }

    /// Compiles from `tree`, but with the debug info of files edited where the corpus lies.
    pub(super) fn editing(mut self, tree: &Path) -> Compiler {
        let original = std::mem::replace(&mut self.tree, tree.into());
        let flag = format!("-fdebug-compilation-dir={}", original.display());
        self.flags.push(flag);
        self
    }

    pub(super) fn build(&self) -> Result<Build> {
        let mut recipe = format!("{:?} {:?}", self.flags, self.recipe);
        if let Program::Generated(_) = self.variant.program {
            recipe += include_str!("generated.rs");
        }
        Build::load(once(cache_dir(&self.variant.name(), &recipe), |dir| {
            let objects = self.compile_all(&self.sources()?, dir)?;
            Build::save(dir, &self.link_args(&objects))
        })?)
    }

    /// Compiles a second checkout of the sources, naming its files by relative or absolute paths.
    pub fn build_elsewhere(mut self, absolute: bool) -> Result<Build> {
        let name = if absolute { "absolute" } else { "relative" };
        Build::load(once(self.build()?.dir.join(name), |dir| {
            let checkout = dir.join("checkout");
            super::copy_tree(&self.tree, &checkout)?;
            self.tree = checkout;
            let mut sources = self.sources()?;
            if absolute {
                let root = format!("{}/", self.tree.display());
                sources
                    .iter_mut()
                    .for_each(|name| name.insert_str(0, &root));
                let includes = self.flags.iter_mut().filter(|flag| flag.starts_with("-I"));
                includes.for_each(|flag| flag.insert_str("-I".len(), &root));
            }
            let objects = self.compile_all(&sources, dir)?;
            Build::save(dir, &self.link_args(&objects))
        })?)
    }

    pub(super) fn sources(&self) -> Result<Vec<String>> {
        let mut sources = Vec::new();
        for &entry in self.recipe.sources {
            if self.tree.join(entry).is_file() {
                sources.push(entry.to_owned());
                continue;
            }
            for file in fs::read_dir(self.tree.join(entry))? {
                let name = file?.file_name().to_string_lossy().into_owned();
                let is_source = name.ends_with(".c") || name.ends_with(".cpp");
                if is_source && !self.recipe.excluded.contains(&name.as_str()) {
                    sources.push(format!("{entry}/{name}").trim_start_matches("./").into());
                }
            }
        }
        sources.sort();
        Ok(sources)
    }

    /// Writes an object and a dependency file for each source into `dir`.
    pub(super) fn compile_all(&self, sources: &[String], dir: &Path) -> Result<Vec<PathBuf>> {
        let compile = |source: &String| {
            let object = dir.join(self.object_name(source));
            let clang = match self.variant.target {
                Target::RunnableByFork => toolchain::swift("bin/clang"),
                _ => toolchain::llvm("clang"),
            };
            run(Command::new(clang)
                .args(&self.flags)
                .args(["-MMD", "-c", source, "-o"])
                .arg(&object)
                .current_dir(&self.tree))?;
            Ok(object)
        };
        sources.par_iter().with_max_len(1).map(compile).collect()
    }

    pub(super) fn object_name(&self, source: &str) -> PathBuf {
        let relative = Path::new(source).strip_prefix(&self.tree);
        let relative = relative.unwrap_or(Path::new(source)).to_string_lossy();
        PathBuf::from(relative.replace('/', "_")).with_extension("o")
    }

    pub(super) fn link_args(&self, objects: &[PathBuf]) -> Vec<String> {
        let target = match self.variant.target {
            Target::Arm64 => "-arch arm64",
            Target::Runnable | Target::RunnableByFork => "-arch x86_64 -undefined dynamic_lookup",
            Target::Emulated => "-arch arm64 -undefined dynamic_lookup",
        };
        let own = self.recipe.link_flags;
        let flags =
            format!("{target} -platform_version macos 11.0 11.0 -dead_strip {own} -lSystem");
        let mut args: Vec<_> = objects.iter().map(|o| o.display().to_string()).collect();
        args.extend(flags.split_whitespace().map(String::from));
        args.extend(["-syslibroot".into(), sdk()]);
        args
    }
}

fn compile_flags(variant: Variant, recipe: &Recipe) -> Vec<String> {
    let target = match variant.target {
        Target::Arm64 => "--target=arm64-apple-macos11".to_owned(),
        Target::Runnable | Target::RunnableByFork => {
            let host = crate::Target::runnable(Arch::X86_64);
            let headers = match variant.program {
                Program::SpirvTools => host.cxx_flags().join(" ") + " -include older_libcxx.h",
                _ => host.c_flags().join(" "),
            };
            format!("{headers} {NOT_DARWIN}")
        }
        Target::Emulated => {
            let headers = crate::Target::runnable(Arch::Arm64).c_flags().join(" ");
            format!("{headers} {NOT_DARWIN}")
        }
    };
    let lto = if variant.thin { "thin" } else { "full" };
    let (level, own) = (variant.level, recipe.compile_flags);
    let flags = format!("{target} -{level} -g -flto={lto} -w {own}");
    let flags = flags.split_whitespace().map(String::from);
    flags.chain(["-isysroot".into(), sdk()]).collect()
}

pub(super) fn sdk() -> String {
    toolchain::sdk().display().to_string()
}
