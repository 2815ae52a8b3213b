//! The sizes of functions in the debug map.

use anyhow::Result;
use ltod_shared::image::{commands, edit_symbols};
use object::{
    LittleEndian as LE, macho,
    read::macho::{Section, Segment},
};

/// The emitter measures a function up to the next symbol, so one with a shard's alias at the same
/// address gets no size. Gives it the distance to the next other address.
pub fn fill_in(binary: &mut [u8]) -> Result<()> {
    let boundaries = boundaries(binary)?;
    let mut start = None;
    // A function has two entries: one in a section with its address, then one with its size.
    edit_symbols(binary, |symbol, _| {
        if symbol.n_type.stab() != Some(macho::N_FUN) {
            return;
        }
        let value = symbol.n_value.get(LE);
        if symbol.n_sect != macho::NO_SECT {
            start = Some(value);
        } else if let Some(start) = start.take().filter(|_| value == 0) {
            let next = boundaries.partition_point(|address| *address <= start);
            let size = boundaries.get(next).map_or(0, |end| end - start);
            symbol.n_value.set(LE, size);
        }
    })
}

/// The address of each symbol and of each section's end, in order.
fn boundaries(binary: &mut [u8]) -> Result<Vec<u64>> {
    let mut addresses = Vec::new();
    for command in commands(binary)? {
        if let Some((segment, sections)) = command.segment_64()? {
            let sections = segment.sections(LE, sections)?.iter();
            addresses.extend(sections.map(|it| it.addr(LE).saturating_add(it.size(LE))));
        }
    }
    edit_symbols(binary, |symbol, _| {
        if symbol.n_sect != macho::NO_SECT && !symbol.n_type.is_stab() {
            addresses.push(symbol.n_value.get(LE));
        }
    })?;
    addresses.sort_unstable();
    Ok(addresses)
}
