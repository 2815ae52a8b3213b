//! The lists of public names that `-gpubnames` and `-ggnu-pubnames` ask for. They hold qualified
//! names inline, so a placeholder may be a part of one.

use gimli::Reader as _;
use ltod_jobs::DebugSubstitutions;

use crate::Result;
use crate::bytes::{Output, read_contribution, reader};
use crate::text::restore_bytes;

/// The version, and the unit's offset and length.
const HEADER_SIZE: usize = 10;

pub fn restore(
    section: &[u8],
    has_flags: bool,
    substitutions: &DebugSubstitutions,
) -> Result<Vec<u8>> {
    let mut restored = Vec::with_capacity(section.len());
    let mut input = reader(section);
    while !input.is_empty() {
        let mut set = read_contribution(&mut input)?;
        restored.counted(|out| {
            out.extend_from_slice(&set.split(HEADER_SIZE)?);
            while let entry @ 1.. = set.read_u32()? {
                out.word(entry);
                out.extend_from_slice(&set.split(has_flags.into())?);
                let name = set.read_null_terminated_slice()?;
                out.string(&restore_bytes(&name, substitutions));
            }
            out.word(0);
            Ok(())
        })?;
    }
    Ok(restored)
}
