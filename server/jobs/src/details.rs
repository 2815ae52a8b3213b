//! What a shard's key needs to know of one module, beyond its summary.
//!
//! A module is a graph of items: its globals, and the larger nodes of its debug info. An item's
//! shape is a hash of all of it that is not a mention, with each mention replaced by its ordinal.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::SourceFile;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub items: Vec<Item>,
    pub mentions: Vec<Mention>,
    /// For each of the summary's globals: the items of its declaration and of its definition.
    pub globals: Vec<(u32, u32)>,
    /// The same for each of its types.
    pub types: Vec<(u32, u32)>,
    pub files: Vec<DebugFile>,
    /// Strings that hold a path or a position.
    pub strings: Vec<Bytes>,
    /// What a person calls each of its types, with a zero after each. No key holds them.
    pub type_names: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    pub shape: [u8; 32],
    /// Its part of [`Details::mentions`].
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mention {
    Item(u32),
    Global(u32),
    /// A type that a declaration may stand for.
    Type(u32),
    /// A node that equals no other, whatever it holds. Other items may mention it too.
    Distinct(u32),
    File(u32),
    String(u32),
    Line(Line),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Line {
    pub file: Option<u32>,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DebugFile {
    pub file: SourceFile,
    /// Whether a compile unit shares its file with its functions depends on how the path was
    /// typed, so it never does.
    pub is_a_units: bool,
}

impl Details {
    pub fn mentions_of(&self, item: &Item) -> &[Mention] {
        &self.mentions[item.start as usize..item.end as usize]
    }
}
