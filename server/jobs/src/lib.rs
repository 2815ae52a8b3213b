//! The jobs that the server hands to its LLVM worker processes.
//!
//! A worker reads [`Request`] frames from its standard input, one job at a time. It answers each
//! with any number of streamed [`Reply`] frames and then one for which [`Reply::ends_job`] holds.

mod compile;
mod consistency;
mod details;
pub mod frame;
mod listing;
mod names;
mod optimize;
mod positions;
mod scan;
mod shard;
mod summary;

use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use compile::{Code, CodeOptions, CompileJob, Compiled, Diagnostic, Remarks, Severity, Stage};
pub use details::{DebugFile, Details, Item, Line, Mention};
pub use listing::{Facts, JumpTable, ListedFunction, Outlining};
pub use names::{symbol_bytes, symbol_text};
pub use optimize::{MergedModule, ModuleInput, OptimizeJob, Optimized, Resolution, ThinShard};
pub use positions::{DebugSubstitutions, Positions, SourceFile};
pub use scan::{ModuleSymbols, Symbol, SymbolKind};
pub use shard::{Contents, Recipe, Renaming, Slot, Source, Sources};
pub use summary::{
    Attribute, DebugType, DebugUnit, DebugVariable, Dialect, Global, GlobalKind, Initializer,
    Linkage, Manner, Parameters, Passed, Summary, Traits, Use,
};

/// Where a worker finds the bitcode to summarize and compile, each file under its digest.
pub const MODULE_FOLDER: &str = "modules";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Read a bitcode file's symbols. Ends in [`Reply::Scanned`] or [`Reply::Unreadable`].
    Scan(PathBuf),
    /// Load a bitcode file whole and run LLVM's verifier. Ends in [`Reply::Verified`].
    Verify(PathBuf),
    /// Look an `-mllvm` option up by its name. Ends in [`Reply::Known`].
    FindOption(String),
    /// Read all of a file of [`MODULE_FOLDER`]. Ends in [`Reply::Summarized`].
    Summarize(String),
    /// Ends in [`Reply::Optimized`], after which the worker exits.
    Optimize(OptimizeJob),
    /// Ends in [`Reply::Compiled`]. LLVM's options are global, so every job that one worker
    /// compiles must have the same `llvm_args`.
    Compile(CompileJob),
}

impl Request {
    /// The files of [`MODULE_FOLDER`] that the job reads.
    pub fn modules(&self) -> Vec<&str> {
        match self {
            Self::Summarize(file) => vec![file],
            Self::Compile(job) => match &job.code {
                Code::Module(file) => vec![file],
                Code::Shard { recipe, .. } => {
                    let sources = recipe.sources.modules.iter();
                    sources.map(|source| source.file.as_str()).collect()
                }
            },
            Self::Scan(_) | Self::Verify(_) | Self::FindOption(_) | Self::Optimize(_) => Vec::new(),
        }
    }

    /// The `-mllvm` options that a worker is left with afterwards, if the job sets them.
    pub fn llvm_args(&self) -> Option<&[String]> {
        match self {
            Self::Compile(job) => Some(&job.options.llvm_args),
            Self::Optimize(job) => Some(&job.options.llvm_args),
            Self::Scan(_) | Self::Verify(_) | Self::FindOption(_) | Self::Summarize(_) => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Streamed while optimizing.
    Thin(ThinShard),
    /// Streamed while optimizing.
    Merged(MergedModule),
    /// Streamed while optimizing: the finished object of a module that was not sharded.
    Object(Bytes),
    /// Streamed while optimizing: a `-save-temps` file.
    Temporary {
        suffix: String,
        contents: Bytes,
    },
    Scanned(ModuleSymbols),
    /// `foreign` means sound bitcode that this LLVM is too old, or the wrong fork, to read.
    Unreadable {
        producer: String,
        reason: String,
        foreign: bool,
    },
    /// `clean` modules may be optimized with [`OptimizeJob::inputs_verified`].
    Verified {
        clean: bool,
    },
    Known(bool),
    /// An encoded [`Summary`] and its [`Details`].
    Summarized {
        summary: Bytes,
        details: Bytes,
        /// A quicker module to take code from: its shareable types are declarations.
        slim: Option<Bytes>,
    },
    Optimized(Optimized),
    Compiled(Compiled),
    /// The job's input is at fault, and LLVM said why.
    Failed(String),
}

impl Reply {
    pub fn ends_job(&self) -> bool {
        !matches!(
            self,
            Self::Thin(_) | Self::Merged(_) | Self::Object(_) | Self::Temporary { .. }
        )
    }

    /// Whether the job succeeded, so that its worker can take another.
    pub fn is_sound(&self) -> bool {
        match self {
            Self::Compiled(compiled) => compiled.is_sound(),
            other => !matches!(other, Self::Failed(_)),
        }
    }
}
