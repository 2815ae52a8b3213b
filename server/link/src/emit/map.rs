//! The link map, with the user's names and without the shards' aliases.

use ltod_shared::SHARD_ALIAS_MARK;

use super::messages::{Translator, without_aliases};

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

pub fn translate(map: &str, translator: &Translator) -> String {
    let mut text = String::with_capacity(map.len());
    let mut lines = map.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(mut row) = Row::parse(line) {
            while let Some(merged) = lines.peek().and_then(|next| row.merge(Row::parse(next)?)) {
                row = merged;
                lines.next();
            }
            let symbol = if row.is_alias() {
                without_aliases(row.symbol)
            } else {
                row.symbol.into()
            };
            text.extend([row.address, "\t", row.size, "\t", &symbol]);
        } else if line.starts_with("# Path: ") {
            text.extend(["# Path: ", &translator.program.options.output]);
        } else {
            text += &translator.text(line);
        }
        text.push('\n');
    }
    text
}
