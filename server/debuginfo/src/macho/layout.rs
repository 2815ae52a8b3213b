//! Writes the object again around its rewritten sections.
//!
//! Code, data and unwind info hold addresses, some of them without a relocation, so they keep
//! theirs. Nothing holds the address of a DWARF section: one that grows moves to the end.

use object::macho::{
    self, DysymtabCommand, LinkeditDataCommand, Relocation, Section64, SegmentCommand64,
    SymtabCommand,
};
use object::pod::{self, Pod};
use object::read::macho::LoadCommandData;
use object::{LittleEndian as LE, U32};

use super::{Object, Rewrite};
use crate::bytes::{Moves, offset32};
use crate::{Error, Result};

/// What the file offsets of an object are aligned to, at most.
const FILE_ALIGNMENT: usize = 8;

/// A section as it will be written.
struct Placed<'a> {
    header: Section64<LE>,
    contents: Option<&'a [u8]>,
    moves: Option<&'a Moves>,
}

/// The relocations, symbols and hints behind the sections, which move as one block.
#[derive(Clone, Copy)]
struct Tables {
    from: usize,
    to: usize,
}

impl Object<'_> {
    pub fn write(&self, rewrites: &[Rewrite]) -> Result<Vec<u8>> {
        let mut segment = *self.segment;
        let mut sections = self.place(rewrites, &mut segment)?;
        let (head, old_tables) = self.around_sections()?;

        let sizes = sections.iter().filter_map(|it| it.contents);
        let size: usize = sizes.map(|it| it.len() + FILE_ALIGNMENT).sum();
        let mut out = Vec::with_capacity(head.len() + size + FILE_ALIGNMENT + old_tables.len());
        out.extend_from_slice(head);
        write_sections(&mut sections, &mut out)?;
        segment.filesize.set(LE, (out.len() - head.len()) as u64);

        let from = self.data.len() - old_tables.len();
        let to = out.len() + from.wrapping_sub(out.len()) % FILE_ALIGNMENT;
        let tables = Tables { from, to };
        out.resize(to, 0);
        out.extend_from_slice(old_tables);
        for section in &mut sections {
            tables.follow(&mut section.header.reloff)?;
            move_relocations(section, &mut out)?;
        }
        for command in &self.commands {
            match command.cmd() {
                macho::LC_SEGMENT_64 => write_segment(command, segment, &sections, &mut out)?,
                _ => tables.update_command(command, &mut out)?,
            }
        }
        Ok(out)
    }

    /// Gives each section its contents and its address.
    fn place<'a>(
        &'a self,
        rewrites: &'a [Rewrite],
        segment: &mut SegmentCommand64<LE>,
    ) -> Result<Vec<Placed<'a>>> {
        let sections = self.sections.iter().map(|section| Placed {
            header: *section.header,
            contents: section.contents,
            moves: None,
        });
        let mut sections: Vec<_> = sections.collect();
        for rewrite in rewrites {
            let Some(index) = self.find_dwarf(rewrite.name) else {
                continue;
            };
            let section = &mut sections[index];
            let size = rewrite.contents.len() as u64;
            if size > section.header.size.get(LE) {
                let address = extend_segment(segment, size).ok_or(Error::TooLarge)?;
                section.header.addr.set(LE, address);
            }
            section.header.size.set(LE, size);
            section.contents = Some(&rewrite.contents);
            section.moves = rewrite.moves.as_ref();
        }
        Ok(sections)
    }

    /// What comes before the sections in the file, and what comes after.
    fn around_sections(&self) -> Result<(&[u8], &[u8])> {
        let start = self.segment.fileoff.get(LE) as usize;
        let size = self.segment.filesize.get(LE) as usize;
        self.data
            .split_at_checked(start)
            .and_then(|(head, rest)| Some((head, rest.get(size..)?)))
            .ok_or(Error::Malformed("its segment lies outside the file"))
    }
}

/// Makes room at the end of the segment's addresses, and returns where it starts.
fn extend_segment(segment: &mut SegmentCommand64<LE>, size: u64) -> Option<u64> {
    let start = segment.vmsize.get(LE);
    let start = start.checked_next_multiple_of(FILE_ALIGNMENT as u64)?;
    segment.vmsize.set(LE, start.checked_add(size)?);
    segment.vmaddr.get(LE).checked_add(start)
}

fn write_sections(sections: &mut [Placed], out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let mut by_address: Vec<_> = sections.iter_mut().collect();
    by_address.sort_by_key(|it| (it.header.addr.get(LE), it.header.size.get(LE)));
    for section in by_address {
        let Some(contents) = section.contents else {
            continue;
        };
        let alignment = 1 << section.header.align.get(LE).min(FILE_ALIGNMENT.ilog2());
        out.resize(start + (out.len() - start).next_multiple_of(alignment), 0);
        section.header.offset.set(LE, offset32(out.len())?);
        out.extend_from_slice(contents);
    }
    Ok(())
}

fn move_relocations(section: &Placed, out: &mut [u8]) -> Result<()> {
    let Some(moves) = section.moves else {
        return Ok(());
    };
    let at = section.header.reloff.get(LE) as usize;
    let count = section.header.nreloc.get(LE) as usize;
    for relocation in items::<Relocation<LE>>(out, at, count)? {
        let address = &mut relocation.r_word0;
        address.set(LE, moves.follow(address.get(LE))?);
    }
    Ok(())
}

fn write_segment(
    command: &LoadCommandData<LE>,
    segment: SegmentCommand64<LE>,
    sections: &[Placed],
    out: &mut [u8],
) -> Result<()> {
    *command_mut(command, out)? = segment;
    let at = command.offset() as usize + size_of_val(&segment);
    for (header, section) in items(out, at, sections.len())?.iter_mut().zip(sections) {
        *header = section.header;
    }
    Ok(())
}

impl Tables {
    fn follow(self, offset: &mut U32<LE>) -> Result<()> {
        // An absent table has the offset zero.
        if let Some(within) = (offset.get(LE) as usize).checked_sub(self.from) {
            offset.set(LE, offset32(self.to + within)?);
        }
        Ok(())
    }

    fn update_command(self, command: &LoadCommandData<LE>, out: &mut [u8]) -> Result<()> {
        let offsets = match command.cmd() {
            macho::LC_SYMTAB => {
                let symbols: &mut SymtabCommand<LE> = command_mut(command, out)?;
                vec![&mut symbols.symoff, &mut symbols.stroff]
            }
            macho::LC_DYSYMTAB => {
                let symbols: &mut DysymtabCommand<LE> = command_mut(command, out)?;
                vec![&mut symbols.indirectsymoff]
            }
            macho::LC_DATA_IN_CODE | macho::LC_LINKER_OPTIMIZATION_HINT => {
                let table: &mut LinkeditDataCommand<LE> = command_mut(command, out)?;
                vec![&mut table.dataoff]
            }
            macho::LC_BUILD_VERSION
            | macho::LC_LINKER_OPTION
            | macho::LC_VERSION_MIN_IPHONEOS
            | macho::LC_VERSION_MIN_MACOSX
            | macho::LC_VERSION_MIN_TVOS
            | macho::LC_VERSION_MIN_WATCHOS => Vec::new(),
            _ => return Err(Error::Unsupported("an unknown load command")),
        };
        offsets.into_iter().try_for_each(|it| self.follow(it))
    }
}

fn command_mut<'a, T: Pod>(command: &LoadCommandData<LE>, out: &'a mut [u8]) -> Result<&'a mut T> {
    Ok(&mut items(out, command.offset() as usize, 1)?[0])
}

fn items<T: Pod>(out: &mut [u8], at: usize, count: usize) -> Result<&mut [T]> {
    out.get_mut(at..)
        .and_then(|rest| pod::slice_from_bytes_mut(rest, count).ok())
        .map(|(items, _)| items)
        .ok_or(Error::Malformed("a table lies outside the file"))
}
