//! Which archive members load, which definitions prevail, and what LTO must keep. No I/O.

mod loader;
mod messages;
mod order;
mod table;
#[cfg(test)]
mod tests;
mod verdicts;

use std::collections::BTreeSet;

use ltod_jobs::{Resolution, Symbol, SymbolKind};

pub use order::Part;

use self::{
    loader::Loader,
    table::{State, Strength},
    verdicts::Judge,
};
use ltod_shared::ld64::flag;

use crate::{
    options::{Kind, Options},
    read::{Entry, Inputs, ObjectId},
};

pub const SELECTOR_STUB: &str = "_objc_msgSend$";
pub const CLASS_STUB: &str = "_objc_msgSendClass$";
pub const MADE_BY_THE_EMITTER: [&str; 3] = [SELECTOR_STUB, "section$", "segment$"];

/// The selector and the class's symbol in the name of a class message's stub.
pub fn class_stub(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix(CLASS_STUB)?;
    let (selector, class) = rest.split_at(rest.find(loader::OBJC_CLASS_PREFIX)?);
    Some((selector.strip_suffix('$')?, class))
}

pub struct Loaded {
    pub object: ObjectId,
    /// For an archive member, the symbol or flag that loaded it.
    pub reason: Option<String>,
}

pub struct Duplicate {
    pub symbol: String,
    pub objects: [ObjectId; 2],
    /// The one that gives way, where that is no error.
    pub overruled: Option<ObjectId>,
}

/// A bitcode object in the link.
#[derive(Clone)]
pub struct Module {
    pub object: ObjectId,
    /// One for each of its symbols.
    pub resolutions: Vec<Resolution>,
}

pub struct Resolved {
    /// Every object in the link, in link order.
    pub loaded: Vec<Loaded>,
    pub modules: Vec<Module>,
    /// The native code, in the order in which the emitter must see it.
    pub parts: Vec<Part>,
    pub duplicates: Vec<Duplicate>,
    /// Libraries that native code binds to.
    pub used_libraries: BTreeSet<usize>,
    /// Symbols that are hidden because their definition is from a `-load_hidden` archive.
    pub hidden_symbols: BTreeSet<String>,
    /// Weak definitions of native code that bitcode has too, and does not hide.
    pub revealed_symbols: BTreeSet<String>,
    /// The stubs of class messages that native code calls.
    pub class_stubs: BTreeSet<String>,
    /// In a flat namespace: symbols of libraries that the output loads only through others.
    pub indirect_imports: BTreeSet<String>,
    /// A symbol that the output of LTO refers to, and that nothing defines.
    pub undefined: Option<String>,
}

/// `generated` holds the symbols that the output of LTO refers to, once there is any.
pub fn resolve(inputs: &Inputs, options: &Options, generated: &BTreeSet<String>) -> Resolved {
    let mut loader = Loader::new(inputs, options.has(flag::DEAD_STRIP));
    options.roots.iter().for_each(|root| loader.require(root));
    inputs.entries.iter().for_each(|entry| loader.add(entry));
    (inputs.libraries.implicit()).for_each(|library| loader.add(&Entry::Library(library)));
    for (name, hidden) in header_symbols(options.kind) {
        loader.provide(name, *hidden);
    }
    for alias in &options.aliases {
        loader.provide(&alias.name, false);
    }
    generated.iter().for_each(|name| loader.require(name));
    let class_stubs = require_classes(&mut loader, inputs, generated);
    if !class_stubs.is_empty() || uses_selector_stubs(inputs, &loader.order, generated) {
        loader.require("_objc_msgSend");
    }

    let (table, loaded) = (&loader.table, &loader.order);
    let objects = || {
        loaded
            .iter()
            .map(|at| (at.object, &inputs.objects[at.object]))
    };
    let mut judge = Judge::new(table, options);
    let modules = objects().filter(|(_, object)| object.is_bitcode());
    let modules = modules.map(|(id, object)| Module {
        object: id,
        resolutions: judge.module(id, &object.table().symbols),
    });
    let used_libraries = table.slots().filter_map(|slot| match slot.state {
        State::Dylib { library, .. } if slot.native => Some(library),
        _ => None,
    });
    let hidden_symbols = objects().filter(|(_, object)| object.hidden).flat_map(|(id, object)| {
        let names = object.table().symbols.iter().map(|symbol| &symbol.name);
        names.filter(move |name| {
            matches!(table.get(name).state, State::Defined(won) if won.owner == Some(id) && won.hidden)
        })
    });
    let is_revealed = |symbol: &&Symbol| {
        let is_native = |owner: ObjectId| !inputs.objects[owner].is_bitcode();
        let is_visible = symbol.weak && !symbol.hidden && !symbol.can_be_hidden;
        is_visible
            && symbol.kind == SymbolKind::Defined
            && matches!(table.get(&symbol.name).state, State::Defined(won)
                if won.strength == Strength::Weak && !won.hidden && won.owner.is_some_and(is_native))
    };
    let revealed_symbols = (objects().filter(|(_, object)| object.is_bitcode()))
        .flat_map(|(_, object)| object.table().symbols.iter().filter(is_revealed));
    let reachable = options
        .is_flat()
        .then(|| inputs.libraries.reachable_exports());
    let indirect_imports: BTreeSet<_> = (reachable.into_iter().flatten())
        .filter(|name| matches!(table.get(name).state, State::Undefined))
        .map(String::from)
        .collect();
    let is_undefined = |name: &&String| {
        matches!(table.get(name).state, State::Undefined)
            && !class_stubs.contains(*name)
            && !indirect_imports.contains(*name)
            && !MADE_BY_THE_EMITTER.iter().any(|it| name.starts_with(it))
            && !options
                .flags
                .values(flag::CAPITAL_U)
                .any(|allowed| allowed == *name)
    };
    Resolved {
        undefined: generated.iter().find(is_undefined).cloned(),
        modules: modules.collect(),
        class_stubs,
        indirect_imports,
        parts: order::parts(inputs, loaded, table, &loader.duplicates),
        used_libraries: used_libraries.collect(),
        hidden_symbols: hidden_symbols.cloned().collect(),
        revealed_symbols: revealed_symbols.map(|it| it.name.clone()).collect(),
        duplicates: loader.duplicates,
        loaded: loader.order,
    }
}

/// A class message's stub refers to its class. Returns the stubs that are to be made.
fn require_classes<'a>(
    loader: &mut Loader<'a>,
    inputs: &'a Inputs,
    generated: &'a BTreeSet<String>,
) -> BTreeSet<String> {
    let mut stubs = BTreeSet::new();
    let mut require = |loader: &mut Loader<'a>, name: &'a String, is_native: bool| {
        if let Some((_, class)) = class_stub(name)
            && matches!(loader.table.get(name).state, State::Undefined)
        {
            loader.require(class);
            stubs.extend(is_native.then(|| name.clone()));
        }
    };
    generated
        .iter()
        .for_each(|name| require(loader, name, true));
    let mut next = 0;
    while let Some(loaded) = loader.order.get(next) {
        let object = &inputs.objects[loaded.object];
        for symbol in &object.table().symbols {
            require(loader, &symbol.name, !object.is_bitcode());
        }
        next += 1;
    }
    stubs
}

/// The names that the emitter gives the Mach-O header, and whether each is hidden.
fn header_symbols(kind: Kind) -> &'static [(&'static str, bool)] {
    match kind {
        Kind::Executable => &[("__mh_execute_header", false), ("___dso_handle", true)],
        Kind::Dylib => &[("__mh_dylib_header", true), ("___dso_handle", true)],
        Kind::Bundle => &[("__mh_bundle_header", true), ("___dso_handle", true)],
        Kind::Relocatable => &[],
    }
}

/// The emitter writes a stub for each `_objc_msgSend$selector`, which calls `_objc_msgSend`.
fn uses_selector_stubs(inputs: &Inputs, loaded: &[Loaded], generated: &BTreeSet<String>) -> bool {
    let objects = loaded.iter().map(|at| &inputs.objects[at.object]);
    let native = objects.filter(|object| !object.is_bitcode());
    let names = native
        .flat_map(|object| &object.table().symbols)
        .map(|symbol| &symbol.name);
    names
        .chain(generated)
        .any(|name| name.starts_with(SELECTOR_STUB))
}

impl Resolved {
    /// Whether LTO that was run for `earlier` produced all that this resolution needs of it.
    pub fn is_served_by(&self, earlier: &Self) -> bool {
        let kept = |module: &Module| {
            let verdict = |at: &Resolution| at.prevailing.then_some(at.visible_to_native);
            (
                module.object,
                module.resolutions.iter().map(verdict).collect::<Vec<_>>(),
            )
        };
        self.modules
            .iter()
            .map(kept)
            .eq(earlier.modules.iter().map(kept))
    }
}
