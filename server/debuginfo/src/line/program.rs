//! The instructions of one line table. Those that step the line or the address are encoded anew,
//! and all others are copied, so every row keeps its flags.

use gimli::{DwLne, DwLns, Reader as _};
use ltod_jobs::DebugSubstitutions;

use super::Header;
use crate::bytes::{Field, Moves, Output, Reader, reader};
use crate::placeholder::real_line;
use crate::{CodeMoves, Error, Result};

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Lines(&'a DebugSubstitutions),
    Addresses(&'a CodeMoves),
}

pub fn transcode(
    header: &Header,
    section: &[u8],
    change: Change,
    out: &mut Vec<u8>,
    moves: &mut Moves,
) -> Result<()> {
    if header.opcode_base() <= gimli::DW_LNS_fixed_advance_pc.0 {
        return Err(Error::Unsupported("a line table without standard opcodes"));
    }
    let mut transcoder = Transcoder {
        header,
        section: reader(section),
        change,
        out,
        moves,
        read_line: FIRST_LINE,
        written_line: FIRST_LINE,
        read_address: 0,
        written_address: 0,
    };
    let mut input = header.raw_program_buf();
    transcoder.start_sequence(&input);
    while !input.is_empty() {
        transcoder.step(&mut input)?;
    }
    Ok(())
}

const FIRST_LINE: i64 = 1;

struct Transcoder<'a, 'data> {
    header: &'a Header<'data>,
    section: Reader<'a>,
    change: Change<'a>,
    out: &'a mut Vec<u8>,
    moves: &'a mut Moves,
    read_line: i64,
    written_line: i64,
    read_address: u64,
    written_address: u64,
}

impl Transcoder<'_, '_> {
    fn step(&mut self, input: &mut Reader) -> Result<()> {
        let instruction = input.slice();
        let opcode = input.read_u8()?;
        if let Some(special) = opcode.checked_sub(self.header.opcode_base()) {
            let range = self.header.line_range();
            self.read_advance((special / range).into());
            self.read_line_step(i64::from(self.header.line_base()) + i64::from(special % range));
            return self.write_row();
        }
        match DwLns(opcode) {
            DwLns(0) => return self.copy_extended(instruction, input),
            gimli::DW_LNS_copy => return self.write_row(),
            gimli::DW_LNS_advance_line => self.read_line_step(input.read_sleb128()?),
            gimli::DW_LNS_advance_pc => self.read_advance(input.read_uleb128()?),
            gimli::DW_LNS_const_add_pc => self.read_advance(self.constant_advance()),
            gimli::DW_LNS_fixed_advance_pc => {
                let advance = input.read_u16()?;
                self.read_address = self.read_address.wrapping_add(advance.into());
            }
            _ => {
                for _ in 0..self.header.standard_opcode_lengths()[usize::from(opcode) - 1] {
                    input.skip_leb128()?;
                }
                self.copy(instruction, input);
            }
        }
        Ok(())
    }

    fn read_line_step(&mut self, step: i64) {
        self.read_line = self.read_line.wrapping_add(step);
    }

    fn read_advance(&mut self, advance: u64) {
        let bytes = advance.wrapping_mul(self.header.minimum_instruction_length().into());
        self.read_address = self.read_address.wrapping_add(bytes);
    }

    /// Returns by how many instructions the output must advance to catch up.
    fn catch_up(&mut self, place: fn(&CodeMoves, u64) -> u64) -> u64 {
        let address = match self.change {
            Change::Lines(_) => self.read_address,
            Change::Addresses(code) => place(code, self.read_address).max(self.written_address),
        };
        let bytes = address.wrapping_sub(std::mem::replace(&mut self.written_address, address));
        bytes / u64::from(self.header.minimum_instruction_length())
    }

    fn start_sequence(&mut self, input: &Reader) {
        let from = input.offset_from(self.section);
        self.moves.record(from, self.out.len());
        (self.read_line, self.written_line) = (FIRST_LINE, FIRST_LINE);
        (self.read_address, self.written_address) = (0, 0);
    }

    fn constant_advance(&self) -> u64 {
        ((u8::MAX - self.header.opcode_base()) / self.header.line_range()).into()
    }

    /// Copies `instruction` up to where `input` now stands.
    fn copy(&mut self, instruction: &[u8], input: &Reader) {
        let length = instruction.len() - input.len();
        self.out.extend_from_slice(&instruction[..length]);
    }

    fn copy_extended(&mut self, instruction: &[u8], input: &mut Reader) -> Result<()> {
        let length = input.read_uleb128()?;
        let mut operands = input.split(length as usize)?;
        let opcode = DwLne(operands.read_u8()?);
        if opcode == gimli::DW_LNE_end_sequence {
            let advance = self.catch_up(CodeMoves::end);
            self.write_advance(advance);
        }
        self.copy(instruction, input);
        match opcode {
            gimli::DW_LNE_set_address => {
                let (from, to) = (
                    operands.offset_from(self.section),
                    self.out.len() - operands.len(),
                );
                self.moves.record(from, to);
                (self.read_address, self.written_address) = (operands.read_u64()?, 0);
                self.catch_up(CodeMoves::start);
                Field(to..self.out.len()).set(self.out, self.written_address)?;
            }
            gimli::DW_LNE_end_sequence => self.start_sequence(input),
            _ => {}
        }
        Ok(())
    }

    fn write_advance(&mut self, advance: u64) {
        if advance != 0 {
            self.out.push(gimli::DW_LNS_advance_pc.0);
            self.out.unsigned(advance);
        }
    }

    fn write_row(&mut self) -> Result<()> {
        let line = match self.change {
            Change::Lines(real) => real_line(self.read_line as u64, real)?.into(),
            Change::Addresses(_) => self.read_line,
        };
        let mut step = line - std::mem::replace(&mut self.written_line, line);
        let advance = self.catch_up(CodeMoves::start);
        if self.special(step, 0).is_none() {
            self.out.push(gimli::DW_LNS_advance_line.0);
            self.out.signed(std::mem::take(&mut step));
        }
        let beyond_constant = advance.wrapping_sub(self.constant_advance());
        if let Some(opcode) = self.special(step, advance) {
            self.out.push(opcode);
        } else if let Some(opcode) = self.special(step, beyond_constant) {
            self.out.extend([gimli::DW_LNS_const_add_pc.0, opcode]);
        } else {
            self.write_advance(advance);
            let opcode = self.special(step, 0);
            self.out.push(opcode.unwrap_or(gimli::DW_LNS_copy.0));
        }
        Ok(())
    }

    /// The single opcode that takes both steps and adds a row, if there is one.
    fn special(&self, line_step: i64, advance: u64) -> Option<u8> {
        let range = self.header.line_range();
        let line = u8::try_from(line_step - i64::from(self.header.line_base())).ok()?;
        let address = u8::try_from(advance).ok()?.checked_mul(range)?;
        let opcode = address.checked_add(line)?;
        opcode
            .checked_add(self.header.opcode_base())
            .filter(|_| line < range)
    }
}
