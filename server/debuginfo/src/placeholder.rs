//! What ranks and placeholders stand for.

use std::fmt;

use ltod_jobs::{DebugSubstitutions, SourceFile};

use crate::{Error, Result};

const PREFIX: &str = "<ltod:";

#[derive(Clone, Copy)]
pub enum Placeholder {
    File(usize),
    Directory(usize),
    String(usize),
}

impl Placeholder {
    /// Reads the placeholder that `text` starts with, and returns it with the rest.
    pub fn strip(text: &[u8]) -> Option<(Self, &[u8])> {
        let (kind, text) = text.strip_prefix(PREFIX.as_bytes())?.split_first()?;
        let (index, text) = strip_number(text)?;
        let index = usize::try_from(index).ok()?;
        let placeholder = match kind {
            b'f' => Self::File(index),
            b'd' => Self::Directory(index),
            b's' => Self::String(index),
            _ => return None,
        };
        Some((placeholder, text.strip_prefix(b">")?))
    }

    pub fn whole(text: &[u8]) -> Option<Self> {
        Self::strip(text).and_then(|(placeholder, rest)| rest.is_empty().then_some(placeholder))
    }

    pub fn real(self, substitutions: &DebugSubstitutions) -> Result<&[u8]> {
        let DebugSubstitutions { files, strings, .. } = substitutions;
        let real = match self {
            Self::File(index) => files.get(index).map(|file| &file.name),
            Self::Directory(index) => files.get(index).map(|file| &file.directory),
            Self::String(index) => strings.get(index),
        };
        real.map(Vec::as_slice)
            .ok_or_else(|| Error::UnknownPlaceholder(self.to_string()))
    }

    /// The file that this is the name of.
    pub fn file(self, substitutions: &DebugSubstitutions) -> Option<&SourceFile> {
        match self {
            Self::File(index) => substitutions.files.get(index),
            Self::Directory(_) | Self::String(_) => None,
        }
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, index) = match self {
            Self::File(index) => ('f', index),
            Self::Directory(index) => ('d', index),
            Self::String(index) => ('s', index),
        };
        write!(f, "{PREFIX}{kind}{index}>")
    }
}

pub fn strip_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text.split_at(length);
    Some((str::from_utf8(digits).ok()?.parse().ok()?, rest))
}

pub fn real_string<'a>(text: &'a [u8], substitutions: &'a DebugSubstitutions) -> Result<&'a [u8]> {
    Placeholder::whole(text).map_or(Ok(text), |placeholder| placeholder.real(substitutions))
}

pub fn real_line(line: u64, substitutions: &DebugSubstitutions) -> Result<u32> {
    let Some(rank) = line.checked_sub(DebugSubstitutions::FIRST_RANK.into()) else {
        return Ok(line as u32);
    };
    match substitutions.lines.get(rank as usize) {
        Some(real) => Ok(*real),
        None => Err(Error::UnknownRank(line)),
    }
}
