//! Trees of functions with one caller, imports, and the waves that follow from those.

use ltod_jobs::{Linkage, Stage, Traits};

use super::{definition::*, outcome::*, program::*};
use crate::symbol_name;

/// Two shards call the first of these definitions.
fn calling(callees: Vec<Definition>) -> Program {
    let caller = |name| entry(name).calls(callees[0].name());
    program([vec![caller("first"), caller("second")], callees.clone()])
}

fn imports(program: Program) -> bool {
    is_imported(program.plan().seen("first", "callee"))
}

#[test]
fn a_function_lives_with_its_only_caller() {
    let plan = program([
        vec![entry("main").calls("branch"), entry("other")],
        vec![noinline("branch").calls("leaf")],
        vec![noinline("leaf").calls("leaf")],
    ])
    .plan();
    for name in ["branch", "leaf"] {
        assert!(plan.are_together("main", name));
        assert_eq!(plan.definition(name).linkage, Linkage::Internal);
    }
}

#[test]
fn a_function_that_others_can_reach_is_no_branch() {
    let is_branch = |main: Definition, callee| {
        let plan = program([vec![main.calls("callee"), entry("other"), callee]]).plan();
        plan.are_together("main", "callee")
    };
    assert!(!is_branch(entry("main"), noinline("callee").visible()));
    assert!(!is_branch(
        entry("main"),
        noinline("callee").with(Traits::USED)
    ));
    assert!(!is_branch(
        entry("main").points_to("callee"),
        noinline("callee")
    ));
}

#[test]
fn a_heavy_tree_sheds_its_largest_branch() {
    let main = noinline("main").visible().calls("heavy").calls("light");
    let plan = program([vec![main, huge("heavy"), noinline("light")]]).plan();
    assert!(plan.are_together("main", "light"));
    assert!(!plan.are_together("main", "heavy"));
}

#[test]
fn only_what_callers_would_inline_is_imported() {
    assert!(imports(calling(vec![tiny("callee")])));
    assert!(imports(calling(vec![
        huge("callee").with(Traits::ALWAYS_INLINE)
    ])));
    assert!(!imports(calling(vec![huge("callee")])));
    assert!(!imports(calling(vec![noinline("callee")])));
    assert!(!imports(
        calling(vec![tiny("callee")]).set(|it| it.stage = Stage::Tail)
    ));
}

#[test]
fn a_copy_that_could_change_the_program_is_not_imported() {
    assert!(!imports(calling(vec![tiny("callee").replaceable()])));
    assert!(!imports(calling(vec![
        tiny("callee").with_assembly("again: b again")
    ])));
    assert!(!imports(calling(vec![
        tiny("callee").subtracts("data"),
        constant("data")
    ])));
}

#[test]
fn an_overridden_function_is_imported_only_if_all_copies_are_equal() {
    let overridden = |linkage| calling(vec![tiny("callee").linked(linkage)]).overriding("callee");
    assert!(imports(overridden(Linkage::LinkOnceOdr)));
    assert!(!imports(overridden(Linkage::WeakAny)));
    assert!(
        overridden(Linkage::LinkOnceOdr)
            .plan()
            .homes("callee")
            .is_empty()
    );
}

#[test]
fn an_import_brings_its_branches_but_not_its_statics() {
    let plan = calling(vec![
        tiny("callee").calls("branch"),
        tiny("branch").local().points_to("count"),
        variable("count").local(),
    ])
    .plan();
    let twin = plan.seen("second", "branch");
    assert!(is_emitted(twin) && global_name(twin).is_none());
    let count = plan.seen("second", "count");
    assert!(!count.traits.contains(Traits::DEFINED));
    assert_eq!(global_name(plan.definition("count")), Some(&count.name));
}

#[test]
fn a_function_that_every_caller_inlined_is_never_compiled() {
    let checked = calling(vec![tiny("callee")]).with_plan(|mut plan| {
        let (live, members) = (plan.trace(), plan.first_wave().into_iter().flat_map(|it| it.members));
        let compiled = members.filter(|it| it.1 == crate::Role::Owned);
        let names = compiled.map(|(at, _)| live[at.unwrap() as usize].global.name.clone());
        assert_eq!(Vec::from_iter(names), ["first", "second"]);
        let callee = live.iter().find(|it| it.global.name == "callee").unwrap();
        assert!(matches!(callee.keeper, crate::Keeper::User(at) if live[at as usize].global.name == "first"));
        assert!(
            plan.next_wave(["_callee", "_printf"].into_iter())
                .is_empty()
        );
    });
    assert_eq!(checked, Ok(()));
}

#[test]
fn a_function_that_is_still_called_comes_in_one_later_wave() {
    let program = calling(vec![tiny("callee")]);
    let symbol = symbol_name(&program.plan().seen("first", "callee").name);
    let waves = program.with_plan(|mut plan| {
        [(); 2].map(|()| plan.next_wave([symbol.as_str(); 2].into_iter()).len())
    });
    assert_eq!(waves, Ok([1, 0]));
    assert_eq!(program.plan().home("callee").wave, 1);
}

#[test]
fn a_function_that_must_exist_is_in_the_first_wave() {
    for callees in [
        vec![tiny("callee").visible()],
        vec![tiny("callee").with(Traits::USED)],
        vec![
            tiny("callee"),
            variable("hook").visible().points_to("callee"),
        ],
    ] {
        assert_eq!(calling(callees).plan().home("callee").wave, 0);
    }
}

#[test]
fn a_small_function_whose_callers_share_a_shard_stays_internal_there() {
    let caller = |name| noinline(name).visible().calls("callee");
    let plan = program([vec![caller("first"), caller("second"), tiny("callee")]]).plan();
    assert_eq!(plan.shards.len(), 1);
    assert_eq!(plan.definition("callee").linkage, Linkage::Internal);
}
