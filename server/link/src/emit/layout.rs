//! Where each symbol lies in the output, from the emitter's map.

use std::ops::Range;

use super::{
    map_rows::{Line, Row, lines},
    stage::{Owner, Stage},
};
use crate::read::ObjectId;

/// The map lists each entry of these sections under the name of the symbol that it leads to.
const INDIRECTIONS: [&str; 4] = [
    "\t__stubs",
    "\t__la_symbol_ptr",
    "\t__got",
    "\t__thread_ptrs",
];

pub struct Placed {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub owner: Owner,
    /// The user's object that it came from, once that is worked out.
    pub source: Option<ObjectId>,
    /// It lies in `__text`.
    pub is_code: bool,
    /// Its line among [`lines`].
    pub line: usize,
}

impl Placed {
    /// The assembler puts one at the start of each section, and the emitter may give it the size of
    /// the symbol that is there too.
    pub fn is_assemblers_label(&self) -> bool {
        self.name.starts_with("ltmp")
    }
}

/// What is live in the output, in address order.
#[derive(Default)]
pub struct Layout {
    pub symbols: Vec<Placed>,
    /// Their names are empty.
    pub strings: Vec<Placed>,
}

impl Layout {
    /// From the map as the emitter wrote it.
    pub(super) fn read(map: &str, stage: &Stage) -> Self {
        let (mut layout, mut owners, mut code) = (Layout::default(), Vec::new(), 0..0);
        let mut indirections: Vec<Range<u64>> = Vec::new();
        for (number, line) in lines(map).enumerate() {
            match line {
                Line::Other(file) if file.starts_with('[') => {
                    owners.push(stage.find(file).map_or(Owner::Other, |named| named.owner));
                }
                Line::Other(line) => match section(line) {
                    Some((place, "__TEXT\t__text")) => code = place,
                    Some((place, name)) if INDIRECTIONS.iter().any(|it| name.ends_with(it)) => {
                        indirections.push(place)
                    }
                    _ => {}
                },
                Line::Symbol(row) => match placed(&row, number, &owners, &code) {
                    Some(it) if indirections.iter().any(|place| place.contains(&it.address)) => {}
                    Some(string) if string.name.is_empty() => layout.strings.push(string),
                    symbol => layout.symbols.extend(symbol),
                },
            }
        }
        layout
    }
}

/// `None` for what was stripped.
fn placed(row: &Row, line: usize, owners: &[Owner], code: &Range<u64>) -> Option<Placed> {
    let (label, address) = (row.label(), hexadecimal(row.address)?);
    let (file, name) = label[1..].split_once("] ")?;
    Some(Placed {
        address,
        is_code: code.contains(&address),
        size: hexadecimal(row.size)?,
        owner: *owners.get(file.trim().parse::<usize>().ok()?)?,
        name: if name.starts_with("literal string: ") {
            String::new()
        } else {
            name.to_owned()
        },
        source: None,
        line,
    })
}

/// Its place, and its segment and name.
fn section(line: &str) -> Option<(Range<u64>, &str)> {
    let (address, rest) = line.split_once('\t')?;
    let (size, name) = rest.split_once('\t')?;
    let start = hexadecimal(address)?;
    Some((start..start + hexadecimal(size)?, name))
}

fn hexadecimal(cell: &str) -> Option<u64> {
    u64::from_str_radix(cell.strip_prefix("0x")?, 16).ok()
}
