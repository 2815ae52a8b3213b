//! The ld64 command line, as both sides read it.

mod lists;
pub mod llvm_options;
mod table;

pub use lists::{lines, without_bom};
pub use table::{Fate, InputKind, OptionSpec, lookup, options, recognize};
