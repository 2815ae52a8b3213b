//! Turning one shard into one object: a pure function of the job and the toolchain.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{ListedFunction, Outlining, Positions, Recipe};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompileJob {
    pub options: CodeOptions,
    pub stage: Stage,
    pub code: Code,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Code {
    /// A whole file of [`MODULE_FOLDER`](crate::MODULE_FOLDER).
    Module(String),
    Shard {
        recipe: Box<Recipe>,
        /// `None` keeps the real ones.
        positions: Option<Positions>,
    },
}

/// Which passes a shard still needs before code generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// All of the full-LTO pipeline.
    Head,
    /// The per-function part of the full-LTO pipeline.
    Tail,
    /// A ThinLTO backend, after importing.
    ThinBackend,
    CodegenOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeOptions {
    /// 0 to 3, as lld's `--lto-O`.
    pub opt_level: u8,
    /// 0 to 3, as lld's `--lto-CGO`.
    pub codegen_level: u8,
    /// `-mllvm` options, already checked against the allow-list. `-mcpu=` is one of them.
    pub llvm_args: Vec<String>,
    /// Emit the table that safe code folding reads.
    pub address_significance: bool,
    /// Apple's linker runs it, and lld does not.
    pub slp_vectorizer: bool,
    /// Only [`CompileJob`]s heed it.
    pub outlining: Outlining,
    pub remarks: Option<Remarks>,
}

impl Default for CodeOptions {
    fn default() -> Self {
        Self {
            opt_level: 2,
            codegen_level: 2,
            llvm_args: Vec::new(),
            address_significance: false,
            slp_vectorizer: false,
            outlining: Outlining::Off,
            remarks: None,
        }
    }
}

/// A request for optimization remarks, as YAML.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remarks {
    /// A regular expression for pass names; empty for all.
    pub filter: String,
    pub with_hotness: bool,
    pub hotness_threshold: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiled {
    pub object: Bytes,
    pub listing: Vec<ListedFunction>,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    /// What LLVM printed itself, such as `-time-passes` tables.
    pub printed: String,
    /// Each function's symbol and a rough hash of its IR, to explain a miss. Never a cache key.
    pub fingerprints: Vec<(String, u64)>,
}

impl Compiled {
    /// Whether the object may be used.
    pub fn is_sound(&self) -> bool {
        let mut diagnostics = self.diagnostics.iter();
        diagnostics.all(|diagnostic| diagnostic.severity != Severity::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Severity {
    /// The job's output must not be used.
    Error,
    Warning,
    Remark,
}
