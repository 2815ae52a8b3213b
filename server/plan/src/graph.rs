//! The program as one graph: which definition each name means, and what is live.

use std::ops::{Index, IndexMut, Range};

use ltod_jobs::{Global, GlobalKind, Initializer, Linkage, Manner, SymbolKind, Traits};
use rustc_hash::FxHashMap;

use crate::{Linking, Module, NeedsMerging, Settings, names::LinkName};

/// The globals of all modules are numbered in link order.
pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Residence {
    /// Exactly one shard emits it.
    Owned,
    /// Each shard that uses it has a copy of its own.
    Copied,
    /// It is defined outside the bitcode, but we have an equal definition to inline or fold.
    Lent,
    Outside,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Users {
    None,
    One(Id),
    Many,
}

pub struct Symbol<'a> {
    pub module: u32,
    pub global: &'a Global,
    pub residence: Residence,
    /// After internalization.
    pub linkage: Linkage,
    /// What holds for all of its mentions.
    pub traits: Traits,
    pub alignment: u32,
    pub is_live: bool,
    /// Other than itself. The linker counts as many.
    pub users: Users,
    pub is_address_taken: bool,
    /// Assembly may refer to it by name.
    pub is_pinned: bool,
    /// What its name means in the whole program.
    target: Id,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: Id,
    /// The global that the user's own module names.
    pub via: Id,
    pub manner: Manner,
    pub calls: u32,
}

pub struct Graph<'a> {
    pub modules: &'a [Module<'a>],
    symbols: Vec<Symbol<'a>>,
    firsts: Vec<Id>,
    names: FxHashMap<LinkName<'a>, Name>,
    /// The live symbols, each after those that it uses, as far as cycles allow.
    pub bottom_up: Vec<Id>,
    /// The same in link order.
    pub live: Vec<Id>,
    /// Their functions are ids.
    pub initializers: Vec<Initializer>,
    /// The first symbol that comes after the list of those.
    pub initializers_at: Id,
}

/// What all modules and the linker say of one external name.
#[derive(Default)]
struct Name {
    owner: Option<u32>,
    is_visible: bool,
    is_final: bool,
    target: Option<Id>,
}

impl Symbol<'_> {
    pub fn is_function(&self) -> bool {
        self.global.kind == GlobalKind::Function
    }

    pub fn is_owned(&self) -> bool {
        self.residence == Residence::Owned
    }

    pub fn has(&self, any: Traits) -> bool {
        self.traits.intersects(any)
    }

    /// Whether its definition, as we have it, may be relied on.
    pub fn is_definitive(&self) -> bool {
        self.residence != Residence::Outside && self.linkage.is_definitive()
    }
}

impl<'a> Graph<'a> {
    pub fn new(modules: &'a [Module<'a>], settings: &Settings) -> Result<Self, NeedsMerging> {
        let count = modules.iter().map(|it| it.summary.globals.len()).sum();
        let mut graph = Self {
            modules,
            symbols: Vec::with_capacity(count),
            firsts: vec![0],
            names: FxHashMap::default(),
            bottom_up: Vec::new(),
            live: Vec::new(),
            initializers: Vec::new(),
            initializers_at: 0,
        };
        graph.names.reserve(count / 2);
        graph.read_verdicts()?;
        for index in 0..modules.len() {
            graph.add_globals(index as u32, settings);
        }
        graph.unite_names();
        graph.check_aliases()?;
        graph.find_live();
        Ok(graph)
    }

    pub fn len(&self) -> usize {
        self.symbols.len()
    }

    pub fn globals_of(&self, module: u32) -> Range<Id> {
        self.firsts[module as usize]..self.firsts[module as usize + 1]
    }

    pub fn id(&self, module: u32, global: u32) -> Id {
        self.firsts[module as usize] + global
    }

    /// Its module, and its index there.
    pub fn place(&self, id: Id) -> (u32, u32) {
        let module = self[id].module;
        (module, id - self.firsts[module as usize])
    }

    /// Whether any module's IR has an external global of this name.
    pub fn has_external(&self, name: &[u8]) -> bool {
        (self.names.get(&LinkName::of_ir(name))).is_some_and(|name| name.target.is_some())
    }

    pub fn uses(&self, user: Id) -> impl Iterator<Item = Edge> {
        let symbol = &self[user];
        let first = self.firsts[symbol.module as usize];
        let is_alias = symbol.global.kind == GlobalKind::Alias;
        symbol.global.uses.iter().map(move |used| {
            let via = first + used.global;
            Edge {
                to: if is_alias { via } else { self.meaning(via) },
                via,
                manner: used.manner,
                calls: used.calls,
            }
        })
    }

    /// The symbol that a mention leads to, through an alias where nothing can replace either end.
    pub fn meaning(&self, mention: Id) -> Id {
        let target = self[mention].target;
        let alias = &self[target];
        if !alias.has(Traits::PLAIN_ALIAS) || !alias.linkage.is_exact() {
            return target;
        }
        let aliasee = self.id(alias.module, alias.global.uses[0].global);
        match self[aliasee].linkage.is_exact() {
            true => aliasee,
            false => target,
        }
    }

    /// Whether it is an alias that any shard may replace with the address that it stands for.
    pub fn is_fixed_offset(&self, id: Id) -> bool {
        let alias = &self[id];
        let is_fixed = |symbol: &Symbol| symbol.is_owned() && symbol.linkage.is_exact();
        alias.has(Traits::OFFSET_ALIAS)
            && is_fixed(alias)
            && self.uses(id).all(|edge| is_fixed(&self[edge.to]))
    }

    /// LLVM makes a weak alias local to its object, so a list in another shard cannot name it.
    fn past_aliases(&self, mention: Id) -> Id {
        let target = self[mention].target;
        match self[target].has(Traits::PLAIN_ALIAS) {
            true => self.id(self[target].module, self[target].global.uses[0].global),
            false => target,
        }
    }

    fn read_verdicts(&mut self) -> Result<(), NeedsMerging> {
        for (index, module) in self.modules.iter().enumerate() {
            let Linking::Input(symbols, resolutions) = module.linking else {
                continue;
            };
            if let Some(reason) = &module.summary.needs_merging {
                return Err(needs_merging(index as u32, reason));
            }
            for (symbol, resolution) in symbols.iter().zip(resolutions) {
                let name = LinkName::of_symbol(symbol.name.as_bytes());
                let name = self.names.entry(name).or_default();
                name.is_visible |= resolution.visible_to_native;
                name.is_final |= resolution.final_in_image;
                name.owner = name.owner.or(resolution.prevailing.then_some(index as u32));
            }
        }
        for (index, module) in (0..).zip(self.modules) {
            // A label that is local to the assembly is not among these.
            let is_global = |name: &[u8]| match module.linking {
                Linking::Input(symbols, _) => (symbols.iter())
                    .any(|it| it.name.as_bytes() == name && it.kind != SymbolKind::Undefined),
                Linking::Merged(_) => false,
            };
            for (symbol, is_defined) in &module.summary.assembly_symbols {
                let Some(name) = self.names.get_mut(&LinkName::of_symbol(symbol)) else {
                    continue;
                };
                name.is_visible = true;
                if *is_defined && name.owner != Some(index) && is_global(symbol) {
                    let reason = "defines in assembly a symbol that another file overrides";
                    return Err(needs_merging(index, reason));
                }
            }
        }
        Ok(())
    }

    fn add_globals(&mut self, index: u32, settings: &Settings) {
        let module = &self.modules[index as usize];
        for global in &module.summary.globals {
            let id = self.symbols.len() as Id;
            let is_defined = global.traits.contains(Traits::DEFINED);
            let residence = if global.linkage.is_local() {
                match is_copied(global, settings) {
                    true => Residence::Copied,
                    false => Residence::Owned,
                }
            } else {
                let name = self.names.entry(LinkName::of_ir(&global.name)).or_default();
                if matches!(module.linking, Linking::Merged(_)) {
                    (name.owner, name.is_visible) = (Some(index), true);
                }
                let emits = is_defined && global.linkage != Linkage::AvailableExternally;
                let residence = if emits && name.owner == Some(index) {
                    Residence::Owned
                } else if is_defined && can_lend(global) {
                    Residence::Lent
                } else {
                    Residence::Outside
                };
                let is_better = |old: Id| {
                    let old = &self.symbols[old as usize];
                    rank(residence, global) > rank(old.residence, old.global)
                };
                if name.target.is_none_or(is_better) {
                    name.target = Some(id);
                }
                residence
            };
            self.symbols.push(Symbol {
                module: index,
                global,
                residence,
                linkage: global.linkage,
                traits: global.traits,
                alignment: global.alignment,
                is_live: false,
                users: Users::None,
                is_address_taken: false,
                is_pinned: false,
                target: id,
            });
        }
        self.firsts.push(self.symbols.len() as Id);
    }

    /// Gives each external name one symbol, and internalizes those that only bitcode uses.
    fn unite_names(&mut self) {
        const IN_ALL: Traits = Traits::UNNAMED_ADDRESS.union(Traits::ONLY_READ);
        const IN_ANY: Traits = KEPT.union(Traits::PERSONALITY);
        for id in 0..self.len() as Id {
            let global = self[id].global;
            if global.linkage.is_local() {
                continue;
            }
            let name = &self.names[&LinkName::of_ir(&global.name)];
            let target = name.target.unwrap_or(id);
            self[id].target = target;
            let united = &mut self[target];
            united.traits &= global.traits | !IN_ALL;
            united.traits |= global.traits & IN_ANY;
            if united.linkage == Linkage::Common && global.linkage == Linkage::Common {
                united.alignment = united.alignment.max(global.alignment);
            }
            // As among native objects, one strong reference makes the symbol required.
            if united.linkage == Linkage::ExternalWeak && global.linkage != Linkage::ExternalWeak {
                united.linkage = Linkage::External;
            }
        }
        for name in self.names.values() {
            let Some(target) = name.target else { continue };
            let symbol = &mut self.symbols[target as usize];
            if name.is_final {
                symbol.traits |= Traits::DSO_LOCAL;
            }
            symbol.linkage = match symbol.linkage {
                same if !symbol.is_owned() => same,
                _ if !name.is_visible && !symbol.has(KEPT | Traits::RUNTIME_CALL) => {
                    Linkage::Internal
                }
                // Its own shard must not discard it as unused.
                Linkage::LinkOnceAny => Linkage::WeakAny,
                Linkage::LinkOnceOdr => Linkage::WeakOdr,
                other => other,
            };
            // The definition that takes its place has promised nothing.
            if symbol.has(Traits::DEFINED) && !symbol.is_definitive() {
                symbol.traits.remove(PROMISES);
            }
        }
    }

    /// An alias has no form as a declaration, and cannot stand for one.
    fn check_aliases(&self) -> Result<(), NeedsMerging> {
        for (id, alias) in (0..).zip(&self.symbols) {
            if alias.global.kind == GlobalKind::Alias
                && alias.target == id
                && !(alias.is_owned() && self.uses(id).all(|edge| self[edge.to].is_owned()))
            {
                let reason = "has an alias that another file overrides, or whose target it does";
                return Err(needs_merging(alias.module, reason));
            }
        }
        Ok(())
    }

    fn find_live(&mut self) {
        for (index, module) in (0..).zip(self.modules) {
            // Merging puts the list ahead of the first module that has one.
            if self.initializers.is_empty() {
                let is_merged = matches!(module.linking, Linking::Merged(_));
                let at = module.summary.initializers_at * u32::from(is_merged);
                self.initializers_at = self.id(index, at);
            }
            for entry in &module.summary.initializers {
                let runs = |guard| self[self.id(index, guard)].is_owned();
                if entry.guard.is_none_or(runs) {
                    self.initializers.push(Initializer {
                        function: self.past_aliases(self.id(index, entry.function)),
                        guard: None,
                        ..*entry
                    });
                }
            }
        }
        let is_root = |(id, symbol): (Id, &Symbol)| {
            let is_exported = symbol.is_owned() && !symbol.linkage.is_local();
            (symbol.target == id && (is_exported || symbol.has(KEPT))).then_some(id)
        };
        let mut roots: Vec<_> = (0..).zip(&self.symbols).filter_map(is_root).collect();
        roots.extend(self.initializers.iter().map(|entry| entry.function));
        for root in roots {
            self[root].users = Users::Many;
            self[root].is_address_taken = true;
            self.reach(root);
        }
        self.live = (0..self.len() as Id)
            .filter(|id| self[*id].is_live)
            .collect();
    }

    /// Depth first, on a stack of its own: a chain of calls can be as long as the program.
    fn reach(&mut self, root: Id) {
        let mut stack = vec![(root, false)];
        let mut edges = Vec::new();
        while let Some((user, is_finished)) = stack.pop() {
            if is_finished {
                self.bottom_up.push(user);
                continue;
            }
            if std::mem::replace(&mut self[user].is_live, true) {
                continue;
            }
            stack.push((user, true));
            if self[user].residence != Residence::Outside {
                edges.extend(self.uses(user));
            }
            for edge in edges.drain(..) {
                let used = &mut self[edge.to];
                used.is_address_taken |= edge.manner.contains(Manner::ADDRESS);
                used.users = match used.users {
                    same if edge.to == user => same,
                    Users::None => Users::One(user),
                    _ => Users::Many,
                };
                if !used.is_live {
                    stack.push((edge.to, false));
                }
            }
        }
    }
}

pub const PROMISES: Traits = Traits::NO_RETURN.union(Traits::NO_UNWIND);
pub const KEPT: Traits = Traits::USED.union(Traits::COMPILER_USED);

fn needs_merging(module: u32, reason: &str) -> NeedsMerging {
    NeedsMerging {
        module: module as usize,
        reason: reason.to_owned(),
    }
}

/// Of several globals of one name, the first of the highest rank stands for all.
fn rank(residence: Residence, global: &Global) -> u8 {
    match residence {
        Residence::Owned | Residence::Copied => 3,
        Residence::Lent => 2,
        Residence::Outside => u8::from(global.kind != GlobalKind::Alias),
    }
}

fn can_lend(global: &Global) -> bool {
    let is_of_use = match global.kind {
        GlobalKind::Function => global.traits.contains(Traits::INLINABLE),
        GlobalKind::Variable => global.traits.contains(Traits::CONSTANT),
        GlobalKind::Alias => false,
    };
    is_of_use && global.linkage.is_definitive() && !global.linkage.is_exact()
}

/// Only what the linker is certain to merge may be copied: two copies of anything else could leave
/// a begin and an end pointer in different arrays.
fn is_copied(global: &Global, settings: &Settings) -> bool {
    let has = |any| global.traits.intersects(any);
    if has(Traits::USED) {
        return false;
    }
    if settings.for_apple_linker && has(Traits::OBJC_LITERAL) {
        return true;
    }
    let is_merged = settings.strings_are_merged && has(Traits::MERGEABLE_STRING);
    !has(Traits::COMPILER_USED) && (is_merged || has(Traits::ANNOTATION))
}

impl<'a> Index<Id> for Graph<'a> {
    type Output = Symbol<'a>;

    fn index(&self, id: Id) -> &Symbol<'a> {
        &self.symbols[id as usize]
    }
}

impl IndexMut<Id> for Graph<'_> {
    fn index_mut(&mut self, id: Id) -> &mut Self::Output {
        &mut self.symbols[id as usize]
    }
}
