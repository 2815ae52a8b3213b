//! What the code generator knows of a shard's arm64 instructions, and outlining cannot read from
//! the object. `server/llvm/cpp/listing.cpp` mirrors this.

use bitflags::bitflags;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// Which functions outlining across shards may rewrite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outlining {
    /// None. LLVM's own outliner works within the shard.
    #[default]
    Off,
    Minsize,
    Everything,
}

/// A function whose instructions may move.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListedFunction {
    pub symbol: Bytes,
    /// The symbol of its landing pads' table, if it has one.
    pub exception_table: Bytes,
    /// The [`Facts`] of each instruction.
    pub facts: Bytes,
    pub jump_tables: Vec<JumpTable>,
}

/// Its places count instructions from the function's start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JumpTable {
    /// An instruction that is relocated against the table.
    pub mention: u32,
    /// The `adr` of the label that the entries count from.
    pub dispatch: u32,
    /// Entries of four bytes count bytes, and smaller ones instructions.
    pub entry_size: u8,
    pub entries: u32,
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Facts: u8 {
        /// Something may jump here, or the frame changes here.
        const STARTS_BLOCK = 1;
        /// Its address is a value in the program.
        const ADDRESS_TAKEN = 1 << 1;
        /// It would do the same in another function.
        const MOVABLE = 1 << 2;
        const CALLS = 1 << 3;
        /// A return or a tail call.
        const LEAVES = 1 << 4;
        /// It reads or writes the link register, other than as a call or a return does.
        const USES_LINK = 1 << 5;
        /// Ahead of it, the link register holds a value or the only copy of the return address.
        const LINK_IS_LIVE = 1 << 6;
        /// Ahead of it, x16 or x17 holds a value, which a linker's branch island would destroy.
        const SCRATCH_IS_LIVE = 1 << 7;
    }
}
