//! Lines and paths, which shards are compiled without.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{DebugFile, Line};

/// The lines, files and strings that a shard hides. Each becomes its index here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub files: Vec<DebugFile>,
    pub strings: Vec<Bytes>,
    /// In ascending order.
    pub lines: Vec<Line>,
}

impl From<Positions> for DebugSubstitutions {
    fn from(positions: Positions) -> Self {
        Self {
            lines: positions.lines.iter().map(|line| line.number).collect(),
            strings: positions.strings.into_iter().map(Into::into).collect(),
            files: positions.files.into_iter().map(|it| it.file).collect(),
        }
    }
}

/// What was taken out of a shard's debug info, so that moved lines and folders keep its key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DebugSubstitutions {
    /// Line `FIRST_RANK + i` stands for `lines[i]`. Lines below `FIRST_RANK` stand for themselves.
    pub lines: Vec<u32>,
    /// The whole string `<ltod:s{i}>` stands for `strings[i]`.
    pub strings: Vec<Vec<u8>>,
    /// The whole strings `<ltod:f{i}>` and `<ltod:d{i}>` stand for the name and the directory of
    /// `files[i]`.
    pub files: Vec<SourceFile>,
}

impl DebugSubstitutions {
    /// Ranks from here on need four-byte DWARF forms, which any real line fits.
    pub const FIRST_RANK: u32 = 1 << 16;

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.strings.is_empty() && self.files.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: Vec<u8>,
    /// May be empty.
    pub directory: Vec<u8>,
    /// Where this is set, the shard holds an MD5 of zeros.
    pub md5: Option<[u8; 16]>,
}
