//! Encodes `__debug_line` anew, since paths and line steps have no fixed size.

mod files;
mod program;

use gimli::{DebugLine, DebugLineOffset, LineProgramHeader, LittleEndian, Reader as _};
use ltod_jobs::DebugSubstitutions;
use rustc_hash::FxHashMap;

use crate::bytes::{Moves, Output, Reader, read_contribution, reader};
use crate::strings::StringPool;
use crate::{CodeMoves, Result};
use files::FileTable;
use program::Change;

type Header<'a> = LineProgramHeader<Reader<'a>>;

pub struct LineTables {
    pub contents: Vec<u8>,
    /// Of each table, each sequence and each relocated address.
    pub moves: Moves,
}

/// `directories` holds the compilation directory of each table, by its offset.
pub fn restore<'a>(
    section: &'a [u8],
    directories: &FxHashMap<usize, &'a [u8]>,
    strings: &mut StringPool<'a>,
    substitutions: &'a DebugSubstitutions,
) -> Result<LineTables> {
    let mut moves = Moves::default();
    let contents = transcode(
        section,
        &mut moves,
        Change::Lines(substitutions),
        |table, out| {
            let (header, offset) = (table.header, table.header.offset().0);
            let directory = directories.get(&offset).copied().unwrap_or_default();
            let files = FileTable::restore(header, directory, strings, substitutions)?;
            copy_prologue(header, &mut { table.bytes }, out, |out| {
                files.write(out, strings)
            })
        },
    )?;
    Ok(LineTables { contents, moves })
}

/// The same rows, at the addresses that their code has now.
pub fn follow(section: &[u8], code: &CodeMoves, moves: &mut Moves) -> Result<Vec<u8>> {
    transcode(section, moves, Change::Addresses(code), |table, out| {
        let size = table.bytes.len() - table.header.raw_program_buf().len();
        out.extend_from_slice(&table.bytes[..size]);
        Ok(())
    })
}

struct Table<'a, 'data> {
    header: &'a Header<'data>,
    /// All that follows its length.
    bytes: Reader<'data>,
}

fn transcode<'data>(
    section: &'data [u8],
    moves: &mut Moves,
    change: Change,
    mut write_header: impl FnMut(Table<'_, 'data>, &mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    const ADDRESS_SIZE: u8 = 8;
    let tables = DebugLine::new(section, LittleEndian);
    let mut contents = Vec::with_capacity(section.len());
    let mut input = reader(section);
    while !input.is_empty() {
        let offset = section.len() - input.len();
        let bytes = read_contribution(&mut input)?;
        let program = tables.program(DebugLineOffset(offset), ADDRESS_SIZE, None, None)?;
        let header = program.header();
        moves.record(offset, contents.len());
        contents.counted(|out| {
            write_header(Table { header, bytes }, out)?;
            program::transcode(header, section, change, out, moves)
        })?;
    }
    Ok(contents)
}

/// Copies the fields that lead up to the directories and files, and has `write_files` add those.
fn copy_prologue(
    header: &Header,
    table: &mut Reader,
    out: &mut Vec<u8>,
    write_files: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let version_and_sizes = if header.version() >= 5 { 4 } else { 2 };
    let parameters = if header.version() >= 4 { 6 } else { 5 };
    let opcode_lengths = header.standard_opcode_lengths().len();
    out.extend_from_slice(&table.split(version_and_sizes)?);
    let mut prologue = read_contribution(table)?;
    out.counted(|out| {
        out.extend_from_slice(&prologue.split(parameters + opcode_lengths)?);
        write_files(out)
    })
}
