//! What a shard is told of the whole program, and when it must not be.

use ltod_jobs::{Attribute, Linkage, Manner, Traits};

use super::{definition::*, program::*};

/// `main` calls `outer`, which calls `inner`. Each has a module and a shard of its own.
fn chain(outer: Definition, inner: Definition) -> Program {
    program([vec![entry("main").calls("outer")], vec![outer], vec![inner]])
}

fn holds(fact: Traits, program: Program) -> bool {
    program.plan().seen("main", "outer").traits.contains(fact)
}

fn outer() -> Definition {
    huge("outer").always_calls("inner")
}

fn fatal() -> Definition {
    huge("inner").with(Traits::NO_RETURN)
}

#[test]
fn a_function_cannot_return_if_every_path_calls_one_that_cannot() {
    assert!(holds(Traits::NO_RETURN, chain(outer(), fatal())));
    assert!(holds(Traits::NO_RETURN, chain(outer().visible(), fatal())));
    let exits = chain(outer(), huge("inner").always_calls("exit"));
    let exits = exits.edit(2, |it| it.globals[1].traits |= Traits::NO_RETURN);
    assert!(holds(Traits::NO_RETURN, exits));
}

#[test]
fn a_function_may_return_once_any_path_does() {
    assert!(!holds(Traits::NO_RETURN, chain(outer(), huge("inner"))));
    assert!(!holds(
        Traits::NO_RETURN,
        chain(huge("outer").calls("inner"), fatal())
    ));
}

#[test]
fn a_function_cannot_unwind_if_none_of_its_calls_can() {
    assert!(holds(Traits::NO_UNWIND, chain(outer(), huge("inner"))));
    assert!(holds(
        Traits::NO_UNWIND,
        chain(outer(), huge("inner").calls("outer"))
    ));
    let guarded = huge("inner").refers("unknown", Manner::empty(), false);
    assert!(holds(Traits::NO_UNWIND, chain(outer(), guarded)));
}

#[test]
fn a_function_may_unwind_once_any_callee_does() {
    let throwing = huge("inner").with(Traits::UNWINDS_ITSELF);
    for inner in [
        throwing.clone(),
        throwing.calls("outer"),
        huge("inner").calls("unknown"),
    ] {
        assert!(!holds(Traits::NO_UNWIND, chain(outer(), inner)));
    }
}

#[test]
fn nothing_is_inferred_from_a_body_that_may_be_replaced() {
    for fact in [Traits::NO_RETURN, Traits::NO_UNWIND] {
        for linkage in [Linkage::WeakAny, Linkage::LinkOnceOdr] {
            let weak = outer().linked(linkage);
            assert!(
                holds(fact, chain(weak.clone(), fatal())),
                "it is internalized"
            );
            assert!(!holds(fact, chain(weak.clone().visible(), fatal())));
            assert!(!holds(fact, chain(weak, fatal()).overriding("outer")));
        }
    }
    assert!(!holds(
        Traits::NO_UNWIND,
        chain(outer(), huge("inner").replaceable())
    ));
}

/// Every C function has `nounwind`, which a C++ override need not keep.
#[test]
fn an_overridden_definition_promises_nothing() {
    let facts = [Traits::NO_UNWIND, Traits::NO_RETURN];
    let broken = facts.into_iter().filter(|fact| {
        let default = huge("inner").linked(Linkage::WeakAny).with(*fact);
        let modules = [
            vec![default],
            vec![outer()],
            vec![entry("main").calls("outer")],
        ];
        holds(*fact, program(modules).overriding("inner"))
    });
    assert_eq!(Vec::from_iter(broken), []);
}

#[test]
fn a_caller_sees_attributes_only_of_a_final_definition_of_its_type() {
    let attributes = |mut callee: Definition, fingerprint| {
        callee.global.fingerprint = fingerprint;
        callee.global.attributes.push(Attribute {
            index: 0,
            kind: 1,
            values: (0, 0),
        });
        let plan = chain(callee, huge("inner")).plan();
        plan.seen("main", "outer").attributes.len()
    };
    assert_eq!(attributes(outer(), 0), 1);
    assert_eq!(attributes(outer(), 1), 0);
    assert_eq!(attributes(outer().replaceable(), 0), 0);
}

fn is_constant(flag: Definition, other_user: Definition) -> bool {
    let modules = [vec![entry("main").loads("flag"), flag], vec![other_user]];
    let plan = program(modules).plan();
    plan.definition("flag").traits.contains(Traits::CONSTANT)
}

fn reader() -> Definition {
    entry("other").loads("flag")
}

#[test]
fn a_variable_is_constant_until_some_module_may_write_it() {
    assert!(is_constant(variable("flag"), reader()));
    assert!(!is_constant(variable("flag"), reader().points_to("flag")));
    assert!(!is_constant(
        variable("flag"),
        reader().with_assembly("str x0, _flag")
    ));
}

#[test]
fn a_variable_that_others_can_reach_is_not_constant() {
    let flag = || variable("flag");
    for reachable in [
        flag().visible(),
        flag().replaceable(),
        flag().with(Traits::USED),
        flag().with(Traits::COMPILER_USED),
        flag().with(Traits::IN_SECTION),
        flag().without(Traits::PLAIN_DATA),
    ] {
        let global = reachable.global.clone();
        assert!(!is_constant(reachable, reader()), "{global:?}");
    }
}

#[test]
fn an_address_is_insignificant_only_if_nothing_can_take_it() {
    let fact = Traits::UNNAMED_ADDRESS;
    assert!(holds(fact, chain(outer(), huge("inner"))));
    assert!(!holds(
        fact,
        chain(outer(), huge("inner").points_to("outer"))
    ));
    assert!(!holds(fact, chain(outer().visible(), huge("inner"))));
}
