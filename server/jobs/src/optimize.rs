//! The serial part of a link: merge, whole-program passes, and cutting into units.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{CodeOptions, Diagnostic, Stage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OptimizeJob {
    /// In load order.
    pub modules: Vec<ModuleInput>,
    pub options: CodeOptions,
    /// `None` is plain monolithic LTO.
    pub sharding: Option<Sharding>,
    /// Skip LLVM's checks of the inputs. The result counts only once each is verified clean.
    pub inputs_verified: bool,
    /// Keep lines and paths in the units, rather than ranks and placeholders.
    pub real_lines: bool,
    /// Run no optimization pass.
    pub codegen_only: bool,
    pub save_temps: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sharding {
    /// Mean IR instructions in a shard.
    pub size: u32,
    /// Cut `minsize` code too, although the outliner then finds less.
    pub split_minsize: bool,
    /// Whether the emitter merges equal C strings, so that each shard may hold its own copy.
    pub strings_are_merged: bool,
    /// The user's linker finishes, which may be Apple's. That one reads some sections by content
    /// rather than by label, and takes two names at one address for two atoms.
    pub for_apple_linker: bool,
}

impl Sharding {
    pub const DEFAULT_SIZE: u32 = 3000;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModuleInput {
    pub path: PathBuf,
    /// The user's name for it, such as `libbar.a(bar.o)`.
    pub name: String,
    /// One for each of its scanned symbols.
    pub resolutions: Vec<Resolution>,
    /// No earlier link had it, so its shards are cut first. The output does not depend on this.
    pub is_new: bool,
}

/// The linker's verdict on one symbol of one module: `llvm::lto::SymbolResolution`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub prevailing: bool,
    pub final_in_image: bool,
    pub visible_to_native: bool,
    pub exported: bool,
}

/// A shard or a ThinLTO backend. Those that are likely to need compiling arrive first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// Its place in link order. Positions are unique, and may have gaps. A
    /// [`Reply::Object`](crate::Reply::Object) comes before them all.
    pub position: u32,
    /// Unique in the link, stable across edits, and of `[A-Za-z0-9._-]` only.
    pub name: String,
    pub stage: Stage,
    /// Units with one hash have the same bitcode.
    pub ir_hash: [u8; 32],
    /// An estimate of the work, in IR instructions.
    pub cost: u64,
    pub substitutions: DebugSubstitutions,
    /// The symbol of each function, and the index of the module that it came from, if known.
    pub functions: Vec<(String, Option<u32>)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Optimized {
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    /// What LLVM printed itself, such as `-time-passes` tables.
    pub printed: String,
    /// `merge`, `head` and `split`, as far as they ran.
    pub phases_ms: Vec<(String, f64)>,
}

/// What was taken out of a unit's debug info, so that moved lines and folders keep its key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugSubstitutions {
    /// Line `FIRST_RANK + i` stands for `lines[i]`. Lines below `FIRST_RANK` stand for themselves.
    pub lines: Vec<u32>,
    /// The whole string `<ltod:s{i}>` stands for `strings[i]`.
    pub strings: Vec<Vec<u8>>,
    /// The whole strings `<ltod:f{i}>` and `<ltod:d{i}>` stand for the name and the directory of
    /// `files[i]`.
    pub files: Vec<SourceFile>,
}

impl DebugSubstitutions {
    /// Ranks from here on need four-byte DWARF forms, which any real line fits.
    pub const FIRST_RANK: u32 = 1 << 16;

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.strings.is_empty() && self.files.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: Vec<u8>,
    /// May be empty.
    pub directory: Vec<u8>,
    /// Where this is set, the unit holds an MD5 of zeros.
    pub md5: Option<[u8; 16]>,
}
