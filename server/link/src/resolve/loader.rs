//! Walks the inputs in order, and loads archive members.

use ltod_jobs::{Symbol, SymbolKind};
use rustc_hash::FxHashSet;

use super::{
    Duplicate, Loaded,
    table::{Definition, Strength, Table},
};
use crate::read::{Eagerly, Entry, ExportKind, Inputs, ObjectId};

pub const OBJC_CLASS_PREFIX: &str = "_OBJC_CLASS_$_";

pub struct Loader<'a> {
    inputs: &'a Inputs,
    is_loaded: Vec<bool>,
    /// It loads although nothing may refer to it.
    is_unconditional: Vec<bool>,
    /// What those define. Apple's linker reads them all before it searches an archive.
    promised: FxHashSet<&'a str>,
    strips_dead_code: bool,
    pub table: Table<'a>,
    /// An object comes after the members that it pulls in.
    pub order: Vec<Loaded>,
    pub duplicates: Vec<Duplicate>,
}

impl<'a> Loader<'a> {
    pub fn new(inputs: &'a Inputs, strips_dead_code: bool) -> Self {
        let mut loader = Self {
            inputs,
            is_loaded: vec![false; inputs.objects.len()],
            is_unconditional: vec![false; inputs.objects.len()],
            promised: FxHashSet::default(),
            strips_dead_code,
            table: Table::default(),
            order: Vec::new(),
            duplicates: Vec::new(),
        };
        let has_archive = (inputs.entries.iter()).any(|entry| matches!(entry, Entry::Archive(..)));
        for entry in &inputs.entries {
            for (object, _) in loader.unconditional(entry) {
                loader.is_unconditional[object] = true;
                let defined = loader.definitions(object).filter(|_| has_archive);
                let defined = defined.filter(|it| it.kind == SymbolKind::Defined);
                loader.promised.extend(defined.map(|it| it.name.as_str()));
            }
        }
        loader
    }

    /// A reference from the command line, or from code that LTO generated.
    pub fn require(&mut self, name: &'a str) {
        if let Some(member) = self.table.refer(name, true) {
            self.load(member, Some(name));
        }
    }

    /// A symbol that the emitter will define. It reports any clash with an input's.
    pub fn provide(&mut self, name: &'a str, hidden: bool) {
        let definition = Definition {
            owner: None,
            strength: Strength::Strong,
            hidden,
            can_be_exported: false,
            one_definition_rule: false,
        };
        self.table.define(name, definition, true);
    }

    pub fn add(&mut self, entry: &Entry) {
        for (object, reason) in self.unconditional(entry) {
            self.load(object, reason);
        }
        match entry {
            Entry::Object(_) => {}
            Entry::Archive(members, _) => {
                for member in members.clone() {
                    for symbol in self.definitions(member) {
                        let is_wanted =
                            !self.is_loaded[member] && !self.promised.contains(&*symbol.name);
                        if is_wanted && self.table.offer(&symbol.name, member) {
                            self.load(member, Some(&symbol.name));
                        }
                    }
                }
            }
            Entry::Library(library) => {
                for export in self.inputs.libraries.all[*library].exports() {
                    let weak = export.kind == ExportKind::Weak;
                    self.table.export(&export.name, *library, weak);
                }
            }
        }
    }

    /// Each with the reason for which an archive's member loads.
    fn unconditional(&self, entry: &Entry) -> Vec<(ObjectId, Option<&'a str>)> {
        match entry {
            Entry::Object(object) => vec![(*object, None)],
            Entry::Archive(_, Eagerly::None) | Entry::Library(_) => Vec::new(),
            Entry::Archive(members, Eagerly::All(flag)) => members
                .clone()
                .map(|member| (member, Some(*flag)))
                .collect(),
            Entry::Archive(members, Eagerly::ObjectiveC) => {
                let classes = members.clone().filter_map(|member| {
                    let mut names = self.definitions(member).map(|symbol| &*symbol.name);
                    Some((
                        member,
                        Some(names.find(|it| it.starts_with(OBJC_CLASS_PREFIX))?),
                    ))
                });
                let has_categories =
                    |it: &ObjectId| self.inputs.objects[*it].table().has_categories;
                let categories = members.clone().filter(has_categories);
                classes
                    .chain(categories.map(|member| (member, Some("-ObjC"))))
                    .collect()
            }
        }
    }

    fn definitions(&self, object: ObjectId) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        let symbols = self.inputs.objects[object].table().symbols.iter();
        symbols.filter(|symbol| symbol.kind != SymbolKind::Undefined)
    }

    /// Depth first, on a stack of its own: a chain of members can be as long as an archive.
    fn load(&mut self, object: ObjectId, reason: Option<&'a str>) {
        let inputs = self.inputs;
        let mut stack = Vec::new();
        let mut next = Some((object, reason));
        loop {
            if let Some((object, reason)) = next.take().filter(|(id, _)| !self.is_loaded[*id]) {
                self.define_all(object);
                stack.push((
                    object,
                    reason,
                    inputs.objects[object].table().symbols.iter(),
                ));
            }
            let Some((object, reason, symbols)) = stack.last_mut() else {
                return;
            };
            if let Some(symbol) = symbols.find(|symbol| symbol.kind == SymbolKind::Undefined) {
                let native = !inputs.objects[*object].is_bitcode();
                let member = self.table.refer(&symbol.name, native);
                next = member.map(|member| (member, Some(symbol.name.as_str())));
            } else {
                self.order.push(Loaded {
                    object: *object,
                    reason: reason.map(Into::into),
                });
                stack.pop();
            }
        }
    }

    fn define_all(&mut self, id: ObjectId) {
        self.is_loaded[id] = true;
        let object = &self.inputs.objects[id];
        for symbol in self.definitions(id) {
            let definition = Definition::new(symbol, id, object.hidden);
            let clash = (self.table).define(&symbol.name, definition, !object.is_bitcode());
            let Some(first) = clash.and_then(|earlier| earlier.owner) else {
                continue;
            };
            // Apple's linker then takes the one that comes last on the command line.
            let is_searched = !self.is_unconditional[first] || !self.is_unconditional[id];
            let overruled = (self.strips_dead_code && is_searched).then_some(first.min(id));
            if overruled == Some(first) {
                self.table.overrule(&symbol.name, definition);
            }
            self.duplicates.push(Duplicate {
                symbol: symbol.name.clone(),
                objects: [first, id],
                overruled,
            });
        }
    }
}
