//! The jobs that the server hands to its LLVM worker processes.
//!
//! A worker reads [`Request`] frames from its standard input, one job at a time. It answers each
//! with any number of streamed [`Reply`] frames and then one for which [`Reply::ends_job`] holds.

mod compile;
pub mod frame;
mod optimize;
mod scan;

use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use compile::{CodeOptions, CompileJob, Compiled, Diagnostic, Remarks, Severity, Stage};
pub use optimize::{
    DebugSubstitutions, ModuleInput, OptimizeJob, Optimized, Resolution, Sharding, SourceFile, Unit,
};
pub use scan::{ModuleSymbols, Symbol, SymbolKind};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Read a bitcode file's symbols. Ends in [`Reply::Scanned`] or [`Reply::Unreadable`].
    Scan(PathBuf),
    /// Load a bitcode file whole and run LLVM's verifier. Ends in [`Reply::Verified`].
    Verify(PathBuf),
    /// Ends in [`Reply::Optimized`], after which the worker exits.
    Optimize(OptimizeJob),
    /// Ends in [`Reply::Compiled`]. LLVM's options are global, so every job that one worker
    /// compiles must have the same `llvm_args`.
    Compile(CompileJob),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Streamed while optimizing. The worker then waits for a `bool`: whether to write the unit.
    Unit(Unit),
    /// Follows a unit that is to be written.
    Bitcode(Bytes),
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
    Optimized(Optimized),
    Compiled(Compiled),
    /// The job's input is at fault, and LLVM said why.
    Failed(String),
}

impl Reply {
    pub fn ends_job(&self) -> bool {
        !matches!(
            self,
            Self::Unit(_) | Self::Bitcode(_) | Self::Object(_) | Self::Temporary { .. }
        )
    }
}
