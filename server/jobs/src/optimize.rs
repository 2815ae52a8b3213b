//! What goes through LLVM's own LTO: the merged module, and ThinLTO.

use std::path::PathBuf;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{CodeOptions, Diagnostic, Positions, Stage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OptimizeJob {
    /// In load order.
    pub modules: Vec<ModuleInput>,
    pub options: CodeOptions,
    /// A merged module with more instructions than this is handed back after the whole-program
    /// passes. Any other is compiled.
    pub hand_back_above: Option<u32>,
    /// The user's linker finishes, which may be Apple's.
    pub for_apple_linker: bool,
    /// Skip LLVM's checks of the inputs. The result counts only once each is verified clean.
    pub inputs_verified: bool,
    /// Keep lines and paths in the shards, rather than ranks and placeholders.
    pub real_lines: bool,
    /// Run no optimization pass.
    pub codegen_only: bool,
    pub save_temps: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleInput {
    pub path: PathBuf,
    /// The user's name for it, such as `libbar.a(bar.o)`.
    pub name: String,
    /// One for each of its scanned symbols.
    pub resolutions: Vec<Resolution>,
}

/// The linker's verdict on one symbol of one module: `llvm::lto::SymbolResolution`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub prevailing: bool,
    pub final_in_image: bool,
    pub visible_to_native: bool,
    pub exported: bool,
}

/// A ThinLTO module, after importing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThinShard {
    /// Its place among the others.
    pub task: u32,
    /// An index into [`OptimizeJob::modules`].
    pub module: u32,
    pub stage: Stage,
    /// An estimate of the work, in IR instructions.
    pub cost: u64,
    pub positions: Positions,
    pub bitcode: Bytes,
}

/// The whole program, after the passes that need it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MergedModule {
    pub stage: Stage,
    /// The base name of each input's source file.
    pub source_names: Vec<Bytes>,
    /// The IR name of each definition, and the input that it came from.
    pub origins: Vec<(Bytes, u32)>,
    pub bitcode: Bytes,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Optimized {
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    /// What LLVM printed itself, such as `-time-passes` tables.
    pub printed: String,
    /// `merge` and `head`, as far as they ran.
    pub phases_ms: Vec<(String, f64)>,
}
