//! How to put one shard together from its modules. `server/llvm/cpp/shard/recipe.h` mirrors this.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Attribute, Dialect, Initializer, Linkage, Traits};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// All of this is in the key as it stands.
    pub contents: Contents,
    /// This is in the key by what it leads to.
    pub sources: Sources,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Unique in the link, stable across edits, and of `[A-Za-z0-9._-]` only.
    pub name: String,
    /// Each distinct one of the program, in link order.
    pub settings: Vec<Bytes>,
    pub named_metadata: Vec<Bytes>,
    pub assembly: Bytes,
    pub slots: Vec<Slot>,
    /// Their functions are indexes of slots.
    pub initializers: Vec<Initializer>,
    /// The slot of the variable before which they are listed. `None` for the end.
    pub initializers_before: Option<u32>,
    /// Whether the shard is the whole program, so that passes may run initializers ahead of time.
    pub is_whole: bool,
    /// Set where the shard defines types.
    pub dialect: Option<Dialect>,
    pub for_apple_linker: bool,
}

/// One global of a shard, and all that the planner tells of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// Its name and linkage while passes run.
    pub name: Bytes,
    pub linkage: Linkage,
    /// With [`Traits::DEFINED`], the body or the initializer is copied.
    pub traits: Traits,
    /// 0 leaves it as it is.
    pub alignment: u32,
    pub attributes: Vec<Attribute>,
    /// A mask of the parameters that the definition does not read, so that calls need not pass them.
    pub ignored: u64,
    /// The least and the greatest value that the definition gets for some parameters.
    pub ranges: Vec<(u8, (i64, i64))>,
    pub afterwards: Option<Renaming>,
}

/// What becomes of a global between the passes and code generation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Renaming {
    pub name: Bytes,
    pub linkage: Linkage,
    /// A hidden name by which other shards reach it.
    pub alias: Option<Bytes>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sources {
    pub modules: Vec<Source>,
    /// For each slot: an index into `modules`, and a global of that module.
    pub origins: Vec<(u32, u32)>,
}

/// What a shard takes from one module.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its name in [`MODULE_FOLDER`](crate::MODULE_FOLDER), which stands for its contents.
    pub file: String,
    /// Pairs of a global and its slot, in ascending order.
    pub bindings: Vec<(u32, u32)>,
    /// The types whose definitions the shard holds for all.
    pub types: Vec<u32>,
    /// The names of the shareable types that stay complete everywhere, in ascending order.
    pub complete_types: Vec<u64>,
    /// The compile units whose lists of enums, imports and the like it holds.
    pub lists: Vec<u32>,
    /// Pairs of a compile unit and a position in its list of variables.
    pub variables: Vec<(u32, u32)>,
}
