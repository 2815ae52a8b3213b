//! What holds for the plan of any program.

use std::collections::{BTreeMap, BTreeSet};

use ltod_jobs::{Details, GlobalKind, Item, Manner, Mention, Summary, Traits};

use super::{definition::noinline, outcome::*, program::*, random::*};
use crate::{SHARD_ALIAS_MARK, fingerprint, symbol_name};

const SEEDS: u64 = 300;

fn for_random_programs(check: impl Fn(u64, &Program, &Outcome)) {
    for seed in 0..SEEDS {
        let program = random_program(seed);
        check(seed, &program, &program.plan());
    }
}

fn live_definitions(program: &Program) -> BTreeSet<Place> {
    let is_root = |place: &Place| {
        program.is_visible(*place) || program.global(*place).traits.contains(Traits::USED)
    };
    let mut pending: Vec<_> = program.places().filter(is_root).collect();
    let mut live = BTreeSet::new();
    while let Some(mention) = pending.pop() {
        if let Some(place) = program.prevailing(mention).filter(|it| live.insert(*it)) {
            let uses = program.global(place).uses.iter();
            pending.extend(uses.map(|used| (place.0, used.global as usize)));
        }
    }
    live
}

#[test]
fn each_live_definition_is_emitted_once_and_no_dead_one_is() {
    for_random_programs(|seed, program, plan| {
        let live = live_definitions(program);
        let (mut owned, mut copied) = (Vec::new(), BTreeSet::new());
        for shard in &plan.shards {
            for (slot, (place, name)) in shard.slots().filter(|it| is_emitted(it.0)) {
                let is_twin = program.global(*place).kind == GlobalKind::Function
                    && !shard.functions.contains(&(name.clone(), place.0 as u32));
                if slot.traits.contains(Traits::MERGEABLE_STRING) {
                    copied.insert(*place);
                } else if is_twin {
                    assert!(live.contains(place), "seed {seed}: {name:?}");
                    assert_eq!(global_name(slot), None, "seed {seed}");
                    assert!(slot.traits.contains(Traits::UNNAMED_ADDRESS), "seed {seed}");
                } else {
                    owned.push(*place);
                }
            }
        }
        owned.extend(copied);
        owned.sort_unstable();
        assert_eq!(owned, Vec::from_iter(live), "seed {seed}");
    });
}

#[test]
fn one_shard_provides_each_name_that_another_needs() {
    for_random_programs(|seed, program, plan| {
        let slots = || plan.shards.iter().flat_map(Planned::slots);
        let mut provided = BTreeMap::new();
        for (slot, (place, _)) in slots().filter(|it| is_emitted(it.0)) {
            let earlier = global_name(slot).and_then(|name| provided.insert(name, *place));
            assert_eq!(earlier, None, "seed {seed}: {slot:?}");
        }
        for (slot, (place, _)) in slots().filter(|it| !is_emitted(it.0)) {
            let provider = provided.get(final_name(slot)).copied();
            assert_eq!(provider, meaning(program, *place), "seed {seed}: {slot:?}");
        }
    });
}

/// The definition that a mention leads to, past any alias that cannot be replaced.
fn meaning(program: &Program, mention: Place) -> Option<Place> {
    let place = program.prevailing(mention)?;
    let global = program.global(place);
    match global.kind == GlobalKind::Alias && global.linkage.is_exact() {
        true => Some((place.0, global.uses[0].global as usize)),
        false => Some(place),
    }
}

#[test]
fn no_local_becomes_global_under_its_own_name() {
    for_random_programs(|seed, program, plan| {
        let slots = plan.shards.iter().flat_map(Planned::slots);
        for (slot, (place, _)) in slots.filter(|it| is_emitted(it.0)) {
            let is_marked = global_name(slot).map(|it| symbol_name(it).contains(SHARD_ALIAS_MARK));
            let keeps_name = is_marked == Some(false);
            assert_eq!(
                keeps_name,
                program.is_visible(*place),
                "seed {seed}: {slot:?}"
            );
        }
    });
}

#[test]
fn names_are_unique_before_and_after_the_passes() {
    fn are_unique<T: Ord>(mut names: impl Iterator<Item = T>) -> bool {
        let mut seen = BTreeSet::new();
        names.all(|name| seen.insert(name))
    }
    for_random_programs(|seed, _, plan| {
        assert!(
            are_unique(plan.shards.iter().map(Planned::name)),
            "seed {seed}"
        );
        for shard in &plan.shards {
            let slots = || shard.recipe.contents.slots.iter();
            assert!(are_unique(slots().map(|it| &it.name)), "seed {seed}");
            let afterwards = slots().map(final_name).chain(slots().filter_map(alias_of));
            assert!(are_unique(afterwards), "seed {seed}");
        }
    });
}

#[test]
fn each_use_of_a_defined_slot_is_bound_to_what_it_means() {
    for_random_programs(|seed, program, plan| {
        for shard in &plan.shards {
            let (slots, sources) = (&shard.recipe.contents.slots, &shard.recipe.sources);
            for ((slot, (place, _)), (source, _)) in shard.slots().zip(&sources.origins) {
                let bindings = &sources.modules[*source as usize].bindings;
                let uses = program.global(*place).uses.iter();
                for used in uses.filter(|_| slot.traits.contains(Traits::DEFINED)) {
                    let bound = bindings.iter().find(|it| it.0 == used.global);
                    let bound = bound.unwrap_or_else(|| panic!("seed {seed}: {slot:?}")).1 as usize;
                    let meant = meaning(program, (place.0, used.global as usize));
                    assert_eq!(
                        meaning(program, shard.origins[bound].0),
                        meant,
                        "seed {seed}"
                    );
                    if used.manner.contains(Manner::NEAR) && meant.is_some() {
                        assert!(is_emitted(slot) && is_emitted(&slots[bound]), "seed {seed}");
                    }
                }
            }
        }
    });
}

#[test]
fn the_plan_does_not_depend_on_the_number_of_threads() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let [one, four] = [1, 4].map(|threads| pool(threads).unwrap());
    let programs = (0..30)
        .map(random_program)
        .chain([program(large_program(0))]);
    for (index, program) in programs.enumerate() {
        let is_same = one.install(|| program.plan()) == four.install(|| program.plan());
        assert!(is_same, "program {index}");
    }
}

/// A definition's shape is its weight, and it mentions what it uses.
fn details(summary: &Summary) -> Details {
    let mut details = Details::default();
    let item = |weight: u32, start: usize, end: usize| Item {
        shape: blake3::hash(&weight.to_le_bytes()).into(),
        start: start as u32,
        end: end as u32,
    };
    for global in &summary.globals {
        let (declaration, start) = (details.items.len() as u32, details.mentions.len());
        let mentions = global.uses.iter().map(|it| Mention::Global(it.global));
        details.mentions.extend(mentions);
        let definition = item(global.weight, start, details.mentions.len());
        details.items.extend([item(0, 0, 0), definition]);
        details.globals.push((declaration, declaration + 1));
    }
    details
}

fn keys(program: &Program) -> BTreeSet<[u8; 32]> {
    let details: Vec<_> = program.summaries.iter().map(details).collect();
    let key = |shard: &Planned| {
        let modules = shard.modules.iter().map(|index| *index as usize);
        let modules = modules.map(|index| (&program.summaries[index], &details[index]));
        fingerprint(&shard.recipe, &Vec::from_iter(modules)).0
    };
    program.plan().shards.iter().map(key).collect()
}

#[test]
fn an_edit_to_one_function_changes_few_shards() {
    let modules = large_program(1);
    let before = keys(&program(modules.clone()));
    assert!(before.len() >= 20, "{} shards", before.len());
    let mut changes = Vec::new();
    for module in 0..modules.len() {
        // It grows, and gains a helper that renumbers the module's other globals.
        let mut edited = modules.clone();
        let function = edited[module][5].clone();
        let weight = function.global.weight + 50;
        edited[module][5] = function.weighing(weight).calls("helper");
        edited[module].insert(0, noinline("helper").local());
        changes.push(keys(&program(edited)).difference(&before).count());
    }
    changes.sort_unstable();
    let [least, median, most] = [0, changes.len() / 2, changes.len() - 1].map(|at| changes[at]);
    assert!(
        least == 1 && median == 1 && most <= before.len() / 4,
        "{changes:?}"
    );
}
