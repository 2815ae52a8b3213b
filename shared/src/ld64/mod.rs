//! The ld64 command line, as both sides read it.

mod debug_map;
pub mod flag;
mod lists;
pub mod llvm_options;
mod table;

pub use debug_map::debug_map_name;
pub use lists::{lines, without_bom};
pub use table::{Fate, InputKind, OptionSpec, lookup, options, recognize};
