//! What LTO did with each global symbol that bitcode defines, and why.

use ltod_proto::{LinkRecord, RecordedSymbol, SymbolFate};
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Symbols {
    pub kept: Vec<Symbol>,
    pub internalized: Vec<Symbol>,
    pub removed: Vec<Symbol>,
}

#[derive(Serialize)]
pub struct Symbol {
    pub name: String,
    pub defined_in: String,
    pub reason: String,
}

impl Symbols {
    pub fn of(record: &LinkRecord) -> Self {
        let mut symbols = Self::default();
        for symbol in &record.symbols {
            let list = match symbol.fate() {
                SymbolFate::Removed => &mut symbols.removed,
                SymbolFate::Internalized => &mut symbols.internalized,
                _ => &mut symbols.kept,
            };
            list.push(Symbol {
                name: symbol.name.clone(),
                defined_in: input_name(record, Some(symbol.input)).to_owned(),
                reason: reason(record, symbol),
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

fn input_name(record: &LinkRecord, index: Option<u32>) -> &str {
    let input = index.and_then(|index| record.inputs.get(index as usize));
    input.map_or("the linker", |input| &input.name)
}

fn reason(record: &LinkRecord, symbol: &RecordedSymbol) -> String {
    let reason = match symbol.fate() {
        SymbolFate::Removed => "it was inlined wherever it was used, or never used",
        SymbolFate::Internalized => "only bitcode uses it",
        SymbolFate::EntryPoint => "it is the entry point",
        SymbolFate::Exported => "it is exported",
        SymbolFate::CommandLine => "the command line names it",
        SymbolFate::RuntimeCall => "code generation added a call to it",
        SymbolFate::Native => {
            let user = input_name(record, symbol.user);
            return format!("it is referenced from the native object {user}");
        }
    };
    reason.to_owned()
}

/// One sentence on a symbol, which may be given without its leading underscore.
pub fn why(record: &LinkRecord, wanted: &str) -> Option<String> {
    let symbols = Symbols::of(record);
    [wanted.to_owned(), format!("_{wanted}")]
        .iter()
        .find_map(|name| {
            for (fate, list) in symbols.by_fate() {
                if let Some(Symbol {
                    defined_in, reason, ..
                }) = list.iter().find(|symbol| symbol.name == *name)
                {
                    return Some(format!("{name}, from {defined_in}, was {fate}: {reason}."));
                }
            }
            let function = record
                .functions
                .iter()
                .find(|function| function.name == *name)?;
            let origin = input_name(record, function.input);
            Some(match function.through_lto {
                true => format!("{name}, from {origin}, is local, and LTO left it as a function."),
                false => format!("{name}, from {origin}, is native code, which LTO cannot touch."),
            })
        })
}
