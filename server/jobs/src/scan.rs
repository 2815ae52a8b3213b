//! What resolution needs to know of a bitcode file.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModuleSymbols {
    pub triple: String,
    pub thin: bool,
    /// It has type tests or a split LTO unit, so its vtables must meet all the others.
    pub tests_types: bool,
    /// In the order in which `llvm::lto::LTO` wants their resolutions.
    pub symbols: Vec<Symbol>,
    /// Autolink hints, such as `["-framework", "Foundation"]`.
    pub linker_options: Vec<Vec<String>>,
    /// Holds an Objective-C category or Swift metadata, so `-ObjC` loads it from an archive.
    pub has_categories: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    /// As in a Mach-O symbol table, with the leading underscore. See [`symbol_text`](crate::symbol_text).
    pub name: String,
    pub kind: SymbolKind,
    /// A weak definition or a weak reference.
    pub weak: bool,
    pub hidden: bool,
    /// A weak definition whose address nobody compares, so that it need not be exported.
    pub can_be_hidden: bool,
    /// A weak definition that promises to equal every other of its name.
    pub one_definition_rule: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SymbolKind {
    Undefined,
    Defined,
    Common { size: u64 },
}
