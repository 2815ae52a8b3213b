//! Apple's hash tables, the name indexes before DWARF 5.

use gimli::{DwForm, Reader as _};

use super::{bucket_starts, table_order};
use crate::bytes::{Output, Reader, offset32, read_contribution, read_words, reader};
use crate::strings::StringPool;
use crate::{Error, Result};

/// The magic number, the version, and the hash function: DJB.
const SIGNATURE: &[u8] = b"HSAH\x01\0\0\0";
const EMPTY_BUCKET: u32 = u32::MAX;

struct Table<'a> {
    buckets: u32,
    /// Describes the entries.
    layout: Reader<'a>,
    names: Vec<Name<'a>>,
}

struct Name<'a> {
    hash: u32,
    string: u32,
    entry_count: u32,
    entries: Reader<'a>,
}

/// Returns the table built anew, unless none of its names is a placeholder.
pub fn restore(section: &[u8], strings: &mut StringPool) -> Result<Option<Vec<u8>>> {
    if section.is_empty() {
        return Ok(None);
    }
    let mut table = Table::parse(section)?;
    let mut changed = false;
    for name in &mut table.names {
        if let Some(real) = strings.replace(name.string as usize)? {
            (name.hash, name.string) = (djb_hash(real.text), real.offset);
            changed = true;
        }
    }
    changed.then(|| table.write()).transpose()
}

impl<'a> Table<'a> {
    fn parse(section: &'a [u8]) -> Result<Self> {
        let input = section.strip_prefix(SIGNATURE);
        let mut input = reader(input.ok_or(Error::Unsupported("an unknown kind of name table"))?);
        let (buckets, hash_count) = (input.read_u32()?, input.read_u32()?);
        if buckets == 0 && hash_count > 0 {
            return Err(Error::Malformed("a name table has no buckets"));
        }
        let layout = read_contribution(&mut input)?;
        let entry_size = entry_size(layout)?;
        input.skip(buckets as usize * 4)?;
        let hashes = read_words(&mut input, hash_count)?;
        let offsets = read_words(&mut input, hash_count)?;

        let mut names = Vec::with_capacity(hashes.len());
        for (hash, offset) in hashes.into_iter().zip(offsets) {
            let gap = (offset as usize).checked_sub(section.len() - input.len());
            input.skip(gap.ok_or(Error::Unsupported("a name table that is out of order"))?)?;
            while let string @ 1.. = input.read_u32()? {
                let entry_count = input.read_u32()?;
                let entries = input.split(entry_size.saturating_mul(entry_count as usize))?;
                names.push(Name {
                    hash,
                    string,
                    entry_count,
                    entries,
                });
            }
        }
        Ok(Self {
            buckets,
            layout,
            names,
        })
    }

    fn write(mut self) -> Result<Vec<u8>> {
        self.names
            .sort_by_key(|name| table_order(name.hash, self.buckets));
        let chains: Vec<_> = self.names.chunk_by(|a, b| a.hash == b.hash).collect();
        let hashes = chains.iter().map(|chain| chain[0].hash);

        let mut out = SIGNATURE.to_vec();
        out.word(self.buckets);
        out.word(offset32(chains.len())?);
        out.word(offset32(self.layout.len())?);
        out.extend_from_slice(&self.layout);
        for start in bucket_starts(hashes.clone(), self.buckets) {
            out.word(start.unwrap_or(EMPTY_BUCKET));
        }
        hashes.for_each(|hash| out.word(hash));
        let offsets = out.len();
        out.resize(offsets + chains.len() * 4, 0);
        for (position, chain) in chains.into_iter().enumerate() {
            out.set_word(offsets + position * 4, offset32(out.len())?)?;
            for name in chain {
                out.word(name.string);
                out.word(name.entry_count);
                out.extend_from_slice(&name.entries);
            }
            out.word(0);
        }
        Ok(out)
    }
}

fn entry_size(mut layout: Reader) -> Result<usize> {
    let _die_offset_base = layout.read_u32()?;
    (0..layout.read_u32()?)
        .map(|_| {
            let _meaning = layout.read_u16()?;
            match DwForm(layout.read_u16()?) {
                gimli::DW_FORM_data1 => Ok(1),
                gimli::DW_FORM_data2 => Ok(2),
                gimli::DW_FORM_data4 => Ok(4),
                _ => Err(Error::Unsupported("an unusual field in a name table")),
            }
        })
        .sum()
}

fn djb_hash(name: &[u8]) -> u32 {
    name.iter().fold(5381, |hash: u32, &byte| {
        hash.wrapping_mul(33).wrapping_add(byte.into())
    })
}
