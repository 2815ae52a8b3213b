//! What the shim and the server must agree on.

mod digest;
pub mod ld64;
pub mod wire;

pub use digest::{Digest, InvalidDigest, Key, KeyBuilder};

/// Part of the name of each hidden alias through which one shard reaches another's locals.
/// Whichever linker emits the program strips the symbols that hold it.
pub const SHARD_ALIAS_MARK: &str = ".ltod.";
