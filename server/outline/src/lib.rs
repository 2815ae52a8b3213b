//! Outlines repeated arm64 code from all of a link's objects at once, with no I/O and no LLVM.
//!
//! `code` reads an object's instructions, `dictionary` chooses what to outline from the `repeats`
//! of the whole `program`, and `rewrite` carries that out. `docs/outlining.md` gives the rules.

mod arm64;
mod code;
mod dictionary;
mod edits;
mod layout;
mod repeats;
mod rewrite;
mod text;

pub use code::Code;
pub use dictionary::{Choice, choose};
pub use edits::Edits;
pub use ltod_debuginfo::Error;

type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether the emitter merges equal C strings, so that any shard's copy will do.
    pub strings_are_merged: bool,
    /// Whether the emitter folds identical functions, so that their code counts once.
    pub functions_are_folded: bool,
}

#[cfg(test)]
mod tests;
