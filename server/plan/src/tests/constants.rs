//! Which data a shard may copy or fold.

use ltod_jobs::{Linkage, Stage, Traits};

use super::{definition::*, outcome::*, program::*};

/// Two shards load from it. Unless it is copied, the first holds it.
fn loading(data: Definition) -> Program {
    let user = |name| entry(name).loads(data.name());
    program([vec![user("first"), user("second"), data.clone()]])
}

fn copies(program: Program) -> usize {
    program.plan().homes("data").len()
}

fn is_folded(program: Program) -> bool {
    is_imported(program.plan().seen("second", "data"))
}

#[test]
fn each_user_has_a_private_copy_of_a_c_string() {
    let plan = loading(c_string("data")).plan();
    for user in ["first", "second"] {
        let copy = plan.seen(user, "data");
        assert!(is_emitted(copy) && copy.traits.contains(Traits::MERGEABLE_STRING));
        assert_eq!(copy.linkage, Linkage::Private);
    }
}

#[test]
fn what_the_emitter_may_not_merge_has_one_definition() {
    let string = || c_string("data");
    assert_eq!(
        copies(loading(string().without(Traits::MERGEABLE_STRING))),
        1
    );
    assert_eq!(copies(loading(string().with(Traits::USED))), 1);
    assert_eq!(copies(loading(string().with(Traits::COMPILER_USED))), 1);
    assert_eq!(
        copies(loading(string()).set(|it| it.strings_are_merged = false)),
        1
    );
}

#[test]
fn objective_c_literals_are_copied_only_for_apples_linker() {
    assert_eq!(copies(loading(objc_literal("data"))), 1);
    assert_eq!(copies(loading(objc_literal("data")).for_apple_linker()), 2);
}

#[test]
fn a_small_constant_is_folded_and_still_has_one_definition() {
    for linkage in [Linkage::Internal, Linkage::External, Linkage::WeakOdr] {
        let program = loading(constant("data").linked(linkage).visible());
        assert!(is_folded(program.clone()), "{linkage:?}");
        assert_eq!(copies(program), 1);
    }
}

#[test]
fn contents_that_may_differ_at_run_time_are_never_folded() {
    let weak = loading(constant("data").replaceable());
    assert!(
        !weak
            .plan()
            .seen("second", "data")
            .traits
            .contains(Traits::CONSTANT)
    );
    assert!(!is_folded(weak.clone()));
    assert!(!is_folded(weak.overriding("data")));
    assert!(!is_folded(loading(
        constant("data").without(Traits::PLAIN_DATA)
    )));
    assert!(!is_folded(loading(variable("data").visible())));
}

#[test]
fn nothing_is_folded_where_that_cannot_help() {
    assert!(!is_folded(loading(constant("data").sized(1 << 30))));
    let without_passes = loading(constant("data")).set(|it| it.stage = Stage::CodegenOnly);
    assert!(!is_folded(without_passes));
}

#[test]
fn a_constant_that_holds_a_difference_is_not_folded() {
    assert!(!is_folded(loading(constant("data").subtracts("first"))));
}

#[test]
fn what_a_folded_constant_points_to_can_be_reached() {
    let plan = program([vec![
        entry("first").loads("table"),
        entry("second").loads("table"),
        constant("table").local().points_to("state"),
        variable("state").local(),
    ]])
    .plan();
    assert!(plan.are_together("first", "state"));
    let declared = &plan.seen("second", "state").name;
    assert_eq!(global_name(plan.definition("state")), Some(declared));
}
