//! The DWARF sections of an object.

use ltod_macho::Object;

use crate::{Result, bytes::Moves};

const SEGMENT: &str = "__DWARF";

pub trait Dwarf {
    /// The contents of a section, which are empty if there is no such section.
    fn dwarf(&self, name: &str) -> &[u8];
    fn dwarf_mut(&mut self, name: &str) -> &mut [u8];
    /// Code, data and unwind info keep their addresses. Nothing holds that of a DWARF section, so
    /// one that grows moves to the end.
    fn rewrite(&mut self, rewrite: Rewrite) -> Result<()>;
}

/// New contents for a DWARF section. A section that the object lacks stays absent.
pub struct Rewrite {
    name: &'static str,
    contents: Vec<u8>,
    /// Where its relocated fields went, if they moved.
    moves: Option<Moves>,
}

impl Rewrite {
    pub fn new(name: &'static str, contents: Vec<u8>) -> Self {
        Self {
            name,
            contents,
            moves: None,
        }
    }

    pub fn with_moves(self, moves: Moves) -> Self {
        let moves = Some(moves);
        Self { moves, ..self }
    }
}

impl Dwarf for Object<'_> {
    fn dwarf(&self, name: &str) -> &[u8] {
        self.contents(SEGMENT, name)
    }

    fn dwarf_mut(&mut self, name: &str) -> &mut [u8] {
        match self.find(SEGMENT, name) {
            Some(index) => self.sections[index].contents.to_mut(),
            None => &mut [],
        }
    }

    fn rewrite(&mut self, rewrite: Rewrite) -> Result<()> {
        let Some(index) = self.find(SEGMENT, rewrite.name) else {
            return Ok(());
        };
        let end = self.free_address()?;
        let section = &mut self.sections[index];
        if rewrite.contents.len() > section.contents.len() {
            section.address = end;
        }
        section.contents = rewrite.contents.into();
        if let Some(moves) = rewrite.moves {
            for relocation in &mut section.relocations {
                relocation.r_address = moves.follow(relocation.r_address)?;
            }
        }
        Ok(())
    }
}
