//! The output's `__unwind_info`, against what the objects say of their functions.
//!
//! The emitter gives every label in code an entry that says "cannot unwind". One of an empty section,
//! at a section's end or within a function then displaces a function's own.

use std::ops::Range;

use anyhow::{Context, Result};
use object::{LittleEndian as LE, U16, U32, pod};

const COMPRESSED_PAGE: u32 = 3;
const OFFSET_BITS: u32 = 24;
const MODE: u32 = 0x0f00_0000;
/// All but the personality and the flags, which the emitter fills in.
const MODE_AND_FRAME: u32 = 0x0fff_ffff;

pub struct Function<'a> {
    pub name: &'a str,
    /// From the Mach-O header.
    pub place: Range<u32>,
    pub encoding: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry {
    address: u32,
    encoding: u32,
    page: usize,
    /// How a compressed page names the encoding.
    index: u32,
}

struct Page {
    /// Of its entry in the first level.
    indexed_at: usize,
    at: usize,
    entries_at: usize,
    is_compressed: bool,
}

#[derive(Default)]
pub struct Table {
    pages: Vec<Page>,
    entries: Vec<Entry>,
    /// Where the table says that the code ends, and where it says so.
    end: (u32, usize),
}

impl Table {
    pub fn read(section: &[u8]) -> Result<Self> {
        let word = |at: usize| anyhow::Ok(field::<U32<LE>>(section, at)?.get(LE));
        let half = |at: usize| anyhow::Ok(usize::from(field::<U16<LE>>(section, at)?.get(LE)));
        let (common_at, common) = (word(4)? as usize, word(8)? as usize);
        let (index_at, pages) = (word(20)? as usize, word(24)?.saturating_sub(1) as usize);
        let mut table = Self {
            end: (word(index_at + 12 * pages)?, index_at + 12 * pages),
            ..Self::default()
        };
        for page in 0..pages {
            let indexed_at = index_at + 12 * page;
            let (first, at) = (word(indexed_at)?, word(indexed_at + 4)? as usize);
            let (entries_at, is_compressed) = (at + half(at + 4)?, word(at)? == COMPRESSED_PAGE);
            for number in 0..half(at + 6)? {
                let (address, index, encoding_at) = if is_compressed {
                    let packed = word(entries_at + 4 * number)?;
                    let index = packed >> OFFSET_BITS;
                    let encoding_at = match (index as usize).checked_sub(common) {
                        Some(own) => at + half(at + 8)? + 4 * own,
                        None => common_at + 4 * index as usize,
                    };
                    (
                        first + (packed & ((1 << OFFSET_BITS) - 1)),
                        index,
                        encoding_at,
                    )
                } else {
                    (
                        word(entries_at + 8 * number)?,
                        0,
                        entries_at + 8 * number + 4,
                    )
                };
                let encoding = word(encoding_at)?;
                table.entries.push(Entry {
                    address,
                    encoding,
                    page,
                    index,
                });
            }
            table.pages.push(Page {
                indexed_at,
                at,
                entries_at,
                is_compressed,
            });
        }
        Ok(table)
    }

    pub fn write(&self, section: &mut [u8]) -> Result<()> {
        let mut put = |at: usize, bytes: &[u8]| {
            let place = section.get_mut(at..at + bytes.len()).context(CUT_SHORT)?;
            place.copy_from_slice(bytes);
            anyhow::Ok(())
        };
        for entries in self.entries.chunk_by(|a, b| a.page == b.page) {
            let (page, first) = (&self.pages[entries[0].page], entries[0].address);
            put(page.indexed_at, &first.to_le_bytes())?;
            put(page.at + 6, &(entries.len() as u16).to_le_bytes())?;
            let words = entries.iter().flat_map(|entry| match page.is_compressed {
                true => vec![entry.index << OFFSET_BITS | (entry.address - first)],
                false => vec![entry.address, entry.encoding],
            });
            put(
                page.entries_at,
                &Vec::from_iter(words.flat_map(u32::to_le_bytes)),
            )?;
        }
        put(self.end.1, &self.end.0.to_le_bytes())
    }

    /// Takes out the entries of labels that lie in `functions`, which are in address order. Returns
    /// whether anything changed.
    pub fn mend(&mut self, functions: &[Function]) -> bool {
        let before = std::mem::take(&mut self.entries);
        for (at, entry) in before.iter().enumerate() {
            let earlier = functions.partition_point(|it| it.place.start <= entry.address);
            let around = functions[..earlier].last().map(|it| it.place.end);
            let Some(end) = around.filter(|end| entry.encoding == 0 && entry.address < *end) else {
                self.entries.push(*entry);
                continue;
            };
            let next = before.get(at + 1);
            let address = next.map_or(end, |next| next.address.min(end));
            // It may stand for the code after the function too, and a page cannot be empty.
            let is_alone = self
                .entries
                .last()
                .is_none_or(|last| last.page != entry.page)
                && next.is_none_or(|next| next.page != entry.page);
            if is_alone || next.is_none_or(|next| next.address > end) {
                self.entries.push(Entry { address, ..*entry });
            }
        }
        let ends = functions
            .last()
            .filter(|_| !before.is_empty())
            .map(|it| it.place.end);
        let end = self.end.0.max(ends.unwrap_or(0));
        std::mem::replace(&mut self.end.0, end) != end || self.entries != before
    }

    /// The first function that lacks its entry.
    pub fn lacks<'a>(&self, functions: &[Function<'a>], dwarf_mode: u32) -> Option<&'a str> {
        let has_entry = |function: &Function| {
            let Range { start, end } = function.place;
            let after = self.entries.partition_point(|entry| entry.address <= start);
            let found = self.entries[..after]
                .last()
                .map_or(0, |entry| entry.encoding);
            let compared = if function.encoding & MODE == dwarf_mode {
                MODE
            } else {
                MODE_AND_FRAME
            };
            let mut within = self.entries[after..]
                .iter()
                .take_while(|it| it.address < end);
            (found ^ function.encoding) & compared == 0
                && end <= self.end.0
                && within.all(|entry| entry.encoding != 0)
        };
        // The labels of a weak definition that lost move to the one that prevailed.
        let mut places = functions.chunk_by(|a, b| a.place.start == b.place.start);
        Some(places.find(|names| !names.iter().any(has_entry))?[0].name)
    }
}

const CUT_SHORT: &str = "the emitter's unwind table is cut short";

fn field<T: pod::Pod>(section: &[u8], at: usize) -> Result<&T> {
    let found = section
        .get(at..)
        .and_then(|rest| pod::from_bytes(rest).ok());
    Ok(found.context(CUT_SHORT)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME: u32 = 0x0400_0000;
    const DWARF: u32 = 0x0300_0000;

    /// Two common encodings, and a compressed page for each list of entries.
    fn section(pages: &[&[(u32, u32)]], end: u32) -> Vec<u8> {
        let pages_at = 36 + 12 * (pages.len() as u32 + 1);
        let mut words = vec![1, 28, 2, 36, 0, 36, pages.len() as u32 + 1, 0, FRAME];
        for (number, page) in (0..).zip(pages) {
            words.extend([page[0].0, pages_at + 64 * number, 0]);
        }
        words.extend([end, 0, 0]);
        for page in pages {
            let next = words.len() + 16;
            words.extend([COMPRESSED_PAGE, 12 | (page.len() as u32) << 16, 0]);
            let pack =
                |&(address, encoding)| u32::from(encoding != 0) << 24 | (address - page[0].0);
            words.extend(page.iter().map(pack));
            words.resize(next, 0);
        }
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn function(place: Range<u32>) -> [Function<'static>; 1] {
        [Function {
            name: "_f",
            place,
            encoding: FRAME,
        }]
    }

    #[track_caller]
    fn assert_mends(pages: &[&[(u32, u32)]], end: u32, expected: &[(u32, u32)]) {
        let (mut section, functions) = (section(pages, end), function(100..140));
        let mut table = Table::read(&section).unwrap();
        assert!(table.mend(&functions));
        table.write(&mut section).unwrap();
        let table = Table::read(&section).unwrap();
        let entries = table.entries.iter().map(|it| (it.address, it.encoding));
        assert_eq!(Vec::from_iter(entries), expected);
        assert_eq!(table.lacks(&functions, DWARF), None);
    }

    #[test]
    fn a_label_makes_way_wherever_it_lies() {
        assert_mends(&[&[(100, 0), (100, FRAME)]], 200, &[(100, FRAME)]);
        assert_mends(
            &[&[(100, FRAME), (100, 0), (140, FRAME)]],
            200,
            &[(100, FRAME), (140, FRAME)],
        );
        assert_mends(&[&[(60, FRAME), (100, 0)]], 100, &[(60, FRAME), (140, 0)]);
        assert_mends(
            &[&[(100, FRAME), (120, 0), (180, FRAME)]],
            200,
            &[(100, FRAME), (140, 0), (180, FRAME)],
        );
        assert_mends(
            &[&[(100, FRAME)], &[(120, 0), (140, FRAME)]],
            200,
            &[(100, FRAME), (140, FRAME)],
        );
        assert_mends(
            &[&[(100, FRAME)], &[(120, 0)], &[(140, FRAME)]],
            200,
            &[(100, FRAME), (140, 0), (140, FRAME)],
        );
    }

    #[test]
    fn a_function_with_no_entry_or_another_is_found() {
        let mut table =
            Table::read(&section(&[&[(60, FRAME), (100, 0), (140, FRAME)]], 200)).unwrap();
        assert_eq!(table.lacks(&function(60..100), DWARF), None);
        assert!(!table.mend(&function(60..100)));
        for place in [100..140, 60..120, 140..220, 20..60] {
            assert_eq!(table.lacks(&function(place), DWARF), Some("_f"));
        }
        let other = [Function {
            name: "_g",
            place: 60..100,
            encoding: FRAME | 1,
        }];
        assert_eq!(table.lacks(&other, DWARF), Some("_g"));
        assert_eq!(Table::default().lacks(&other, DWARF), Some("_g"));
    }
}
