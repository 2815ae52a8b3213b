//! Little-endian fields of 32-bit DWARF.

use std::ops::Range;

use gimli::leb128::write::Leb128;
use gimli::{EndianSlice, Format, LittleEndian, Reader as _};

use crate::{Error, Result};

pub type Reader<'a> = EndianSlice<'a, LittleEndian>;

pub fn reader(bytes: &[u8]) -> Reader<'_> {
    EndianSlice::new(bytes, LittleEndian)
}

/// Splits off a length and as many bytes as it counts, and returns those bytes.
pub fn read_contribution<'a>(section: &mut Reader<'a>) -> Result<Reader<'a>> {
    let (length, format) = section.read_initial_length()?;
    require_32_bit(format)?;
    Ok(section.split(length)?)
}

pub fn require_32_bit(format: Format) -> Result<()> {
    match format {
        Format::Dwarf32 => Ok(()),
        Format::Dwarf64 => Err(Error::Unsupported("64-bit DWARF")),
    }
}

pub fn read_words(input: &mut Reader, count: u32) -> Result<Vec<u32>> {
    let (words, _) = input.split(count as usize * 4)?.slice().as_chunks();
    Ok(words.iter().copied().map(u32::from_le_bytes).collect())
}

pub fn offset32(offset: usize) -> Result<u32> {
    u32::try_from(offset).map_err(|_| Error::TooLarge)
}

/// Reads a section, and says where each number lay.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub section: Reader<'a>,
    pub rest: Reader<'a>,
}

impl<'a> Cursor<'a> {
    pub fn at(section: &'a [u8], offset: usize) -> Result<Self> {
        let (section, mut rest) = (reader(section), reader(section));
        rest.skip(offset)?;
        Ok(Self { section, rest })
    }

    pub fn offset(&self) -> usize {
        self.rest.offset_from(self.section)
    }

    pub fn fixed(&mut self, size: usize) -> Result<(Field, u64)> {
        let (start, value) = (self.offset(), self.rest.read_uint(size)?);
        Ok((Field(start..self.offset()), value))
    }

    pub fn variable(&mut self) -> Result<(Field, u64)> {
        let (start, value) = (self.offset(), self.rest.read_uleb128()?);
        Ok((Field(start..self.offset()), value))
    }
}

/// The bytes of a number in its section.
pub struct Field(pub Range<usize>);

impl Field {
    pub fn set(&self, section: &mut [u8], value: u64) -> Result<()> {
        self.spread(section, value, 8, 0)
    }

    /// A LEB128 number may have more bytes than it needs.
    pub fn set_variable(&self, section: &mut [u8], value: u64) -> Result<()> {
        self.spread(section, value, 7, 0x80)
    }

    fn spread(&self, section: &mut [u8], mut value: u64, bits: u32, more: u8) -> Result<()> {
        let bytes = section.get_mut(self.0.clone()).unwrap_or_default();
        let mut bytes = bytes.iter_mut().peekable();
        while let Some(byte) = bytes.next() {
            *byte = (value as u8 & !more) | bytes.peek().map_or(0, |_| more);
            value >>= bits;
        }
        match value {
            0 => Ok(()),
            _ => Err(Error::Unsupported("a number that outgrows its field")),
        }
    }
}

pub trait Output {
    fn word(&mut self, value: u32);
    fn unsigned(&mut self, value: u64);
    fn signed(&mut self, value: i64);
    fn string(&mut self, text: &[u8]);
    fn set_word(&mut self, at: usize, value: u32) -> Result<()>;
    /// Writes whatever `body` writes, preceded by its length.
    fn counted(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()>;
}

impl Output for Vec<u8> {
    fn word(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn unsigned(&mut self, value: u64) {
        self.extend_from_slice(Leb128::unsigned(value).bytes());
    }

    fn signed(&mut self, value: i64) {
        self.extend_from_slice(Leb128::signed(value).bytes());
    }

    fn string(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
        self.push(0);
    }

    fn set_word(&mut self, at: usize, value: u32) -> Result<()> {
        let field = self.get_mut(at..).and_then(<[u8]>::first_chunk_mut);
        *field.ok_or(Error::Malformed("a field lies outside its section"))? = value.to_le_bytes();
        Ok(())
    }

    fn counted(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let at = self.len();
        self.word(0);
        body(self)?;
        self.set_word(at, offset32(self.len() - at - 4)?)
    }
}

/// Where the fields that others point at went, in a section that was encoded anew.
#[derive(Default)]
pub struct Moves(Vec<(usize, usize)>);

impl Moves {
    /// Fields must be recorded in the order of their old offsets.
    pub fn record(&mut self, from: usize, to: usize) {
        self.0.push((from, to));
    }

    pub fn follow(&self, from: u32) -> Result<u32> {
        let found = self.0.binary_search_by_key(&(from as usize), |step| step.0);
        let index = found.map_err(|_| Error::Unsupported("a stray offset into a line table"))?;
        offset32(self.0[index].1)
    }
}
