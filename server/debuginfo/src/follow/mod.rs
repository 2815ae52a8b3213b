//! Keeps an object's debug and unwind info true after outlining has shortened its code.
//!
//! No distance from a function's start grows, so every length and offset is rewritten in its own
//! bytes. Only the line table is encoded anew.

mod frames;
mod lists;
mod moves;
mod units;

use ltod_macho::Object;

use crate::{
    Result,
    bytes::Moves,
    line,
    sections::{Dwarf, Rewrite},
};
pub use frames::follow_exception_table;
pub use moves::CodeMoves;

/// `new` is `old` with every relocated address moved already.
pub fn follow_code(old: &Object, new: &mut Object, moves: &CodeMoves) -> Result<()> {
    frames::follow(old, new, moves)?;
    let mut table_moves = Moves::default();
    let lines = line::follow(old.dwarf("__debug_line"), moves, &mut table_moves)?;
    units::follow(old, new, moves, &table_moves)?;
    lists::follow_address_ranges(old, new, moves)?;
    new.rewrite(Rewrite::new("__debug_line", lines).with_moves(table_moves))
}
