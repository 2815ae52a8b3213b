//! What a shard is told of arguments, and when it must not be.

use ltod_jobs::Passed;

use super::{definition::*, program::*};

/// `first` and `second` each pass one value to `callee`. Each has a module and a shard of its own.
fn calls(callee: Definition, values: [Passed; 2]) -> Program {
    let callers = ["first", "second"].map(|name| vec![entry(name).calls("callee")]);
    let [first, second] = callers;
    program([first, second, vec![callee]])
        .edit(0, |it| {
            it.globals[1].parameters.passed = vec![(0, values[0])]
        })
        .edit(1, |it| {
            it.globals[1].parameters.passed = vec![(0, values[1])]
        })
        .edit(2, |it| it.globals[0].parameters.plain = 1)
}

type Ranges = Vec<(u8, (i64, i64))>;

fn told(program: Program) -> (Ranges, [u64; 2]) {
    let plan = program.plan();
    let (own, callers) = (plan.definition("callee"), plan.seen("first", "callee"));
    assert_eq!(callers.ranges, []);
    (own.ranges.clone(), [own.ignored, callers.ignored])
}

const THREE: Passed = Passed::Range(3, 3);

#[test]
fn a_constant_argument_is_not_passed() {
    let program = calls(huge("callee"), [THREE, THREE]);
    assert_eq!(told(program), (vec![(0, (3, 3))], [1, 1]));
}

#[test]
fn only_the_callee_hears_of_a_range() {
    let program = calls(huge("callee"), [THREE, Passed::Range(-1, 0)]);
    assert_eq!(told(program), (vec![(0, (-1, 3))], [0, 0]));
}

#[test]
fn nothing_is_told_unless_every_call_is_known() {
    let nothing = (Vec::new(), [0, 0]);
    let constant = || calls(huge("callee"), [THREE, THREE]);
    assert_eq!(
        told(calls(huge("callee").visible(), [THREE, THREE])),
        nothing
    );
    assert_eq!(
        told(constant().edit(1, |it| it.globals[1].parameters.varied = 1)),
        nothing
    );
    assert_eq!(
        told(constant().edit(1, |it| it.globals[1].fingerprint += 1)),
        nothing
    );
    // Anyone may call `second`.
    let handed_on = [THREE, Passed::Parameter(0, 0)];
    assert_eq!(told(calls(huge("callee"), handed_on)), nothing);
}
