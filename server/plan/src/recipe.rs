//! Spells one shard out. A shard is told only what it can use, or every edit would change its key.

use bytes::Bytes;
use ltod_jobs::{
    Contents, Initializer, Linkage, Recipe, Renaming, Slot, Source, Sources, Stage, Traits,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    SHARD_ALIAS_MARK, Shard,
    graph::{Graph, Id, KEPT, PROMISES, Residence, Symbol},
    inlining::weight,
    names::Names,
    partition::Outline,
    view::{Analysis, Role, Seen, View},
};

/// The traits that a slot can have.
const TOLD: Traits = Traits::HIDDEN
    .union(Traits::DSO_LOCAL)
    .union(Traits::UNNAMED_ADDRESS)
    .union(Traits::CONSTANT)
    .union(Traits::DESCRIBED)
    .union(PROMISES);
/// Other shards address a local as directly as its own does.
const SHARED: Traits = Traits::HIDDEN.union(Traits::DSO_LOCAL);

pub struct Cookbook<'a> {
    pub program: Analysis<'a>,
    pub names: Names,
    is_shared: Vec<bool>,
    complete_types: Vec<Vec<u64>>,
    settings: Vec<Bytes>,
}

impl<'a> Cookbook<'a> {
    pub fn new(
        program: Analysis<'a>,
        names: Names,
        is_shared: Vec<bool>,
        complete_types: Vec<Vec<u64>>,
    ) -> Self {
        let modules = program.graph.modules.iter();
        Self {
            settings: distinct(modules.map(|module| &module.summary.settings)),
            program,
            names,
            is_shared,
            complete_types,
        }
    }

    pub fn shard(&self, outline: &Outline) -> Shard {
        let graph = &self.program.graph;
        let view = outline.view(&self.program);
        let summaries = || graph.modules.iter().map(|module| module.summary);
        let in_slot = |entry: &Initializer| Initializer {
            function: view.slot(entry.function),
            ..*entry
        };
        let mut contents = Contents {
            name: outline.name.clone(),
            settings: self.settings.clone(),
            slots: self.slots(outline, &view),
            initializers: outline.initializers.iter().map(in_slot).collect(),
            initializers_before: outline.initializers_before.map(|id| view.slot(id)),
            is_whole: outline.is_whole,
            dialect: outline.debug.dialect,
            for_apple_linker: self.program.settings.for_apple_linker,
            ..Contents::default()
        };
        if outline.has_named_metadata {
            contents.named_metadata = distinct(summaries().map(|it| &it.named_metadata));
        }
        if outline.has_module_assembly {
            contents.assembly = summaries().flat_map(|it| &it.assembly).copied().collect();
        }
        let (sources, modules) = self.sources(outline, &view);
        let member = |seen: &Seen| {
            (
                graph.live.binary_search(&seen.id).ok().map(|at| at as u32),
                seen.role,
            )
        };
        let owned = outline.owned.iter().map(|id| weight(graph, *id));
        Shard {
            recipe: Recipe { contents, sources },
            modules,
            cost: outline.debug.weight + owned.sum::<u64>(),
            members: view.seen.iter().map(member).collect(),
        }
    }

    fn slots(&self, outline: &Outline, view: &View) -> Vec<Slot> {
        let graph = &self.program.graph;
        let mut slots: Vec<_> = view.seen.iter().map(|seen| self.slot(seen)).collect();
        for id in &outline.references {
            slots[view.slot(*id) as usize].traits |= Traits::USED;
        }
        // Locals come last, so that each gets its source name unless the shard has another use
        // for it.
        let is_local = |seen: &Seen| graph[seen.id].linkage.is_local();
        let externals = view.seen.iter().zip(&slots).filter(|it| !is_local(it.0));
        let mut taken = Taken::new(externals.map(|(_, slot)| slot.name.clone()));
        for pinned in [true, false] {
            for (seen, slot) in view.seen.iter().zip(&mut slots) {
                if is_local(seen) && graph[seen.id].is_pinned == pinned {
                    self.name_local(seen, slot, &mut taken);
                }
            }
        }
        slots
    }

    fn slot(&self, seen: &Seen) -> Slot {
        let graph = &self.program.graph;
        let (symbol, origin) = (&graph[seen.id], &graph[seen.origin]);
        let mut slot = Slot {
            name: symbol.global.name.clone(),
            linkage: symbol.linkage,
            traits: symbol.traits & TOLD,
            ..Slot::default()
        };
        // Of a function that stays internal, passes find out all this for themselves.
        let is_told = self.is_shared[seen.id as usize] && seen.role != Role::Copied;
        if is_told && self.program.settings.stage == Stage::Head {
            self.program.arguments.tell(symbol, seen, &mut slot);
        }
        match seen.role {
            Role::Owned | Role::Copied => {
                // Passes find these out for themselves.
                slot.traits.remove(PROMISES);
                slot.traits |= symbol.traits & (KEPT | Traits::DEFINED);
                if symbol.residence == Residence::Copied {
                    slot.traits |= symbol.traits & Traits::MERGEABLE_STRING;
                }
                if symbol.global.linkage == Linkage::Common {
                    slot.alignment = symbol.alignment;
                }
                return slot;
            }
            Role::Imported => {
                slot.linkage = Linkage::AvailableExternally;
                slot.traits |= Traits::DEFINED;
            }
            Role::Declared if symbol.linkage == Linkage::ExternalWeak => {}
            Role::Declared => slot.linkage = Linkage::External,
        }
        if !symbol.is_owned() {
            // Only the user's own word counts, and the linker's.
            let is_final = symbol.has(Traits::DSO_LOCAL) && !has_itself(symbol, Traits::DSO_LOCAL);
            slot.traits = (slot.traits & Traits::DEFINED) | (origin.global.traits & TOLD);
            let keeps = has_itself(origin, Traits::DSO_LOCAL) && !origin.has(Traits::DEFINED);
            slot.traits.set(Traits::DSO_LOCAL, is_final || keeps);
            return slot;
        }
        slot.alignment = symbol.alignment;
        if symbol.linkage.is_exact() {
            slot.traits |= Traits::DSO_LOCAL;
        }
        if !symbol.linkage.is_definitive() {
            slot.traits.remove(PROMISES | Traits::CONSTANT);
        } else if seen.origin != seen.id && origin.global.fingerprint == symbol.global.fingerprint {
            slot.attributes.clone_from(&symbol.global.attributes);
        }
        slot
    }

    fn name_local(&self, seen: &Seen, slot: &mut Slot, taken: &mut Taken) {
        let (graph, id) = (&self.program.graph, seen.id);
        let symbol = &graph[id];
        let is_here = matches!(seen.role, Role::Owned | Role::Copied);
        let mut own = || taken.claim(self.names.own(graph, id));
        // Apple's linker looks a personality routine up among the globals.
        let is_personality = symbol.has(Traits::PERSONALITY);
        let is_exposed = is_personality && self.program.settings.for_apple_linker;
        if is_here && !is_exposed && (seen.role == Role::Copied || !self.is_shared[id as usize]) {
            slot.name = own();
            slot.traits.remove(Traits::HIDDEN);
            return;
        }

        slot.traits |= SHARED;
        if is_here {
            slot.linkage = Linkage::External;
        }
        let shared = match is_exposed {
            true => kept_name(self.names.shared(graph, id)),
            false => self.names.shared(graph, id),
        };
        // A private symbol has no name to keep. Any other stays local under its own, which
        // backtraces and order files need, and which as a global could capture references.
        let keeps_name =
            is_here && !is_exposed && (symbol.linkage != Linkage::Private || symbol.is_pinned);
        if !keeps_name && !is_personality {
            slot.name = shared;
            return;
        }
        let own = own();
        // Passes know a personality routine by its name.
        slot.name = if is_personality { &own } else { &shared }.clone();
        slot.afterwards = Some(match keeps_name {
            true => Renaming {
                name: own,
                linkage: symbol.linkage,
                alias: Some(shared),
            },
            false => Renaming {
                name: shared,
                linkage: Linkage::External,
                alias: None,
            },
        });
    }

    fn sources(&self, outline: &Outline, view: &View) -> (Sources, Vec<u32>) {
        let graph = &self.program.graph;
        let mut shelf = Shelf::default();
        let mut origins = Vec::with_capacity(view.seen.len());
        for (slot, seen) in (0..).zip(&view.seen) {
            origins.push(shelf.bind(graph, seen.origin, slot));
            if seen.role != Role::Declared {
                for edge in graph.uses(seen.id) {
                    shelf.bind(graph, edge.via, view.slot(edge.to));
                }
            }
        }
        let debug = &outline.debug;
        for &(module, index) in &debug.types {
            shelf.source(module).types.push(index);
        }
        for &(module, unit) in &debug.lists {
            shelf.source(module).lists.push(unit);
        }
        for &(module, unit, position) in &debug.variables {
            shelf.source(module).variables.push((unit, position));
        }
        for (source, index) in shelf.sources.iter_mut().zip(&shelf.modules) {
            let module = &graph.modules[*index as usize];
            source.bindings.sort_unstable();
            // An alias that the shard both defines and sees through has one address either way.
            source.bindings.dedup_by_key(|(global, _)| *global);
            source.complete_types = self.complete_types[*index as usize].clone();
            let needs_types = !source.types.is_empty()
                || !source.lists.is_empty()
                || !source.complete_types.is_empty();
            let slim = module.slim_file.as_ref().filter(|_| !needs_types);
            source.file.clone_from(slim.unwrap_or(&module.file));
        }
        let sources = Sources {
            modules: shelf.sources,
            origins,
        };
        (sources, shelf.modules)
    }
}

fn has_itself(symbol: &Symbol, any: Traits) -> bool {
    symbol.global.traits.intersects(any)
}

/// A shared name with the mark of those that stay in the symbol table.
fn kept_name(shared: Bytes) -> Bytes {
    let name = String::from_utf8_lossy(&shared);
    let kept = name.replacen(SHARD_ALIAS_MARK, &format!("{SHARD_ALIAS_MARK}v"), 1);
    kept.into()
}

fn distinct<'a>(texts: impl Iterator<Item = &'a Bytes>) -> Vec<Bytes> {
    let mut seen = FxHashSet::default();
    let new = texts.filter(|text| !text.is_empty() && seen.insert(&text[..]));
    new.cloned().collect()
}

/// The names that a shard has used, and how often each was asked for again.
struct Taken(FxHashMap<Bytes, u32>);

impl Taken {
    fn new(names: impl Iterator<Item = Bytes>) -> Self {
        Self(names.map(|name| (unlabelled(&name), 0)).collect())
    }

    fn claim(&mut self, wanted: Bytes) -> Bytes {
        let mut name = wanted.clone();
        while !name.is_empty() && self.0.contains_key(&unlabelled(&name)) {
            let clashes = self.0.entry(unlabelled(&wanted)).or_default();
            *clashes += 1;
            name = [&wanted, format!(".{clashes}").as_bytes()].concat().into();
        }
        self.0.insert(unlabelled(&name), 0);
        name
    }
}

/// An assembler label with an underscore is another spelling of a plain name.
fn unlabelled(name: &Bytes) -> Bytes {
    name.slice(if name.starts_with(b"\x01_") { 2 } else { 0 }..)
}

/// A shard's modules, in order of first use.
#[derive(Default)]
struct Shelf {
    sources: Vec<Source>,
    modules: Vec<u32>,
    places: FxHashMap<u32, u32>,
}

impl Shelf {
    fn source(&mut self, module: u32) -> &mut Source {
        let place = *self.places.entry(module).or_insert_with(|| {
            self.sources.push(Source::default());
            self.modules.push(module);
            self.modules.len() as u32 - 1
        });
        &mut self.sources[place as usize]
    }

    fn bind(&mut self, graph: &Graph, mention: Id, slot: u32) -> (u32, u32) {
        let (module, global) = graph.place(mention);
        self.source(module).bindings.push((global, slot));
        (self.places[&module], global)
    }
}
