//! What a shard sees of the rest of the program.

use ltod_jobs::{GlobalKind, Stage, Traits};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    Settings,
    arguments::Arguments,
    graph::{Graph, Id, Residence},
    groups::Groups,
    inlining::Inlining,
};

/// An object, its vtable and that table's type information are as deep as folding goes.
const FOLDING_DEPTH: usize = 3;
/// Larger tables are indexed at run time, and would tie their users to all that they name.
const MOST_FOLDED_BYTES: u32 = 16 << 10;
const MOST_FOLDED_USES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Owned,
    /// A private twin: of a string, or of a function that only an imported one calls.
    Copied,
    /// Its body or its contents are there to inline or fold, and are not emitted.
    Imported,
    Declared,
}

#[derive(Clone, Copy)]
pub struct Seen {
    pub id: Id,
    /// The global that it is made from.
    pub origin: Id,
    pub role: Role,
}

/// The owned symbols come first, and the others in order of first use.
#[derive(Default)]
pub struct View {
    pub seen: Vec<Seen>,
    slots: FxHashMap<Id, u32>,
}

/// What is known of the program before it is cut.
pub struct Analysis<'a> {
    pub graph: Graph<'a>,
    pub groups: Groups,
    pub inlining: Inlining,
    pub arguments: Arguments,
    pub settings: Settings,
}

impl View {
    /// `mentioned` are in it although nothing that it owns may use them.
    pub fn new(program: &Analysis, owned: &[Id], mentioned: &[Id]) -> Self {
        let graph = &program.graph;
        let mut view = Self::default();
        for &id in owned {
            view.add(graph, id, id).role = Role::Owned;
        }
        let is_function = |id: &Id| graph[*id].is_function();
        let code = owned.iter().copied().filter(is_function).collect();
        let mut frontier = view.import_functions(program, code);
        // Only code folds constants.
        for _ in 0..FOLDING_DEPTH * usize::from(program.settings.stage != Stage::CodegenOnly) {
            frontier = view.fold_constants(program, &frontier);
        }
        for &id in mentioned {
            view.add(graph, id, id);
        }
        let mut next = 0;
        while let Some(&Seen { id, role, .. }) = view.seen.get(next) {
            if role != Role::Declared && !is_function(&id) {
                for edge in graph.uses(id) {
                    view.add(graph, edge.to, edge.via);
                }
            }
            next += 1;
        }
        view
    }

    pub fn slot(&self, id: Id) -> u32 {
        self.slots[&id]
    }

    fn add(&mut self, graph: &Graph, id: Id, via: Id) -> &mut Seen {
        let slot = *self.slots.entry(id).or_insert_with(|| {
            let role = match graph[id].residence {
                Residence::Copied => Role::Copied,
                _ if graph.is_fixed_offset(id) => Role::Imported,
                _ => Role::Declared,
            };
            // The user's own declaration spares loading the module that has the definition.
            let fits = role == Role::Declared && graph[via].global.kind == graph[id].global.kind;
            let origin = if fits { via } else { id };
            self.seen.push(Seen { id, origin, role });
            self.seen.len() as u32 - 1
        });
        &mut self.seen[slot as usize]
    }

    fn define(&mut self, graph: &Graph, id: Id, role: Role) {
        *self.add(graph, id, id) = Seen {
            id,
            origin: id,
            role,
        };
    }

    /// Returns all the functions whose bodies the shard has.
    fn import_functions(&mut self, program: &Analysis, mut code: Vec<Id>) -> Vec<Id> {
        let (graph, inlining) = (&program.graph, &program.inlining);
        let (mut next, mut depth, mut deeper) = (0, 0, code.len());
        while let Some(&caller) = code.get(next) {
            if next == deeper {
                (depth, deeper) = (depth + 1, code.len());
            }
            for edge in graph.uses(caller) {
                let role = self.add(graph, edge.to, edge.via).role;
                if role == Role::Declared && inlining.imports(graph, caller, &edge, depth) {
                    for member in inlining.tree(edge.to) {
                        let role = match member == edge.to {
                            true => Role::Imported,
                            false => Role::Copied,
                        };
                        self.define(graph, member, role);
                        code.push(member);
                    }
                }
            }
            next += 1;
        }
        code
    }

    /// Imports the small constants that `users` use, and returns those.
    fn fold_constants(&mut self, program: &Analysis, users: &[Id]) -> Vec<Id> {
        let graph = &program.graph;
        let mut folded = Vec::new();
        for edge in users.iter().flat_map(|user| graph.uses(*user)) {
            let role = self.add(graph, edge.to, edge.via).role;
            if role == Role::Declared && is_foldable(program, edge.to) {
                self.define(graph, edge.to, Role::Imported);
                folded.push(edge.to);
            }
        }
        folded
    }
}

fn is_foldable(program: &Analysis, id: Id) -> bool {
    let symbol = &program.graph[id];
    symbol.global.kind == GlobalKind::Variable
        && (symbol.traits).contains(Traits::CONSTANT | Traits::PLAIN_DATA)
        && symbol.is_definitive()
        && symbol.global.size <= MOST_FOLDED_BYTES
        && symbol.global.uses.len() <= MOST_FOLDED_USES
        && !program.groups.has_neighbours(id)
}
