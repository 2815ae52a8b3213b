//! Which definitions are emitted, with what linkage, and which programs must be merged.

use ltod_jobs::{Linkage, Traits};

use super::{definition::*, outcome::*, program::*};
use crate::NeedsMerging;

fn calling(callee: Definition) -> Program {
    program([vec![entry("main").calls("callee")], vec![callee]])
}

#[test]
fn only_what_the_roots_reach_is_compiled() {
    let program = program([vec![
        noinline("main").visible().calls("called"),
        noinline("called").weighing(10),
        noinline("memcpy").with(Traits::RUNTIME_CALL).weighing(100),
        huge("dead").calls("cycle").calls("missing"),
        huge("cycle").calls("dead"),
    ]]);
    let plan = program.plan();
    let slots = plan.shards.iter().flat_map(Planned::slots);
    assert_eq!(
        Vec::from_iter(slots.map(|it| &it.0.name)),
        ["main", "called", "memcpy"]
    );
    assert_eq!(program.with_plan(|plan| plan.instructions()), Ok(111));
}

#[test]
fn the_prevailing_definition_is_the_one_emitted() {
    let weak = huge("callee").linked(Linkage::WeakAny).calls("fallback");
    let plan = program([
        vec![entry("main").calls("callee"), weak, huge("fallback")],
        vec![huge("callee")],
    ])
    .plan();
    assert_eq!(plan.home("callee").functions, [("callee".into(), 1)]);
    assert!(plan.homes("fallback").is_empty());
}

#[test]
fn a_label_and_a_plain_name_are_one_symbol() {
    let plan = program([
        vec![entry("main").calls("\u{1}_callee")],
        vec![huge("callee")],
    ])
    .plan();
    let called = &plan.seen("main", "\u{1}_callee").name;
    assert_eq!(global_name(plan.definition("callee")), Some(called));
}

#[test]
fn its_own_shard_cannot_discard_a_visible_definition() {
    for (linkage, kept) in [
        (Linkage::LinkOnceOdr, Linkage::WeakOdr),
        (Linkage::LinkOnceAny, Linkage::WeakAny),
    ] {
        let plan = calling(entry("callee").linked(linkage)).plan();
        assert_eq!(plan.definition("callee").linkage, kept);
    }
}

#[test]
fn a_reference_is_weak_only_if_every_module_says_so() {
    let linkage = |other| {
        let module = |user, linkage| {
            vec![
                entry(user).calls("maybe"),
                tiny("maybe").declared().linked(linkage),
            ]
        };
        let plan = program([
            module("main", Linkage::ExternalWeak),
            module("other", other),
        ])
        .plan();
        plan.seen("main", "maybe").linkage
    };
    assert_eq!(linkage(Linkage::ExternalWeak), Linkage::ExternalWeak);
    assert_eq!(linkage(Linkage::External), Linkage::External);
}

#[test]
fn a_common_symbol_gets_the_greatest_alignment() {
    let module = |alignment| {
        let mut common = variable("buffer").linked(Linkage::Common).visible();
        common.global.alignment = alignment;
        vec![common]
    };
    let plan = program([4, 64, 8].map(module)).plan();
    assert_eq!(plan.definition("buffer").alignment, 64);
}

#[track_caller]
fn assert_needs_merging(program: Program, reason_holds: &str) {
    let NeedsMerging { module, reason } = program.with_plan(|_| ()).unwrap_err();
    assert_eq!(module, 1);
    assert!(reason.contains(reason_holds), "{reason}");
}

#[test]
fn a_module_can_ask_for_merging() {
    let asking = calling(huge("callee")).edit(1, |it| it.needs_merging = Some("asks".to_owned()));
    assert_needs_merging(asking, "asks");
}

#[test]
fn an_alias_of_an_overridden_definition_needs_merging() {
    let weak = huge("target").linked(Linkage::WeakAny);
    let aliased = program([
        vec![entry("target")],
        vec![weak, alias("name", "target").visible()],
    ]);
    assert_needs_merging(aliased, "alias");
}

#[test]
fn an_overridden_symbol_of_assembly_needs_merging() {
    let overridden = program([vec![entry("stub")], vec![entry("main")]]);
    let overridden = overridden.edit(1, |it| it.assembly_symbols.push(("_stub".into(), true)));
    assert_needs_merging(overridden, "assembly");
}
