//! Writes an object again, with calls in place of its outlined sequences.

use ltod_debuginfo::{CodeMoves, follow_code, follow_exception_table};
use ltod_jobs::Facts;
use ltod_macho::{Object, address_of, section_of};
use ltod_shared::OUTLINED_PREFIX;
use object::{
    LittleEndian as LE,
    macho::{self, RelocationInfo},
};
use rustc_hash::FxHashMap;

use crate::{
    Code, Edits, Error, Result,
    arm64::{self, Relative, WORD},
    code::{Function, TEXT},
    edits::{Hosted, Link},
    layout,
    text::Name,
};

// Compact unwind encodings.
const FRAMELESS: u32 = 0x0200_0000;
const WITH_FRAME: u32 = 0x0400_0000;
const UNWIND_ENTRY_SIZE: usize = 32;

struct Rewriter<'a> {
    code: &'a Code<'a>,
    edits: &'a Edits,
    new: Object<'a>,
    moves: CodeMoves,
    /// Where the object's own code ends now, and its outlined functions start.
    end: u64,
    symbols: FxHashMap<Name, u32>,
}

impl Code<'_> {
    pub fn rewrite(&self, edits: &Edits) -> Result<Vec<u8>> {
        let text = &self.object.sections[TEXT];
        let functions: Vec<_> = self.functions.iter().map(Function::words).collect();
        let moves = layout::plan(&functions, &edits.sites, text.size(), text.alignment());
        let mut rewriter = Rewriter {
            code: self,
            edits,
            new: self.object.clone(),
            end: moves.end(text.size()).next_multiple_of(WORD),
            moves,
            symbols: FxHashMap::default(),
        };
        rewriter.place_sections();
        rewriter.move_addresses()?;
        rewriter.name_outlined()?;
        rewriter.write_text();
        for function in &self.functions {
            rewriter.follow_tables(function)?;
        }
        follow_code(&self.object, &mut rewriter.new, &rewriter.moves)?;
        rewriter.describe_outlined();
        rewriter.new.drop_optimization_hints();
        Ok(rewriter.new.write()?)
    }
}

impl<'a> Rewriter<'a> {
    /// Each outlined function with its address.
    fn hosted(&self) -> impl Iterator<Item = (&'a Hosted, u64)> + use<'a> {
        self.edits.hosted.iter().scan(self.end, |next, hosted| {
            let address = *next;
            *next += hosted.body.len() as u64 * WORD;
            Some((hosted, address))
        })
    }

    fn unwind_section(&self) -> Option<usize> {
        self.new.find("__LD", "__compact_unwind")
    }

    /// Sections keep their order, which linkers search by.
    fn place_sections(&mut self) {
        let (old, hosted) = (&self.code.object.sections, &self.edits.hosted);
        let mut order = Vec::from_iter(TEXT + 1..old.len());
        order.sort_by_key(|index| (old[*index].address, old[*index].size()));
        let mut next = self.end + hosted.iter().map(|it| it.body.len() as u64).sum::<u64>() * WORD;
        for index in order {
            let address = next.next_multiple_of(old[index].alignment());
            self.moves.shift(old[index].address, address);
            self.new.sections[index].address = address;
            next = address + old[index].size();
            if Some(index) == self.unwind_section() {
                next += (hosted.len() * UNWIND_ENTRY_SIZE) as u64;
            }
        }
    }

    fn moved(&self, section: usize, address: u64) -> u64 {
        let old = &self.code.object.sections[section];
        match section {
            TEXT if address == old.size() => self.moves.end(address),
            TEXT => self.moves.start(address),
            _ => {
                (address.wrapping_sub(old.address)).wrapping_add(self.new.sections[section].address)
            }
        }
    }

    /// The offset from `symbol` to a label, if that is where it leads.
    fn moved_addend(&self, symbol: u32, addend: u64) -> Option<u64> {
        let symbol = self.code.object.symbols.get(symbol as usize)?;
        let start = Some(address_of(symbol)).filter(|_| section_of(symbol) == Some(TEXT))?;
        let functions = &self.code.functions;
        let function = functions.binary_search_by_key(&start, |it| u64::from(it.start) * WORD);
        let label = start.checked_add(addend).filter(|it| it % WORD == 0)?;
        let facts = functions[function.ok()?].facts((label / WORD).try_into().ok()?);
        (facts.contains(Facts::ADDRESS_TAKEN))
            .then(|| self.moves.start(label) - self.moves.start(start))
    }

    /// Of symbols, and of every pointer that holds one itself.
    fn move_addresses(&mut self) -> Result<()> {
        let old = &self.code.object;
        for (index, symbol) in old.symbols.iter().enumerate() {
            if let Some(section) = section_of(symbol) {
                let address = self.moved(section, address_of(symbol));
                self.new.symbols[index].n_value.set(LE, address);
            }
        }
        for (index, section) in old.sections.iter().enumerate() {
            let mut is_difference = false;
            for entry in &section.relocations {
                let is_subtrahend = entry.r_type == macho::ARM64_RELOC_SUBTRACTOR;
                let is_pointer = !std::mem::replace(&mut is_difference, is_subtrahend)
                    && entry.r_type == macho::ARM64_RELOC_UNSIGNED
                    && entry.r_length == 3;
                let at = entry.r_address as usize;
                let field = section.contents.get(at..).and_then(<[u8]>::first_chunk);
                let value = field
                    .filter(|_| is_pointer)
                    .copied()
                    .map(u64::from_le_bytes);
                let target = (entry.r_symbolnum as usize).wrapping_sub(1);
                let moved = match value {
                    _ if entry.r_type == macho::ARM64_RELOC_ADDEND => None,
                    _ if entry.r_extern => {
                        value.and_then(|it| self.moved_addend(entry.r_symbolnum, it))
                    }
                    Some(value) if target < old.sections.len() => Some(self.moved(target, value)),
                    _ => return Err(Error::Unsupported("an unknown kind of relocation")),
                };
                if let Some(moved) = moved {
                    let contents = self.new.sections[index].contents.to_mut();
                    contents[at..at + 8].copy_from_slice(&moved.to_le_bytes());
                }
            }
        }
        Ok(())
    }

    fn name_outlined(&mut self) -> Result<()> {
        let bodies = self.edits.hosted.iter().flat_map(|hosted| &hosted.body);
        let nested = bodies.filter_map(|(_, link)| match link {
            Link::To(name) => Some(*name),
            _ => None,
        });
        let called = self
            .edits
            .sites
            .iter()
            .map(|site| site.target)
            .chain(nested);
        let defined = self
            .hosted()
            .map(|(it, address)| (it.name, Some((TEXT, address))));
        for (name, place) in defined.chain(called.map(|name| (name, None))) {
            if !self.symbols.contains_key(&name) {
                let symbol = format!("{OUTLINED_PREFIX}{name:08x}");
                let symbol = self.new.add_hidden_symbol(&symbol, place)?;
                self.symbols.insert(name, symbol);
            }
        }
        // Folded with a function of the user's, a crash in one would be reported as in that.
        if self.new.significant_symbols().is_some() {
            let hosted = self.edits.hosted.iter().map(|it| self.symbols[&it.name]);
            self.new.mark_significant(hosted)?;
        }
        Ok(())
    }

    fn branch(&self, address: u64, to: Name) -> RelocationInfo {
        RelocationInfo {
            r_address: address as u32,
            r_symbolnum: self.symbols[&to],
            r_pcrel: true,
            r_length: 2,
            r_extern: true,
            r_type: macho::ARM64_RELOC_BRANCH26,
        }
    }

    fn write_text(&mut self) {
        let (code, moves) = (self.code, &self.moves);
        let place = |word: u32| moves.start(u64::from(word) * WORD);
        // The old words have pointers moved already, where `__text` holds any.
        let old = &self.new.sections[TEXT].contents;
        let mut text = arm64::NOP.to_le_bytes().repeat((self.end / WORD) as usize);
        let mut is_outlined = vec![false; old.len().div_ceil(WORD as usize)];
        for site in &self.edits.sites {
            is_outlined[site.start as usize..][..site.words as usize].fill(true);
        }
        for (word, bytes) in (0..).zip(old.chunks(WORD as usize)) {
            if !is_outlined[word as usize] {
                text[place(word) as usize..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        let mut put = |at: u32, word: u32| {
            text[place(at) as usize..][..WORD as usize].copy_from_slice(&word.to_le_bytes());
        };
        for function in &code.functions {
            for at in function.words() {
                let word = code.words[at as usize];
                if let Some((field, target)) = Relative::of(word).zip(code.local_target(at)) {
                    let bytes = self.label(function, target) as i64 - place(at) as i64;
                    put(at, field.with_distance(word, bytes / WORD as i64));
                }
            }
        }

        let mut relocations = code.object.sections[TEXT].relocations.clone();
        for index in 1..relocations.len() {
            let (addend, next) = (relocations[index - 1], relocations[index]);
            if addend.r_type == macho::ARM64_RELOC_ADDEND
                && let Some(moved) = self.moved_addend(next.r_symbolnum, addend.r_symbolnum.into())
            {
                relocations[index - 1].r_symbolnum = moved as u32;
            }
        }
        relocations.retain(|entry| !is_outlined[entry.r_address as usize / WORD as usize]);
        for entry in &mut relocations {
            entry.r_address = moves.start(entry.r_address.into()) as u32;
        }
        for site in &self.edits.sites {
            put(site.start, site.branch);
            relocations.push(self.branch(place(site.start), site.target));
        }
        for (word, link) in self.edits.hosted.iter().flat_map(|hosted| &hosted.body) {
            let r_address = text.len() as u32;
            match *link {
                Link::None => {}
                Link::To(name) => relocations.push(self.branch(r_address.into(), name)),
                Link::Like(origin) => {
                    let entries = code.relocations(origin).iter();
                    relocations.extend(entries.map(|it| RelocationInfo { r_address, ..*it }));
                }
            }
            text.extend(word.to_le_bytes());
        }
        // As LLVM writes them, and as `ld64.lld` reads them fastest.
        relocations.sort_by_key(|entry| std::cmp::Reverse(entry.r_address));
        let section = &mut self.new.sections[TEXT];
        (section.contents, section.relocations) = (text.into(), relocations);
    }

    /// The new address of a word of the function, or of its end.
    fn label(&self, function: &Function, word: i64) -> u64 {
        match word == i64::from(function.words().end) {
            true => self.moves.end(word as u64 * WORD),
            false => self.moves.start(word as u64 * WORD),
        }
    }

    fn follow_tables(&mut self, function: &Function) -> Result<()> {
        for table in &function.listed.jump_tables {
            let entries = self.code.entries(function, table);
            let entries = entries.ok_or(Error::Malformed("a jump table has gone"))?;
            let (size, base) = (usize::from(table.entry_size), entries.base.into());
            let unit = if size == 4 { 1 } else { WORD as i64 };
            let distance =
                |to: &i64| self.label(function, *to) as i64 - self.label(function, base) as i64;
            let distances = entries.targets.iter().map(distance);
            let bytes = distances.flat_map(|it| (it / unit).to_le_bytes().into_iter().take(size));
            let bytes: Vec<_> = bytes.collect();
            let contents = self.new.sections[entries.section].contents.to_mut();
            contents[entries.offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        if let Some((index, address)) = function.exception_table {
            let section = &self.code.object.sections[index];
            let offset = (address - section.address) as usize;
            let out = &mut self.new.sections[index].contents.to_mut()[offset..];
            let start = u64::from(function.start) * WORD;
            follow_exception_table(&section.contents[offset..], out, start, &self.moves)?;
        }
        Ok(())
    }

    /// No exception passes through an outlined function, but a crash can start in one.
    fn describe_outlined(&mut self) {
        let Some(index) = self.unwind_section() else {
            return;
        };
        for (hosted, address) in self.hosted() {
            let section = &mut self.new.sections[index];
            let (entries, length) = (section.contents.to_mut(), hosted.body.len() as u64 * WORD);
            let start = entries.len();
            entries.extend(address.to_le_bytes());
            entries.extend((length as u32).to_le_bytes());
            entries.extend(
                if hosted.has_frame {
                    WITH_FRAME
                } else {
                    FRAMELESS
                }
                .to_le_bytes(),
            );
            entries.resize(start + UNWIND_ENTRY_SIZE, 0);
            section.relocations.push(RelocationInfo {
                r_address: start as u32,
                r_symbolnum: TEXT as u32 + 1,
                r_pcrel: false,
                r_length: 3,
                r_extern: false,
                r_type: macho::ARM64_RELOC_UNSIGNED,
            });
        }
        let relocations = &mut self.new.sections[index].relocations;
        relocations.sort_by_key(|entry| std::cmp::Reverse(entry.r_address));
    }
}
