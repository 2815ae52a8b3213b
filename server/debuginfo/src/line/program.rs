//! The instructions of one line table. Those that step the line or the address are encoded anew,
//! and all others are copied, so every row keeps its address and its flags.

use gimli::{DwLne, DwLns, Reader as _};
use ltod_jobs::DebugSubstitutions;

use super::Header;
use crate::bytes::{Moves, Output, Reader, reader};
use crate::placeholder::real_line;
use crate::{Error, Result};

pub fn restore(
    header: &Header,
    section: &[u8],
    substitutions: &DebugSubstitutions,
    out: &mut Vec<u8>,
    moves: &mut Moves,
) -> Result<()> {
    if header.opcode_base() <= gimli::DW_LNS_fixed_advance_pc.0 {
        return Err(Error::Unsupported("a line table without standard opcodes"));
    }
    let mut transcoder = Transcoder {
        header,
        section: reader(section),
        substitutions,
        out,
        moves,
        read_line: FIRST_LINE,
        written_line: FIRST_LINE,
        advance: 0,
    };
    let mut input = header.raw_program_buf();
    while !input.is_empty() {
        transcoder.step(&mut input)?;
    }
    Ok(())
}

const FIRST_LINE: i64 = 1;

struct Transcoder<'a, 'data> {
    header: &'a Header<'data>,
    section: Reader<'a>,
    substitutions: &'a DebugSubstitutions,
    out: &'a mut Vec<u8>,
    moves: &'a mut Moves,
    read_line: i64,
    written_line: i64,
    /// How far the address has advanced in the input, but not yet in the output.
    advance: u64,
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
                input.skip(2)?;
                self.copy(instruction, input);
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
        self.advance = self.advance.wrapping_add(advance);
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
        self.write_advance();
        self.copy(instruction, input);
        match opcode {
            gimli::DW_LNE_set_address => {
                let from = operands.offset_from(self.section);
                self.moves.record(from, self.out.len() - operands.len());
            }
            gimli::DW_LNE_end_sequence => {
                (self.read_line, self.written_line) = (FIRST_LINE, FIRST_LINE);
            }
            _ => {}
        }
        Ok(())
    }

    fn write_advance(&mut self) {
        if self.advance != 0 {
            self.out.push(gimli::DW_LNS_advance_pc.0);
            self.out.unsigned(std::mem::take(&mut self.advance));
        }
    }

    fn write_row(&mut self) -> Result<()> {
        let line = i64::from(real_line(self.read_line as u64, self.substitutions)?);
        let mut step = line - std::mem::replace(&mut self.written_line, line);
        if self.special(step, 0).is_none() {
            self.out.push(gimli::DW_LNS_advance_line.0);
            self.out.signed(std::mem::take(&mut step));
        }
        let beyond_constant = self.advance.wrapping_sub(self.constant_advance());
        if let Some(opcode) = self.special(step, self.advance) {
            self.out.push(opcode);
        } else if let Some(opcode) = self.special(step, beyond_constant) {
            self.out.extend([gimli::DW_LNS_const_add_pc.0, opcode]);
        } else {
            self.write_advance();
            let opcode = self.special(step, 0);
            self.out.push(opcode.unwrap_or(gimli::DW_LNS_copy.0));
        }
        self.advance = 0;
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
