//! Debug info as sentences that hold for any correct link of the same program.

use std::collections::{BTreeSet, HashMap};
use std::iter::successors;

use super::read::{DebugInfo, Entry, Row};
use crate::Symbol;

pub fn gather(info: &DebugInfo, symbols: &[Symbol]) -> BTreeSet<String> {
    let mut first_rows = HashMap::new();
    for row in info.rows.iter().filter(|row| !row.ends_sequence) {
        first_rows.entry(row.address).or_insert(row);
    }
    let program = Program {
        info,
        symbols,
        first_rows,
    };
    let entries = info.entries.values();
    entries.flat_map(|entry| program.facts(entry)).collect()
}

struct Program<'a> {
    info: &'a DebugInfo,
    /// In address order.
    symbols: &'a [Symbol],
    first_rows: HashMap<u64, &'a Row>,
}

impl<'a> Program<'a> {
    fn facts(&self, entry: &'a Entry) -> Vec<String> {
        let parent = self.parent(entry);
        let is_global = parent.is_some_and(|it| it.tag == gimli::DW_TAG_compile_unit);
        match (entry.tag, entry.address) {
            (gimli::DW_TAG_subprogram, Some(address)) => {
                let mut facts = self.definition("function", entry);
                let row = self.first_rows.get(&address);
                let start = row.map(|row| place(row.file.as_deref(), Some(row.line)));
                let name = self.name(entry);
                facts.extend(start.map(|start| format!("function {name} starts at {start}")));
                facts
            }
            (gimli::DW_TAG_variable, Some(_)) => self.definition("variable", entry),
            (gimli::DW_TAG_variable, None) if is_global && entry.value.is_some() => {
                self.definition("variable", entry)
            }
            (gimli::DW_TAG_enumeration_type, _) => self.definition("enum", entry),
            (gimli::DW_TAG_enumerator, _) => Vec::from_iter(self.enumerator(entry)),
            (gimli::DW_TAG_inlined_subroutine, _) => vec![self.frame(entry)],
            _ => Vec::new(),
        }
    }

    fn definition(&self, kind: &str, entry: &'a Entry) -> Vec<String> {
        let name = self.name(entry);
        let file = self.origins(entry).find_map(|it| it.file.as_deref());
        let line = self.origins(entry).find_map(|it| it.line);
        let declared = format!("{kind} {name} is declared at {}", place(file, line));
        let symbols = entry.address.into_iter().flat_map(|it| self.symbols_at(it));
        // Which variable comes first in a pool of the code generator's is no fact about the source.
        let symbols = symbols.filter(|symbol| !symbol.contains("_MergedGlobals"));
        let symbols = symbols.map(|symbol| format!("{kind} {name} is the symbol {symbol}"));
        symbols.chain([declared]).collect()
    }

    fn enumerator(&self, entry: &'a Entry) -> Option<String> {
        let owner = self.name(self.parent(entry)?);
        let (name, value) = (entry.name.as_ref()?, entry.value?);
        Some(format!("enum {owner} has {name} = {value}"))
    }

    fn frame(&self, entry: &'a Entry) -> String {
        let callers = successors(self.parent(entry), |it| self.parent(it)).filter(|it| {
            [gimli::DW_TAG_subprogram, gimli::DW_TAG_inlined_subroutine].contains(&it.tag)
        });
        let callers: Vec<_> = callers.map(|caller| self.name(caller)).collect();
        format!(
            "frame {} is inlined into {} at {}:{}",
            self.name(entry),
            callers.join(" in "),
            place(entry.file.as_deref(), entry.line),
            entry.column.unwrap_or(0)
        )
    }

    /// Qualified by the namespaces, types and functions around its declaration.
    fn name(&self, entry: &'a Entry) -> String {
        let declaration = |entry| self.origins(entry).last();
        let scopes = successors(declaration(entry), |it| declaration(self.parent(it)?));
        let scopes = scopes.filter(|it| it.tag != gimli::DW_TAG_compile_unit);
        let mut names: Vec<_> = scopes.filter_map(|it| it.name.as_deref()).collect();
        names.reverse();
        names.join("::")
    }

    fn symbols_at(&self, address: u64) -> impl Iterator<Item = &str> {
        let first = self.symbols.partition_point(|it| it.address < address);
        let symbols = self.symbols[first..].iter();
        let symbols = symbols.take_while(move |it| it.address == address);
        symbols.map(|symbol| without_counter(&symbol.name))
    }

    fn parent(&self, entry: &Entry) -> Option<&'a Entry> {
        self.info.entries.get(&entry.parent?)
    }

    fn origins(&self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        successors(Some(entry), |it| self.info.entries.get(&it.origin?))
    }
}

/// LTO numbers the locals whose names collide.
fn without_counter(mut symbol: &str) -> &str {
    while let Some((name, counter)) = symbol.rsplit_once('.')
        && counter.parse::<u32>().is_ok()
    {
        symbol = name;
    }
    symbol
}

fn place(file: Option<&str>, line: Option<u64>) -> String {
    format!("{}:{}", file.unwrap_or("?"), line.unwrap_or(0))
}
