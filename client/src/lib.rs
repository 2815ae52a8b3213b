//! The ld64.ltod shim and the ltoctl control tool.
//!
//! [`shim`] reads as the steps of a link: [`command_line`], [`search`], [`inputs`], [`remote`] and
//! [`outputs`], with [`user_linker`] for what the server cannot do.

mod cleanup;
pub mod command_line;
pub mod ctl;
mod explain;
mod failure;
mod folder_index;
mod history;
pub mod inputs;
mod job;
mod memo;
mod names;
mod outputs;
mod page;
mod private_folder;
mod probes;
mod recording;
mod remote;
mod report;
mod search;
mod settings;
pub mod shim;
mod size;
mod statistics;
mod table;
mod target;
mod text;
mod user_linker;

pub use target::ObjectTarget;

const VERSION: &str = env!("CARGO_PKG_VERSION");
