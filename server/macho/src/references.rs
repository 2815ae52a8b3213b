//! Turns symbols into references to others.

use std::collections::HashMap;

use object::{
    LittleEndian as LE, U16, U32, U64,
    macho::{self, SymbolFlags},
};

use crate::{Object, Result, narrow, section_of};

/// As in `server/llvm/cpp/x86.cpp`, which says why there are such symbols.
const STAND_IN_PREFIX: &[u8] = b"ltod.far.";
const STAND_IN_SECTION: &str = "__ltod_far";

impl Object<'_> {
    /// Replaces each stand-in for the target of a relative pointer with that target. Returns whether
    /// there were any.
    pub fn resolve_stand_ins(&mut self) -> Result<bool> {
        let Some(section) = self.find("__DATA", STAND_IN_SECTION) else {
            return Ok(false);
        };
        self.redirect(|name| Some(name.strip_prefix(STAND_IN_PREFIX)?.to_vec()))?;
        self.sections.remove(section);
        let later = self.symbols.iter_mut();
        for symbol in later.filter(|it| section_of(it) > Some(section)) {
            symbol.n_sect -= 1;
        }
        let relocations = self.sections.iter_mut().flat_map(|it| &mut it.relocations);
        for entry in relocations.filter(|it| !it.r_extern && it.r_symbolnum as usize > section) {
            entry.r_symbolnum -= 1;
        }
        Ok(true)
    }

    /// Each external symbol for which `target` has a name becomes a reference to that name.
    pub fn redirect(&mut self, target: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<()> {
        // A second entry for a name must not make a weak reference strong.
        let references = self.symbols.iter().filter(|it| section_of(it).is_none());
        let references = references.map(|it| (self.name(it).to_vec(), it.n_desc));
        let descriptions: HashMap<_, _> = references.collect();
        for index in 0..self.symbols.len() {
            let symbol = &self.symbols[index];
            let is_external = !symbol.n_type.is_stab() && symbol.n_type.is_ext();
            let Some(name) = target(self.name(symbol)).filter(|_| is_external) else {
                continue;
            };
            self.symbols[index] = crate::Symbol {
                n_strx: U32::new(LE, narrow(self.strings.len())?),
                n_type: SymbolFlags::from(macho::N_UNDF) | macho::N_EXT,
                n_sect: 0,
                n_desc: descriptions.get(&name).copied().unwrap_or(U16::default()),
                n_value: U64::default(),
            };
            self.strings.to_mut().extend(name.into_iter().chain([0]));
        }
        Ok(())
    }
}
