//! The link's inputs, as resolution sees them.

pub mod contents;
mod directives;
mod dylib;
mod hints;
mod inputs;
mod libraries;
pub mod load;
pub mod mach_o;
mod particulars;
mod reader;
mod tbd;

pub use directives::Directives;
pub use dylib::ExportKind;
pub use hints::Hints;
pub use inputs::{Eagerly, Entry, Inputs, Object, ObjectId};
pub use libraries::Library;
#[cfg(test)]
pub use libraries::Source;
pub use particulars::{Frame, Particulars};

pub use reader::{Origin, Reader};
