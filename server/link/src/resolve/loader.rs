//! Walks the inputs in order, and loads archive members as lld does.

use ltod_jobs::{Symbol, SymbolKind};

use super::{
    Duplicate, Loaded,
    table::{Definition, Strength, Table},
};
use crate::read::{Eagerly, Entry, ExportKind, Inputs, ObjectId};

const OBJC_CLASS_PREFIX: &str = "_OBJC_CLASS_$_";

pub struct Loader<'a> {
    inputs: &'a Inputs,
    is_loaded: Vec<bool>,
    pub table: Table<'a>,
    /// An object comes after the members that it pulls in.
    pub order: Vec<Loaded>,
    pub duplicates: Vec<Duplicate>,
}

impl<'a> Loader<'a> {
    pub fn new(inputs: &'a Inputs) -> Self {
        Self {
            inputs,
            is_loaded: vec![false; inputs.objects.len()],
            table: Table::default(),
            order: Vec::new(),
            duplicates: Vec::new(),
        }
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
        match entry {
            Entry::Object(object) => self.load(*object, None),
            Entry::Archive(members, eagerly) => {
                self.load_eagerly(members.clone(), *eagerly);
                for member in members.clone() {
                    for symbol in self.definitions(member) {
                        if !self.is_loaded[member] && self.table.offer(&symbol.name, member) {
                            self.load(member, Some(&symbol.name));
                        }
                    }
                }
            }
            Entry::Libraries(libraries) => {
                for library in libraries.clone() {
                    for export in self.inputs.libraries.all[library].exports() {
                        let weak = export.kind == ExportKind::Weak;
                        self.table.export(&export.name, library, weak);
                    }
                }
            }
        }
    }

    fn load_eagerly(&mut self, members: std::ops::Range<ObjectId>, eagerly: Eagerly) {
        match eagerly {
            Eagerly::None => {}
            Eagerly::All(flag) => members.for_each(|member| self.load(member, Some(flag))),
            Eagerly::ObjectiveC => {
                for member in members.clone() {
                    let mut names = self.definitions(member).map(|symbol| &symbol.name);
                    if let Some(class) = names.find(|name| name.starts_with(OBJC_CLASS_PREFIX)) {
                        self.load(member, Some(class));
                    }
                }
                for member in members {
                    if self.inputs.objects[member].table().has_categories {
                        self.load(member, Some("-ObjC"));
                    }
                }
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
            if let Some(first) = clash.and_then(|earlier| earlier.owner) {
                self.duplicates.push(Duplicate {
                    symbol: symbol.name.clone(),
                    objects: [first, id],
                });
            }
        }
    }
}
