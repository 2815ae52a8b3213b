//! Encodes `__debug_line` anew, since paths and line steps have no fixed size.

mod files;
mod program;

use gimli::{DebugLine, DebugLineOffset, LineProgramHeader, LittleEndian, Reader as _};
use ltod_jobs::DebugSubstitutions;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::bytes::{Moves, Output, Reader, read_contribution, reader};
use crate::strings::StringPool;
use files::FileTable;

type Header<'a> = LineProgramHeader<Reader<'a>>;

pub struct LineTables {
    pub contents: Vec<u8>,
    /// Of each table and each relocated address.
    pub moves: Moves,
}

/// `directories` holds the compilation directory of each table, by its offset.
pub fn restore<'a>(
    section: &'a [u8],
    directories: &FxHashMap<usize, &'a [u8]>,
    strings: &mut StringPool<'a>,
    substitutions: &'a DebugSubstitutions,
) -> Result<LineTables> {
    const ADDRESS_SIZE: u8 = 8;
    let tables = DebugLine::new(section, LittleEndian);
    let mut contents = Vec::with_capacity(section.len());
    let mut moves = Moves::default();
    let mut input = reader(section);
    while !input.is_empty() {
        let offset = section.len() - input.len();
        let mut table = read_contribution(&mut input)?;
        let program = tables.program(DebugLineOffset(offset), ADDRESS_SIZE, None, None)?;
        let header = program.header();
        let directory = directories.get(&offset).copied().unwrap_or_default();
        let files = FileTable::restore(header, directory, strings, substitutions)?;

        moves.record(offset, contents.len());
        contents.counted(|out| {
            copy_prologue(header, &mut table, out, |out| files.write(out, strings))?;
            program::restore(header, section, substitutions, out, &mut moves)
        })?;
    }
    Ok(LineTables { contents, moves })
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
