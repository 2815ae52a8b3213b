//! What emitting must know of a native object, beside its symbols.

use std::hash::BuildHasher;

use ltod_jobs::symbol_text;
use ltod_macho::{Object, address_of, section_of};
use object::{LittleEndian as LE, U32, macho, pod};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// A function's address, length and encoding, then its personality and its landing pads.
type UnwindEntry = [U32<LE>; 8];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Particulars {
    pub frames: Vec<Frame>,
    /// The sections that hold such functions, and that are not marked as code.
    pub unmarked_code: Vec<u8>,
    /// Each alias of a symbol that the object does not define, and that symbol.
    pub indirect_symbols: Vec<(String, String)>,
    /// The symbols whose atom has another at a different address.
    pub sharing_atoms: Vec<String>,
    /// Of the language. 0 without Swift.
    pub swift_version: u16,
    pub has_debug_info: bool,
}

/// One name of a function that has an unwind entry.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Frame {
    /// By [`Frame::hash`].
    pub name: u64,
    pub length: u32,
    pub encoding: u32,
}

impl Frame {
    pub fn hash(name: &str) -> u64 {
        FxBuildHasher.hash_one(name)
    }
}

impl Particulars {
    pub fn of(object: &Object) -> Self {
        let indirect = object.indirect_symbols();
        let mut particulars = Self {
            indirect_symbols: indirect
                .map(|it| (symbol_text(it.0), symbol_text(it.1)))
                .collect(),
            sharing_atoms: object.names_sharing_atoms().map(symbol_text).collect(),
            swift_version: swift_version(object).unwrap_or(0),
            has_debug_info: !object.contents("__DWARF", "__debug_info").is_empty(),
            ..Self::default()
        };
        let entries = unwind_entries(object);
        // A relocatable link can leave several locals of one name.
        let (mut seen, mut repeated) = (FxHashSet::default(), FxHashSet::default());
        for symbol in object.symbols.iter().filter(|_| !entries.is_empty()) {
            let Some(section) = section_of(symbol) else {
                continue;
            };
            let name = Frame::hash(&symbol_text(object.name(symbol)));
            if !seen.insert(name) {
                repeated.insert(name);
            }
            let Some(&(length, encoding)) = entries.get(&(section, address_of(symbol))) else {
                continue;
            };
            particulars.frames.push(Frame {
                name,
                length,
                encoding,
            });
            let is_marked = object
                .sections
                .get(section)
                .is_none_or(|it| it.is_pure_code());
            if !is_marked && !particulars.unmarked_code.contains(&(section as u8)) {
                particulars.unmarked_code.push(section as u8);
            }
        }
        particulars
            .frames
            .retain(|frame| !repeated.contains(&frame.name));
        particulars
    }
}

fn swift_version(object: &Object) -> Option<u16> {
    let mut segments = ["__DATA", "__DATA_CONST"].into_iter();
    let info =
        segments.find_map(|segment| object.contents(segment, "__objc_imageinfo").get(6..))?;
    Some(u16::from_le_bytes(*info.first_chunk()?))
}

/// The length and the encoding of each function, by its section and its address.
fn unwind_entries(object: &Object) -> FxHashMap<(usize, u64), (u32, u32)> {
    let Some(table) = object.find("__LD", "__compact_unwind") else {
        return FxHashMap::default();
    };
    let table = &object.sections[table];
    let entry = |function: &macho::RelocationInfo| {
        let fields = table.contents.get(function.r_address as usize..)?;
        let (fields, _): (&UnwindEntry, _) = pod::from_bytes(fields).ok()?;
        let [low, high, length, encoding, ..] = fields.map(|word| word.get(LE));
        let address = u64::from(high) << 32 | u64::from(low);
        let place = match function.r_extern {
            true => {
                let symbol = object.symbols.get(function.r_symbolnum as usize)?;
                (
                    section_of(symbol)?,
                    address_of(symbol).wrapping_add(address),
                )
            }
            false => ((function.r_symbolnum as usize).checked_sub(1)?, address),
        };
        (length != 0 && encoding != 0).then_some((place, (length, encoding)))
    };
    let relocations = table.relocations.iter();
    let functions =
        relocations.filter(|it| (it.r_address as usize).is_multiple_of(size_of::<UnwindEntry>()));
    functions.filter_map(entry).collect()
}
