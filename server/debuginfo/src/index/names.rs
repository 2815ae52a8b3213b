//! DWARF 5's `__debug_names`. The names are hashed and sorted again; their entries stay in place.

use gimli::Reader as _;

use super::{bucket_starts, table_order};
use crate::bytes::{Output, Reader, read_contribution, read_words, reader};
use crate::strings::StringPool;
use crate::{Error, Result};

struct Name {
    hash: u32,
    string: u32,
    entries: u32,
}

pub fn restore(section: &[u8], strings: &mut StringPool) -> Result<Vec<u8>> {
    let mut restored = section.to_vec();
    let mut input = reader(section);
    while !input.is_empty() {
        let mut index = read_contribution(&mut input)?;
        let (buckets, count) = read_header(&mut index)?;
        if count == 0 {
            continue;
        }
        if buckets == 0 {
            return Err(Error::Unsupported("a name index without a hash table"));
        }
        let at = index.offset_from(reader(section));
        index.skip(buckets as usize * 4)?;
        let mut names = read_names(&mut index, count)?;
        for name in &mut names {
            if let Some(real) = strings.replace(name.string as usize)? {
                name.hash = gimli::case_folding_djb_hash(&String::from_utf8_lossy(real.text));
                name.string = real.offset;
            }
        }
        let table = write_table(names, buckets);
        restored[at..at + table.len()].copy_from_slice(&table);
    }
    Ok(restored)
}

/// Reads up to the hash table, and returns the numbers of buckets and of names.
fn read_header(index: &mut Reader) -> Result<(u32, u32)> {
    if index.read_u32()? != 5 {
        return Err(Error::Unsupported("an unknown version of name index"));
    }
    let mut count = || index.read_u32().map(|count| count as usize);
    let unit_lists = count()? * 4 + count()? * 4 + count()? * 8;
    let (buckets, names) = (index.read_u32()?, index.read_u32()?);
    let _abbreviations_size = index.read_u32()?;
    let augmentation = index.read_u32()? as usize;
    index.skip(augmentation.next_multiple_of(4) + unit_lists)?;
    Ok((buckets, names))
}

fn read_names(index: &mut Reader, count: u32) -> Result<Vec<Name>> {
    let hashes = read_words(index, count)?;
    let strings = read_words(index, count)?;
    let entries = read_words(index, count)?;
    let names = hashes.into_iter().zip(strings).zip(entries);
    let names = names.map(|((hash, string), entries)| Name {
        hash,
        string,
        entries,
    });
    Ok(names.collect())
}

fn write_table(mut names: Vec<Name>, buckets: u32) -> Vec<u8> {
    names.sort_by_key(|name| table_order(name.hash, buckets));
    let mut out = Vec::new();
    for start in bucket_starts(names.iter().map(|name| name.hash), buckets) {
        // Names count from one here, and zero is an empty bucket.
        out.word(start.map_or(0, |position| position + 1));
    }
    names.iter().for_each(|name| out.word(name.hash));
    names.iter().for_each(|name| out.word(name.string));
    names.iter().for_each(|name| out.word(name.entries));
    out
}
