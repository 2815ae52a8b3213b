//! The shards of one link, wave by wave.

use ltod_jobs::Recipe;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Module, NeedsMerging, Settings,
    arguments::Arguments,
    cut::{Item, cut, name_of},
    debug, facts,
    graph::{Graph, Id},
    groups::Groups,
    inlining::{Inlining, weight},
    names::{Names, symbol_name},
    partition::{Outline, Partition},
    recipe::Cookbook,
    trace::{Traced, trace},
    view::{Analysis, Role},
};

/// A function that every caller has inlined must leave no copy, and only the callers' objects tell
/// whether they have. So the first wave leaves out the functions that may be, and each later wave
/// holds those that the one before still calls.
pub struct Plan<'a> {
    cookbook: Cookbook<'a>,
    first_wave: Vec<Outline>,
    /// By the symbol through which an object would call them.
    on_demand: FxHashMap<String, Id>,
}

pub struct Shard {
    pub recipe: Recipe,
    /// For each of the recipe's sources, the index of its module.
    pub modules: Vec<u32>,
    /// An estimate of the work, in IR instructions.
    pub cost: u64,
    /// For each slot: its place in [`Plan::trace`] if it is live, and what the shard has of it.
    pub members: Vec<(Option<u32>, Role)>,
}

impl<'a> Plan<'a> {
    pub fn new(modules: &'a [Module<'a>], settings: Settings) -> Result<Self, NeedsMerging> {
        let mut graph = Graph::new(modules, &settings)?;
        let groups = Groups::new(&mut graph);
        facts::infer(&mut graph);
        let ((names, arguments), inlining) = rayon::join(
            || (Names::new(&graph, &settings), Arguments::infer(&graph)),
            || Inlining::new(&graph, &groups, &settings),
        );
        let mut program = Analysis {
            graph,
            groups,
            inlining,
            arguments,
            settings,
        };
        let mut partition = Partition::new(&mut program, &names);
        let complete_types = debug::place(&program.graph, &mut partition, settings.limit());
        let on_demand = partition.on_demand.iter();
        let on_demand = on_demand.map(|id| (symbol_name(&names.shared(&program.graph, *id)), *id));
        Ok(Self {
            on_demand: on_demand.collect(),
            first_wave: partition.outlines,
            cookbook: Cookbook::new(program, names, partition.is_shared, complete_types),
        })
    }

    /// The instructions of all live functions.
    pub fn instructions(&self) -> u64 {
        let graph = &self.cookbook.program.graph;
        let live = graph.live.iter().map(|id| &graph[*id]);
        let functions = live.filter(|symbol| symbol.is_function() && symbol.is_owned());
        functions.map(|it| u64::from(it.global.weight)).sum()
    }

    /// All that is live, in link order.
    pub fn trace(&self) -> Vec<Traced<'a>> {
        trace(&self.cookbook.program.graph)
    }

    /// In link order.
    pub fn first_wave(&self) -> Vec<Shard> {
        self.spell_out(&self.first_wave)
    }

    /// `undefined` are the symbols that the last wave's objects refer to. Empty once all is there.
    pub fn next_wave<'s>(&mut self, undefined: impl Iterator<Item = &'s str>) -> Vec<Shard> {
        let wanted = undefined.filter_map(|name| self.on_demand.remove(name));
        let mut roots = Vec::from_iter(wanted.collect::<FxHashSet<_>>());
        roots.sort_unstable();
        let Cookbook { program, names, .. } = &self.cookbook;
        let item = |root| {
            let tree = program.inlining.tree(root);
            Item {
                identity: names.identity(root),
                weight: tree.iter().map(|id| weight(&program.graph, *id)).sum(),
                value: tree,
            }
        };
        let items: Vec<_> = roots.into_iter().map(item).collect();
        let outline = |run: &[Item<Vec<Id>>]| {
            let mut owned: Vec<_> = run.iter().flat_map(|item| &item.value).copied().collect();
            owned.sort_unstable();
            Outline {
                name: name_of("code", run),
                owned,
                ..Outline::default()
            }
        };
        let runs = cut(&items, program.settings.limit()).into_iter();
        self.spell_out(&runs.map(outline).collect::<Vec<_>>())
    }

    fn spell_out(&self, outlines: &[Outline]) -> Vec<Shard> {
        let shards = outlines.par_iter();
        shards.map(|outline| self.cookbook.shard(outline)).collect()
    }
}
