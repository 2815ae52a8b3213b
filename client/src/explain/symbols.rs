//! What LTO did with each global symbol that bitcode defines, and why.

use ltod_proto::{LinkRecord, RecordedSymbol, SymbolFate};
use serde::Serialize;

use crate::names;

#[derive(Default, Serialize)]
pub struct Symbols {
    pub kept: Vec<Symbol>,
    pub internalized: Vec<Symbol>,
    pub removed: Vec<Symbol>,
}

#[derive(Serialize)]
pub struct Symbol {
    pub name: String,
    pub source_name: String,
    pub defined_in: String,
    pub reason: String,
}

impl Symbols {
    pub fn of(account: &LinkRecord) -> Self {
        let mut symbols = Self::default();
        let readable = names::readable(account.symbols.iter().map(|it| &*it.name));
        for (symbol, source_name) in account.symbols.iter().zip(readable) {
            let list = match symbol.fate() {
                SymbolFate::Removed => &mut symbols.removed,
                SymbolFate::Internalized => &mut symbols.internalized,
                _ => &mut symbols.kept,
            };
            list.push(Symbol {
                name: symbol.name.clone(),
                source_name,
                defined_in: input_name(account, Some(symbol.input)).to_owned(),
                reason: reason(account, symbol),
            });
        }
        symbols
    }

    /// Each list, under the word for it.
    pub fn by_fate(&self) -> [(&'static str, &[Symbol]); 3] {
        [
            ("kept", &self.kept),
            ("internalized", &self.internalized),
            ("removed", &self.removed),
        ]
    }
}

pub fn input_name(account: &LinkRecord, index: Option<u32>) -> &str {
    let input = index.and_then(|index| account.inputs.get(index as usize));
    input.map_or("the linker", |input| &input.name)
}

pub fn reason(account: &LinkRecord, symbol: &RecordedSymbol) -> String {
    let reason = match symbol.fate() {
        SymbolFate::Removed => "it was inlined wherever it was used, or never used",
        SymbolFate::Internalized => "only bitcode uses it",
        SymbolFate::EntryPoint => "it is the entry point",
        SymbolFate::Exported => "it is exported",
        SymbolFate::CommandLine => "the command line names it",
        SymbolFate::RuntimeCall => "code generation added a call to it",
        SymbolFate::Native => {
            let user = input_name(account, symbol.user);
            return format!("it is referenced from the native object {user}");
        }
    };
    reason.to_owned()
}

pub fn fate_name(fate: SymbolFate) -> &'static str {
    match fate {
        SymbolFate::Removed => "removed",
        SymbolFate::Internalized => "internalized",
        _ => "kept",
    }
}
