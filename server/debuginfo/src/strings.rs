//! `__debug_str` and `__debug_line_str`.
//!
//! Real strings are appended and placeholders blanked, so every other string keeps its offset.

use gimli::Reader as _;
use ltod_jobs::DebugSubstitutions;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::bytes::{Output, offset32, read_contribution, reader};
use crate::placeholder::Placeholder;

pub struct StringPool<'a> {
    original: &'a [u8],
    substitutions: &'a DebugSubstitutions,
    contents: Vec<u8>,
    appended: FxHashMap<&'a [u8], u32>,
}

/// The string that took a placeholder's place.
pub struct Replacement<'a> {
    pub offset: u32,
    pub text: &'a [u8],
}

impl<'a> StringPool<'a> {
    pub fn new(original: &'a [u8], substitutions: &'a DebugSubstitutions) -> Self {
        Self {
            original,
            substitutions,
            contents: original.to_vec(),
            appended: FxHashMap::default(),
        }
    }

    /// The string at `offset` of the section as it was compiled.
    pub fn original(&self, offset: usize) -> Result<&'a [u8]> {
        let mut text = reader(self.original);
        text.skip(offset)?;
        Ok(text.read_null_terminated_slice()?.slice())
    }

    /// Adds the real string, if the one at `offset` is a placeholder.
    pub fn replace(&mut self, offset: usize) -> Result<Option<Replacement<'a>>> {
        let Some((placeholder, _)) = self.placeholder_at(offset) else {
            return Ok(None);
        };
        let text = placeholder.real(self.substitutions)?;
        let offset = self.add(text)?;
        Ok(Some(Replacement { offset, text }))
    }

    pub fn add(&mut self, text: &'a [u8]) -> Result<u32> {
        let end = offset32(self.contents.len())?;
        Ok(*self.appended.entry(text).or_insert_with(|| {
            self.contents.string(text);
            end
        }))
    }

    /// Rewrites DWARF 5's table of offsets into this pool.
    pub fn restore_offsets(&mut self, section: &[u8]) -> Result<Vec<u8>> {
        const VERSION_AND_PADDING: usize = 4;
        let mut restored = section.to_vec();
        let mut input = reader(section);
        while !input.is_empty() {
            let mut table = read_contribution(&mut input)?;
            table.skip(VERSION_AND_PADDING)?;
            while !table.is_empty() {
                let at = table.offset_from(reader(section));
                if let Some(real) = self.replace(table.read_u32()? as usize)? {
                    restored.set_word(at, real.offset)?;
                }
            }
        }
        Ok(restored)
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut start = 0;
        for text in self.original.split(|&byte| byte == 0) {
            if let Some((_, length)) = self.placeholder_at(start) {
                self.contents[start..start + length].fill(0);
            }
            start += text.len() + 1;
        }
        self.contents
    }

    fn placeholder_at(&self, offset: usize) -> Option<(Placeholder, usize)> {
        let text = self.original.get(offset..)?;
        let (placeholder, rest) = Placeholder::strip(text)?;
        (rest.first() == Some(&0)).then_some((placeholder, text.len() - rest.len()))
    }
}
