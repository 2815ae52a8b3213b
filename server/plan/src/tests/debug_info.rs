//! Where the debug info goes that belongs to no function.

use ltod_jobs::{DebugType, DebugUnit, DebugVariable, Dialect, Source};

use super::{definition::*, outcome::*, program::*};

/// Each entry of one of the sources' lists, with its module and its shard's name.
fn placed<T: Ord + Copy>(plan: &Outcome, list: fn(&Source) -> &Vec<T>) -> Vec<(u32, T, &str)> {
    let mut all = Vec::new();
    for shard in &plan.shards {
        for (source, module) in shard.recipe.sources.modules.iter().zip(&shard.modules) {
            all.extend(list(source).iter().map(|it| (*module, *it, shard.name())));
        }
    }
    all.sort();
    all
}

fn record(name: u64, likeness: u64) -> DebugType {
    DebugType {
        name,
        identifier: 0,
        likeness,
        is_shareable: true,
        members: 1,
    }
}

fn with_types(first: Vec<DebugType>, second: Vec<DebugType>) -> Program {
    program([vec![entry("first")], vec![entry("second")]])
        .edit(0, |it| it.types = first)
        .edit(1, |it| it.types = second)
}

fn defined_types(plan: &Outcome) -> Vec<(u32, u32)> {
    let types = placed(plan, |it| &it.types).into_iter();
    types.map(|(module, index, _)| (module, index)).collect()
}

fn source_of<'a>(plan: &'a Outcome, function: &str) -> &'a Source {
    &plan.home(function).recipe.sources.modules[0]
}

#[test]
fn the_lists_of_each_unit_are_emitted_once_and_beside_no_code() {
    let unit = |list_entries| DebugUnit {
        list_entries,
        ..DebugUnit::default()
    };
    let plan = with_types(Vec::new(), Vec::new())
        .edit(0, |it| it.units = vec![unit(1_000_000), unit(0)])
        .edit(1, |it| it.units = vec![unit(3)])
        .plan();
    let [(0, 0, first), (1, 0, second)] = placed(&plan, |it| &it.lists)[..] else {
        panic!("{plan:#?}");
    };
    assert!(first.starts_with("debug-") && second.starts_with("debug-") && first != second);
}

#[test]
fn a_variable_is_described_beside_its_storage_or_else_its_function() {
    let described = |position, storage, host| DebugVariable {
        position,
        item: 0,
        storage,
        host,
    };
    let unit = DebugUnit {
        variables: vec![
            described(0, Some(2), Some(0)),
            described(1, Some(3), Some(0)),
            described(2, Some(3), None),
        ],
        ..DebugUnit::default()
    };
    let user = entry("user").points_to("live");
    let program = program([vec![
        entry("host"),
        user,
        variable("live"),
        variable("dead"),
    ]]);
    let plan = program.edit(0, |it| it.units.push(unit)).plan();
    let debug = plan.only(|it| it.name().starts_with("debug-"));
    let expected = [
        (0, (0, 0), plan.home("live").name()),
        (0, (0, 1), plan.home("host").name()),
        (0, (0, 2), debug.name()),
    ];
    assert_eq!(placed(&plan, |it| &it.variables), expected);
}

#[test]
fn a_type_is_defined_once_and_code_does_without_it() {
    let plan = with_types(vec![record(1, 10)], vec![record(1, 10), record(2, 20)]).plan();
    assert_eq!(defined_types(&plan), [(0, 0), (1, 1)]);
    let code = source_of(&plan, "second");
    assert!(code.types.is_empty() && code.complete_types.is_empty());
    assert_eq!(code.file, "slim-1");
    let debug = plan.only(|it| it.name().starts_with("debug-"));
    let files = debug.recipe.sources.modules.iter().map(|it| &it.file);
    assert_eq!(Vec::from_iter(files), ["whole-0", "whole-1"]);
}

#[test]
fn copies_of_one_mangled_type_are_one_although_their_members_differ() {
    let copy = |likeness| DebugType {
        identifier: 7,
        ..record(1, likeness)
    };
    assert_eq!(
        defined_types(&with_types(vec![copy(10)], vec![copy(11)]).plan()),
        [(0, 0)]
    );
}

#[test]
fn a_type_whose_name_is_ambiguous_stays_complete() {
    let unshareable = DebugType {
        is_shareable: false,
        ..record(1, 10)
    };
    for namesake in [record(1, 11), unshareable] {
        let plan = with_types(vec![record(1, 10), record(2, 20)], vec![namesake]).plan();
        assert_eq!(defined_types(&plan), [(0, 1)]);
        let code = source_of(&plan, "first");
        assert_eq!(
            (&code.complete_types[..], &code.file[..]),
            (&[1][..], "whole-0")
        );
    }
}

#[test]
fn a_shard_of_types_speaks_the_dialect_that_can_describe_them_all() {
    let unit = |rank| DebugUnit {
        dialect: Dialect {
            rank,
            ..Dialect::default()
        },
        ..DebugUnit::default()
    };
    let plan = with_types(vec![record(1, 10)], vec![record(2, 20)])
        .edit(0, |it| it.units.push(unit(2)))
        .edit(1, |it| it.units.push(unit(1)))
        .plan();
    let speaker = plan.only(|it| it.recipe.contents.dialect.is_some());
    assert_eq!(speaker.recipe.contents.dialect, Some(unit(2).dialect));
}
