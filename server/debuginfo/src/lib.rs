//! Writes real lines and paths into the debug info of a cached object.
//!
//! Units are compiled with ranks for lines and placeholders for paths, so that their keys survive
//! moved lines and other checkouts. No entry of `__debug_info` changes size or place, so the
//! sections that point into it stay valid. No byte or address of code or data changes either.
//!
//! Outlining does change addresses, and [`follow_code`] puts those right.

mod bytes;
mod entries;
mod error;
mod follow;
mod index;
mod line;
mod placeholder;
mod sections;
mod strings;
mod text;

use ltod_jobs::DebugSubstitutions;

pub use error::Error;
pub use follow::{CodeMoves, follow_code, follow_exception_table};
use ltod_macho::Object;
use sections::{Dwarf, Rewrite};
use strings::StringPool;
pub use text::restore_text;

type Result<T> = std::result::Result<T, Error>;

/// Returns the Mach-O `object` with the real lines, paths and names in its DWARF.
pub fn restore(object: &[u8], substitutions: &DebugSubstitutions) -> Result<Vec<u8>> {
    if substitutions.is_empty() {
        return Ok(object.to_vec());
    }
    let object = Object::parse(object)?;
    let mut strings = StringPool::new(object.dwarf("__debug_str"), substitutions);
    let mut line_strings = StringPool::new(object.dwarf("__debug_line_str"), substitutions);

    let mut entries = entries::restore(
        object.dwarf("__debug_info"),
        object.dwarf("__debug_abbrev"),
        &mut strings,
        substitutions,
    )?;
    let lines = line::restore(
        object.dwarf("__debug_line"),
        &entries.directories(),
        &mut line_strings,
        substitutions,
    )?;
    entries.move_line_tables(&lines.moves)?;
    let offsets = strings.restore_offsets(object.dwarf("__debug_str_offs"))?;

    let mut rewrites = index::restore(&object, &mut strings)?;
    rewrites.extend([
        Rewrite::new("__debug_info", entries.contents),
        Rewrite::new("__debug_line", lines.contents).with_moves(lines.moves),
        Rewrite::new("__debug_str_offs", offsets),
        Rewrite::new("__debug_str", strings.finish()),
        Rewrite::new("__debug_line_str", line_strings.finish()),
    ]);
    let mut restored = object.clone();
    (rewrites.into_iter()).try_for_each(|rewrite| restored.rewrite(rewrite))?;
    Ok(restored.write()?)
}
