//! Sections that are read as arrays, initializers, used lists and module flags.

use ltod_jobs::{Linkage, Traits};

use super::{definition::*, outcome::*, program::*};

const MODULES: usize = 40;

/// Each module has two entries of a list, and code that uses another module's second.
fn lists() -> Vec<Vec<Definition>> {
    let module = |index: usize| {
        let item = |part| listed(&format!("item{index:02}{part}")).linked(Linkage::External);
        let used = format!("item{:02}b", MODULES - 1 - index);
        let user = entry(&format!("user{index}")).points_to(&used);
        vec![user, item("a").weighing(500), item("b").weighing(500)]
    };
    (0..MODULES).map(module).collect()
}

#[track_caller]
fn assert_items_are_in_order(plan: &Outcome) {
    let slots = plan.shards.iter().flat_map(Planned::slots);
    let items = slots.filter(|(slot, origin)| is_emitted(slot) && origin.1.starts_with(b"item"));
    let names: Vec<_> = items.map(|(_, origin)| &origin.1).collect();
    assert_eq!(names.len(), 2 * MODULES);
    assert!(names.is_sorted(), "{names:?}");
}

#[test]
fn ordered_data_is_cut_between_modules_and_keeps_its_order() {
    let plan = program(lists()).plan();
    assert_items_are_in_order(&plan);
    assert!(!plan.are_together("item00a", "item39a"));
    for index in 0..MODULES {
        assert!(plan.are_together(&format!("item{index:02}a"), &format!("item{index:02}b")));
    }
}

#[test]
fn tied_lists_take_along_those_between_them() {
    let mut modules = lists();
    modules[5][1] = modules[5][1].clone().subtracts("item30a");
    modules[35][1] = modules[35][1].clone().subtracts("user2");
    let plan = program(modules).plan();
    assert_items_are_in_order(&plan);
    assert!(plan.are_together("item05a", "item17a"));
}

fn initializers(plan: &Outcome) -> Vec<(&Planned, usize)> {
    let listing = plan.only(|it| !it.recipe.contents.initializers.is_empty());
    let entries = listing.recipe.contents.initializers.iter();
    entries.map(|it| (listing, it.function as usize)).collect()
}

#[test]
fn initializers_are_listed_in_link_order_by_a_shard_without_their_bodies() {
    let plan = program([
        vec![tiny("late").local(), tiny("early").local(), entry("main")],
        vec![huge("last").local()],
    ])
    .initializing(0, 1, None)
    .initializing(0, 0, None)
    .initializing(1, 0, None)
    .plan();
    let entries = initializers(&plan);
    assert_eq!(entries.len(), 3);
    for ((shard, slot), name) in entries.into_iter().zip(["early", "late", "last"]) {
        let slot = &shard.recipe.contents.slots[slot];
        assert!(!slot.traits.contains(Traits::DEFINED));
        assert_eq!(global_name(plan.definition(name)), Some(&slot.name));
    }
}

#[test]
fn a_guarded_initializer_runs_only_for_the_prevailing_definition() {
    let member = || variable("member").linked(Linkage::LinkOnceOdr);
    let module = |name| vec![noinline(name).local().points_to("member"), member()];
    let plan = program([module("winner"), module("loser")])
        .initializing(0, 0, Some(1))
        .initializing(1, 0, Some(1))
        .plan();
    let entries = initializers(&plan).into_iter();
    let names = entries.map(|(shard, slot)| &shard.origins[slot].1);
    assert_eq!(Vec::from_iter(names), ["winner"]);
    assert!(plan.homes("loser").is_empty());
}

#[test]
fn one_shard_lists_each_used_symbol() {
    let plan = program([vec![
        entry("first").calls("defined").calls("declared"),
        entry("second").calls("defined").calls("declared"),
        huge("defined").with(Traits::USED),
        tiny("declared").declared().with(Traits::USED),
    ]])
    .plan();
    let lister = |name| plan.only(|it| it.all(name).any(|it| it.traits.contains(Traits::USED)));
    assert!(is_emitted(lister("defined").slot("defined")));
    assert!(!is_emitted(lister("declared").slot("declared")));
}

#[test]
fn module_flags_reach_every_shard_and_named_metadata_one() {
    let mut program = program(["a", "b", "c"].map(|name| vec![entry(name)]));
    for (summary, text) in program.summaries.iter_mut().zip(["new", "old", "new"]) {
        (summary.settings, summary.named_metadata) = (text.into(), text.into());
    }
    let plan = program.plan();
    for name in ["a", "b", "c"] {
        assert_eq!(plan.home(name).recipe.contents.settings, ["new", "old"]);
    }
    let holder = plan.only(|it| !it.recipe.contents.named_metadata.is_empty());
    assert_eq!(holder.recipe.contents.named_metadata, ["new", "old"]);
}
