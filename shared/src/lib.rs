//! What the shim and the server must agree on.

pub mod archive;
mod demangle;
mod digest;
pub mod image;
pub mod ld64;
pub mod outcome;
pub mod platform;
pub mod retry;
pub mod tls;
pub mod wire;

pub use demangle::demangle;
pub use digest::{Digest, InvalidDigest, Key, KeyBuilder};

/// How a bitcode file starts, bare and in Darwin's wrapper.
pub const RAW_BITCODE: [u8; 4] = *b"BC\xc0\xde";
pub const WRAPPED_BITCODE: [u8; 4] = 0x0b17_c0de_u32.to_le_bytes();

/// From a file's first four bytes or more.
pub fn is_bitcode(start: &[u8]) -> bool {
    start.starts_with(&RAW_BITCODE) || start.starts_with(&WRAPPED_BITCODE)
}

/// Part of the name of each hidden alias through which one shard reaches another's locals.
/// The symbols that hold it are stripped from the program.
pub const SHARD_ALIAS_MARK: &str = ".ltod.";

/// Whether Apple's linker must leave an alias in the symbol table, for the sake of its debug map.
pub fn is_debug_map_alias(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name);
    (name.rsplit_once(SHARD_ALIAS_MARK)).is_some_and(|(_, suffix)| suffix.starts_with('g'))
}

/// Whether an alias stands for a constant string or an Objective-C reference, which linkers merge.
pub fn is_literal_alias(name: &[u8]) -> bool {
    name.ends_with(b"L") && String::from_utf8_lossy(name).contains(SHARD_ALIAS_MARK)
}

/// How the symbol of each function that outlining makes begins. Debuggers know this prefix.
pub const OUTLINED_PREFIX: &str = "_OUTLINED_FUNCTION_";
