//! The link map, with the user's names and without the shards' aliases.

use std::{borrow::Cow, ops::Range};

use ltod_proto::Savings;
use ltod_shared::SHARD_ALIAS_MARK;

use super::{
    messages::Translator,
    stage::{Owner, Stage},
};
use crate::diagnostics::without_aliases;

/// The map lists each entry of these sections under the name of the symbol that it leads to.
const INDIRECTIONS: [&str; 4] = [
    "\t__stubs",
    "\t__la_symbol_ptr",
    "\t__got",
    "\t__thread_ptrs",
];

/// `address\tsize\t[file] name`.
#[derive(Clone, Copy)]
struct Row<'a> {
    address: &'a str,
    size: &'a str,
    symbol: &'a str,
}

impl<'a> Row<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let mut cells = line.splitn(3, '\t');
        let row = Self {
            address: cells.next()?,
            size: cells.next()?,
            symbol: cells.next()?,
        };
        row.symbol.starts_with('[').then_some(row)
    }

    fn is_alias(&self) -> bool {
        self.symbol.contains(SHARD_ALIAS_MARK) && !self.symbol.contains("] literal string: ")
    }

    fn label(&self) -> Cow<'a, str> {
        match self.is_alias() {
            true => without_aliases(self.symbol),
            false => self.symbol.into(),
        }
    }

    /// `None` for what was stripped, and for strings.
    fn placed(&self, owners: &[Owner], code: &Range<u64>) -> Option<Placed> {
        let label = self.label();
        let (file, name) = label[1..].split_once("] ")?;
        if name.starts_with("literal string: ") {
            return None;
        }
        let address = hexadecimal(self.address)?;
        Some(Placed {
            address,
            is_code: code.contains(&address),
            size: hexadecimal(self.size)?,
            owner: *owners.get(file.trim().parse::<usize>().ok()?)?,
            name: name.to_owned(),
        })
    }

    /// One row for a symbol and its alias. The emitter gives the size to either.
    fn merge(self, next: Self) -> Option<Self> {
        let (real, alias) = if next.is_alias() {
            (self, next)
        } else {
            (next, self)
        };
        let same_place = match self.address.starts_with("0x") {
            true => self.address == next.address,
            false => without_aliases(alias.symbol) == real.symbol,
        };
        let size = self.size.max(next.size);
        (alias.is_alias() && same_place).then_some(Self { size, ..real })
    }
}

enum Line<'a> {
    Symbol(Row<'a>),
    Other(&'a str),
}

fn lines(map: &str) -> impl Iterator<Item = Line<'_>> {
    let mut lines = map.lines().peekable();
    std::iter::from_fn(move || {
        let line = lines.next()?;
        let Some(mut row) = Row::parse(line) else {
            return Some(Line::Other(line));
        };
        while let Some(merged) = lines.peek().and_then(|next| row.merge(Row::parse(next)?)) {
            row = merged;
            lines.next();
        }
        Some(Line::Symbol(row))
    })
}

pub fn translate(map: &str, translator: &Translator, savings: &Savings) -> String {
    let mut text = String::with_capacity(map.len());
    for line in lines(map) {
        match line {
            Line::Symbol(row) => text.extend([row.address, "\t", row.size, "\t", &row.label()]),
            Line::Other(line) if line.starts_with("# Path: ") => {
                text.extend(["# Path: ", &translator.program.options.output]);
            }
            Line::Other(line) => text += &translator.text(line),
        }
        text.push('\n');
    }
    for sentence in savings.sentences() {
        text.extend(["# ", &sentence, "\n"]);
    }
    text
}

pub struct Placed {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub owner: Owner,
    /// It lies in `__text`.
    pub is_code: bool,
}

/// The output's live symbols, in address order.
#[derive(Default)]
pub struct Layout {
    pub symbols: Vec<Placed>,
}

impl Layout {
    /// From the map as the emitter wrote it.
    pub(super) fn read(map: &str, stage: &Stage) -> Self {
        let (mut layout, mut owners, mut code) = (Layout::default(), Vec::new(), 0..0);
        let mut indirections: Vec<Range<u64>> = Vec::new();
        for line in lines(map) {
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
                Line::Symbol(row) => {
                    let is_itself =
                        |it: &Placed| !indirections.iter().any(|place| place.contains(&it.address));
                    layout
                        .symbols
                        .extend(row.placed(&owners, &code).filter(is_itself));
                }
            }
        }
        layout
    }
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
