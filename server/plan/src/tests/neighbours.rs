//! What must share a shard.

use ltod_jobs::{Linkage, Traits};

use super::{definition::*, outcome::*, program::*};

#[test]
fn both_ends_of_a_difference_share_a_shard() {
    let together = |table: Definition| {
        let plan = program([vec![table.visible(), entry("start")], vec![entry("end")]]).plan();
        plan.are_together("start", "end")
    };
    assert!(together(
        constant("table").subtracts("start").subtracts("end")
    ));
    assert!(!together(
        constant("table").points_to("start").points_to("end")
    ));
}

#[test]
fn the_parts_of_a_split_variable_share_a_shard() {
    let split = program([vec![
        variable("pair.0").local(),
        variable("pair.1").local(),
        entry("first").points_to("pair.0"),
        entry("second").points_to("pair.1"),
    ]]);
    assert!(!split.plan().are_together("pair.0", "pair.1"));
    let plan = split.edit(0, |it| it.companions.push((0, 1))).plan();
    assert!(plan.are_together("pair.0", "pair.1"));
}

fn calling_through(alias: Definition) -> Outcome {
    program([
        vec![huge("target"), alias],
        vec![entry("main").calls("alias")],
    ])
    .plan()
}

#[test]
fn callers_bypass_an_alias_that_is_only_another_name() {
    let plan = calling_through(alias("alias", "target").visible());
    assert!(plan.are_together("alias", "target"));
    assert!(!plan.are_together("alias", "main"));
    let called = &plan.seen("main", "alias").name;
    assert_eq!(global_name(plan.definition("target")), Some(called));
}

#[test]
fn any_other_alias_stays_with_its_target_and_its_users() {
    let plain = || alias("alias", "target");
    for alias in [plain().replaceable(), plain().without(Traits::PLAIN_ALIAS)] {
        let plan = calling_through(alias);
        assert!(plan.are_together("alias", "target") && plan.are_together("alias", "main"));
    }
}

/// A Swift class's Objective-C name is an alias into its metadata.
#[test]
fn a_copied_class_reference_reaches_an_alias_by_its_shared_name() {
    let class = alias("class", "metadata").without(Traits::PLAIN_ALIAS);
    let program = program([
        vec![
            entry("swift").points_to("metadata"),
            variable("metadata"),
            class,
        ],
        vec![
            entry("main").loads("reference"),
            objc_literal("reference").points_to("class"),
        ],
    ]);
    let plan = program.for_apple_linker().plan();
    let declared = &plan.seen("main", "class").name;
    assert_eq!(Some(declared), alias_of(plan.definition("class")));
}

#[test]
fn assembly_stays_with_the_locals_that_it_names() {
    let plan = program([vec![
        entry("main").with_assembly("bl _helper.2"),
        huge("helper.2").local().with(Traits::COMPILER_USED),
        entry("other"),
    ]])
    .plan();
    assert!(plan.are_together("main", "helper.2") && !plan.are_together("main", "other"));
    assert_eq!(final_name(plan.definition("helper.2")), "helper.2");
}

#[test]
fn a_local_does_not_regain_a_name_that_assembly_means() {
    let main = entry("main").with_assembly("bl _helper").calls("helper.2");
    let plan = program([vec![main, noinline("helper.2").local()]]).plan();
    assert_ne!(final_name(plan.definition("helper.2")), "helper");
}

#[test]
fn assembly_stays_with_all_that_may_name_its_labels_and_macros() {
    let together = |defining, using| {
        let modules = [("first", defining), ("second", using)];
        let modules = modules.map(|(name, text)| vec![entry(name).with_assembly(text)]);
        program(modules).plan().are_together("first", "second")
    };
    assert!(together("Lretry: nop", "b Lretry"));
    assert!(together(".macro twice\n.endm", "twice"));
    assert!(together("limit = 4", "mov x0, limit"));
    assert!(!together("1: b 1b", "1: b 1b"));
}

#[test]
fn module_assembly_is_emitted_once_beside_the_users_of_its_labels() {
    let plan = program([vec![entry("other")], vec![entry("main").calls("stub")]])
        .edit(0, |it| it.assembly = ".text\n".into())
        .edit(1, |it| it.assembly = "_stub: ret\n".into())
        .plan();
    let holder = plan.only(|it| !it.recipe.contents.assembly.is_empty());
    assert_eq!(holder.name(), plan.home("main").name());
    assert_eq!(holder.recipe.contents.assembly, ".text\n_stub: ret\n");
}

#[test]
fn a_symbol_that_module_assembly_uses_is_not_internalized() {
    let plan = program([vec![entry("main")], vec![huge("handler")]])
        .edit(0, |it| it.assembly_symbols.push(("_handler".into(), false)))
        .plan();
    assert_eq!(plan.definition("handler").linkage, Linkage::External);
}
