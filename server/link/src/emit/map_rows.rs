//! The lines of the emitter's map, without the shards' aliases.

use std::borrow::Cow;

use ltod_shared::SHARD_ALIAS_MARK;

use crate::diagnostics::without_aliases;

/// `address\tsize\t[file] name`.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub address: &'a str,
    pub size: &'a str,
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

    pub fn label(&self) -> Cow<'a, str> {
        match self.is_alias() {
            true => without_aliases(self.symbol),
            false => self.symbol.into(),
        }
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

pub enum Line<'a> {
    Symbol(Row<'a>),
    Other(&'a str),
}

pub fn lines(map: &str) -> impl Iterator<Item = Line<'_>> {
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
