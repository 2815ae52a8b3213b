//! What LTO is told about each symbol of each module.

use ltod_jobs::{Resolution, Symbol, SymbolKind};
use ltod_shared::ld64::flag;
use rustc_hash::FxHashSet;

use super::table::{Definition, State, Strength, Table};
use crate::{
    options::{Kind, Options},
    read::ObjectId,
};

/// With Apple's linker, each of these has LTO keep an executable's globals.
const KEEP_GLOBALS: [flag::Name; 3] = [
    flag::EXPORT_DYNAMIC,
    flag::UNEXPORTED_SYMBOL,
    flag::UNEXPORTED_SYMBOLS_LIST,
];

pub struct Judge<'a> {
    table: &'a Table<'a>,
    options: &'a Options,
    exports_everything: bool,
    interposable: bool,
    /// The modules that have been judged.
    judged: FxHashSet<ObjectId>,
}

impl<'a> Judge<'a> {
    pub fn new(table: &'a Table<'a>, options: &'a Options) -> Self {
        let is_library = options.kind != Kind::Executable;

        Self {
            table,
            options,
            exports_everything: is_library || KEEP_GLOBALS.iter().any(|flag| options.has(*flag)),
            interposable: options.has(flag::INTERPOSABLE) || (is_library && options.is_flat()),
            judged: FxHashSet::default(),
        }
    }

    /// Modules must come in link order.
    pub fn module(&mut self, module: ObjectId, symbols: &[Symbol]) -> Vec<Resolution> {
        let resolutions = symbols.iter().map(|symbol| self.symbol(module, symbol));
        let resolutions = resolutions.collect();
        self.judged.insert(module);
        resolutions
    }

    fn symbol(&self, module: ObjectId, symbol: &Symbol) -> Resolution {
        let slot = self.table.get(&symbol.name);
        let mut resolution = Resolution {
            visible_to_native: slot.native,
            ..Resolution::default()
        };
        let State::Defined(definition) = slot.state else {
            return resolution;
        };
        // lld forgets a definition once its module is handed over. That only withholds a hint
        // from later modules, but the code is the same as lld's only with the same hints.
        if (definition.owner).is_some_and(|owner| self.judged.contains(&owner)) {
            return resolution;
        }
        let relocatable = self.options.kind == Kind::Relocatable;
        let listed = self.options.exports.lists(&symbol.name);
        let hidden = self.is_hidden(&symbol.name, definition, listed);
        resolution.prevailing =
            symbol.kind != SymbolKind::Undefined && definition.owner == Some(module);
        resolution.exported = !hidden && (self.exports_everything || listed);
        resolution.visible_to_native |=
            resolution.prevailing && (resolution.exported || relocatable);
        resolution.final_in_image = match definition.strength {
            Strength::Common { .. } => !relocatable,
            Strength::Weak => hidden && !relocatable && !self.can_be_interposed(definition),
            Strength::Strong => !self.can_be_interposed(definition),
        };
        resolution
    }

    fn is_hidden(&self, name: &str, definition: Definition, listed: bool) -> bool {
        match definition.strength {
            // lld applies the export lists to common symbols only after LTO.
            Strength::Common { .. } => definition.hidden,
            _ if listed => !definition.can_be_exported,
            _ => definition.hidden || self.options.exports.hides(name),
        }
    }

    fn can_be_interposed(&self, definition: Definition) -> bool {
        self.interposable && !definition.hidden
    }
}
