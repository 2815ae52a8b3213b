//! What locals are called, in their own shards and in others.

use bytes::Bytes;
use ltod_jobs::{Linkage, Traits};

use super::{definition::*, outcome::*, program::*};

/// Two shards use it, and where it is a variable the first holds it.
fn sharing(shared: Definition) -> Program {
    let user = |name| entry(name).points_to(shared.name());
    program([vec![user("first"), user("second"), shared.clone()]])
}

fn text(name: &Bytes) -> &str {
    str::from_utf8(name).unwrap()
}

#[test]
fn a_shared_local_keeps_its_name_and_gains_a_hidden_alias() {
    let plan = sharing(huge("getpid").local()).plan();
    let renaming = plan.definition("getpid").afterwards.clone().unwrap();
    assert_eq!(renaming.name, "getpid");
    assert_eq!(renaming.linkage, Linkage::Internal);
    let alias = renaming.alias.unwrap();
    assert!(text(&alias).starts_with("getpid.ltod."));
    for slot in [plan.definition("getpid"), plan.seen("first", "getpid")] {
        assert_eq!((&slot.name, slot.linkage), (&alias, Linkage::External));
        assert!(slot.traits.contains(Traits::HIDDEN | Traits::DSO_LOCAL));
    }
}

#[test]
fn a_local_that_one_shard_uses_stays_as_it_is() {
    let main = entry("main").points_to("count");
    let plan = program([vec![main, entry("other"), variable("count").local()]]).plan();
    let count = plan.seen("main", "count");
    assert_eq!(
        (text(&count.name), count.linkage),
        ("count", Linkage::Internal)
    );
    assert_eq!(count.afterwards, None);
}

#[test]
fn a_shared_private_has_only_its_shared_name() {
    let plan = sharing(variable("table").linked(Linkage::Private)).plan();
    let table = plan.definition("table");
    assert!(text(&table.name).starts_with("table.ltod."));
    assert_eq!(table.afterwards, None);
    assert_eq!(plan.seen("second", "table").name, table.name);
}

#[test]
fn aliases_are_marked_only_for_apples_debug_map() {
    let stays = |program: Program| {
        text(alias_of(program.plan().definition("x")).unwrap()).starts_with("x.ltod.g")
    };
    for shared in [variable("x").local(), huge("x").local()] {
        let described = || sharing(shared.clone().with(Traits::DESCRIBED));
        assert!(stays(described().for_apple_linker()));
        assert!(!stays(described()));
        assert!(!stays(sharing(shared).for_apple_linker()));
    }
}

#[test]
fn an_alias_holds_nothing_that_linkers_or_assemblers_read() {
    let name = "\u{1}OBJC_CLASS_$_\"é";
    let plan = sharing(huge(name).local()).plan();
    assert_eq!(final_name(plan.definition(name)), name);
    assert!(text(&plan.seen("first", name).name).starts_with("OBJC_CLASS______.ltod."));
}

#[test]
fn counters_reach_no_shard() {
    let contents = |name| {
        let plan = sharing(huge(name).local()).plan();
        assert_eq!(final_name(plan.definition(name)), "helper.cold");
        Vec::from_iter(plan.shards.into_iter().map(|it| it.recipe.contents))
    };
    assert_eq!(contents("helper.7.cold.1"), contents("helper.cold.23"));
}

#[test]
fn namesakes_in_files_of_one_name_get_different_aliases() {
    let module = |user| vec![entry(user).calls("helper"), huge("helper").local()];
    let program = program([module("first"), module("second")]);
    let plan = program.edit(1, |it| it.source_name = "0.c".into()).plan();
    let alias = |user| &plan.seen(user, "helper").name;
    assert_ne!(alias("first"), alias("second"));
}

/// The names in one shard of a local `write`, and of a function that the program imports.
fn names_beside(import: &str) -> [Bytes; 2] {
    let plan = program([
        vec![
            noinline("a").visible().calls("write"),
            noinline("write").local(),
        ],
        vec![noinline("b").visible().calls(import)],
    ])
    .plan();
    let slots = &plan.home("b").recipe.contents.slots;
    let local = slots.iter().find(|it| it.linkage.is_local());
    let import = slots.iter().find(|it| !is_emitted(it));
    [local, import].map(|slot| final_name(slot.unwrap()).clone())
}

#[test]
fn a_local_gives_way_to_an_external_of_its_name() {
    assert_eq!(names_beside("write"), ["write.1", "write"]);
}

/// Apple's headers declare much of the C library with assembly labels.
#[test]
fn a_local_gives_way_to_an_external_with_its_name_as_a_label() {
    assert_eq!(names_beside("\u{1}_write"), ["write.1", "\u{1}_write"]);
}

#[test]
fn a_renamed_local_never_regains_the_name_of_a_library_function() {
    let plan = sharing(huge("memcpy.5").local().with(Traits::LIBRARY_NAME)).plan();
    assert_eq!(final_name(plan.definition("memcpy.5")), "memcpy.1");
}

fn personality() -> Program {
    sharing(huge("catcher").local().with(Traits::PERSONALITY))
}

#[test]
fn passes_know_a_personality_by_its_own_name() {
    let plan = personality().plan();
    let (defined, declared) = (plan.definition("catcher"), plan.seen("first", "catcher"));
    assert_eq!([&defined.name, &declared.name], ["catcher"; 2]);
    assert_eq!(final_name(defined), "catcher");
    assert_eq!(alias_of(defined), Some(final_name(declared)));
}

#[test]
fn apples_linker_finds_a_personality_among_the_globals() {
    let plan = personality().for_apple_linker().plan();
    let defined = plan.definition("catcher");
    assert!(text(final_name(defined)).starts_with("catcher.ltod.v"));
    assert!(defined.traits.contains(Traits::HIDDEN));
    assert_eq!(global_name(defined), Some(final_name(defined)));
    assert_eq!(
        final_name(plan.seen("first", "catcher")),
        final_name(defined)
    );
}
