//! A fingerprint changes with all that the assembler copies, and with nothing else.

use ltod_jobs::{
    DebugFile, DebugType, DebugUnit, DebugVariable, Details, Item, Line, Mention, Positions,
    Recipe, SourceFile, Summary, Traits,
};

use super::{definition::*, program::program};
use crate::fingerprint;

// The items of the module below, each of which has its index for a shape.
const MAIN: u32 = 0;
const CALLEE: u32 = 1;
const CALLEE_BODY: u32 = 2;
const SUBPROGRAM: u32 = 3;
const DECLARED_TYPE: u32 = 4;
const DEFINED_TYPE: u32 = 5;
const UNIT: u32 = 6;
const LISTS: u32 = 7;
const VARIABLE: u32 = 8;
const TYPE_NAME: u64 = 77;

/// The shard of `main`, which declares `callee`.
#[derive(Clone)]
struct Case {
    recipe: Recipe,
    summary: Summary,
    details: Details,
}

fn line(file: u32, number: u32) -> Mention {
    let file = Some(file);
    Mention::Line(Line { file, number })
}

fn file(name: &str) -> DebugFile {
    DebugFile {
        file: SourceFile {
            name: name.into(),
            directory: "/here".into(),
            md5: Some([1; 16]),
        },
        is_a_units: false,
    }
}

fn summary() -> Summary {
    let variable = DebugVariable {
        position: 3,
        item: VARIABLE,
        storage: None,
        host: None,
    };
    Summary {
        units: vec![DebugUnit {
            item: UNIT,
            lists_item: LISTS,
            variables: vec![variable],
            ..DebugUnit::default()
        }],
        types: vec![DebugType {
            name: TYPE_NAME,
            identifier: 0,
            likeness: 0,
            is_shareable: true,
            members: 0,
        }],
        ..Summary::default()
    }
}

fn details() -> Details {
    use Mention::{Distinct, File, Global, String, Type};
    let of_main = [
        Global(1),
        Mention::Item(SUBPROGRAM),
        Distinct(0),
        line(0, 11),
        line(0, 12),
    ];
    let of_subprogram = [
        Distinct(1),
        File(0),
        line(0, 10),
        line(1, 5),
        String(0),
        String(1),
        Type(0),
    ];
    let mentions = [&of_main[..], &of_subprogram].concat();
    let item = |index| {
        let (start, end) = match index {
            MAIN => (0, of_main.len() as u32),
            SUBPROGRAM => (of_main.len() as u32, mentions.len() as u32),
            _ => (0, 0),
        };
        let shape = [index as u8; 32];
        Item { shape, start, end }
    };
    Details {
        type_names: Default::default(),
        items: (MAIN..=VARIABLE).map(item).collect(),
        mentions,
        globals: vec![(CALLEE, MAIN), (CALLEE, CALLEE_BODY)],
        types: vec![(DECLARED_TYPE, DEFINED_TYPE)],
        files: vec![file("a.c"), file("a.h")],
        strings: vec!["(lambda at a.c:1:1)".into(), "(lambda at a.c:2:1)".into()],
    }
}

impl Case {
    fn new() -> Self {
        let plan = program([vec![entry("main").calls("callee"), entry("callee")]]).plan();
        Self {
            recipe: plan.home("main").recipe.clone(),
            summary: summary(),
            details: details(),
        }
    }

    fn fingerprint(&self) -> ([u8; 32], Positions) {
        fingerprint(&self.recipe, &[(&self.summary, &self.details)])
    }

    fn after(&self, edit: impl FnOnce(&mut Self)) -> Self {
        let mut edited = self.clone();
        edit(&mut edited);
        edited
    }

    fn changes_with(&self, edit: impl FnOnce(&mut Self)) -> bool {
        self.after(edit).fingerprint().0 != self.fingerprint().0
    }

    fn changes_by_replacing(&self, old: Mention, new: Mention) -> bool {
        let at = self.details.mentions.iter().position(|it| *it == old);
        self.changes_with(|it| it.details.mentions[at.unwrap()] = new)
    }

    /// The items whose shapes count.
    fn covered(&self) -> Vec<u32> {
        let counts =
            |item: &u32| self.changes_with(|it| it.details.items[*item as usize].shape[31] ^= 1);
        (MAIN..=VARIABLE).filter(counts).collect()
    }
}

#[test]
fn moved_lines_change_only_the_positions() {
    let case = Case::new();
    let moved = case.after(|it| {
        for mention in &mut it.details.mentions {
            if let Mention::Line(line) = mention {
                line.number *= if line.file == Some(0) { 3 } else { 100 };
            }
        }
    });
    let (key, positions) = moved.fingerprint();
    assert_eq!(key, case.fingerprint().0);
    assert_eq!(
        Vec::from_iter(positions.lines.iter().map(|it| it.number)),
        [30, 33, 36, 500]
    );
}

#[test]
fn other_folders_change_only_the_positions() {
    let case = Case::new();
    let moved = case.after(|it| {
        for DebugFile { file, .. } in &mut it.details.files {
            (file.directory, file.md5) = ("/there".into(), Some([2; 16]));
        }
        it.details.strings[0] = "(lambda at /there/a.c:1:1)".into();
        it.recipe.sources.modules[0].file = "other".to_owned();
    });
    let (key, positions) = moved.fingerprint();
    assert_eq!(key, case.fingerprint().0);
    assert_eq!(
        (positions.files, positions.strings),
        (moved.details.files, moved.details.strings)
    );
}

#[test]
fn indexes_within_a_module_do_not_count() {
    let case = Case::new();
    let renumbered = case.after(|it| {
        let (details, sources) = (&mut it.details, &mut it.recipe.sources);
        details.items.reverse();
        details.globals.reverse();
        details.files.reverse();
        details.strings.reverse();
        for items in details.globals.iter_mut().chain(&mut details.types) {
            *items = (VARIABLE - items.0, VARIABLE - items.1);
        }
        for mention in &mut details.mentions {
            match mention {
                Mention::Item(item) => *item = VARIABLE - *item,
                Mention::Global(at) | Mention::File(at) | Mention::String(at) => *at = 1 - *at,
                Mention::Distinct(node) => *node = 9 - *node,
                Mention::Line(line) => line.file = line.file.map(|at| 1 - at),
                Mention::Type(_) => {}
            }
        }
        sources.origins = vec![(0, 1), (0, 0)];
        sources.modules[0].bindings = vec![(0, 1), (1, 0)];
    });
    assert_eq!(renumbered.fingerprint(), case.fingerprint());
}

#[test]
fn the_shapes_that_count_are_those_that_the_shard_copies() {
    let case = Case::new();
    let plain = [MAIN, CALLEE, SUBPROGRAM, DECLARED_TYPE];
    let and = |more: &[u32]| [&plain, more].concat();
    assert_eq!(case.covered(), plain);

    let importing = case.after(|it| it.recipe.contents.slots[1].traits |= Traits::DEFINED);
    assert_eq!(
        importing.covered(),
        [MAIN, CALLEE_BODY, SUBPROGRAM, DECLARED_TYPE]
    );

    let taking = |edit: fn(&mut ltod_jobs::Source)| {
        case.after(|it| edit(&mut it.recipe.sources.modules[0]))
            .covered()
    };
    let complete = [MAIN, CALLEE, SUBPROGRAM, DEFINED_TYPE];
    assert_eq!(taking(|it| it.complete_types.push(TYPE_NAME)), complete);
    assert_eq!(taking(|it| it.types.push(0)), and(&[DEFINED_TYPE]));
    assert_eq!(taking(|it| it.lists.push(0)), and(&[UNIT, LISTS]));
    assert_eq!(
        taking(|it| it.variables.push((0, 3))),
        and(&[UNIT, VARIABLE])
    );
}

#[test]
fn the_order_of_lines_counts() {
    let case = Case::new();
    assert!(!case.changes_by_replacing(line(0, 12), line(0, 13)));
    for other in [line(0, 9), line(0, 11), line(1, 4)] {
        assert!(case.changes_by_replacing(line(0, 12), other), "{other:?}");
    }
}

#[test]
fn which_mentions_are_of_one_thing_counts() {
    let case = Case::new();
    assert!(case.changes_by_replacing(Mention::Distinct(1), Mention::Distinct(0)));
    assert!(case.changes_by_replacing(Mention::String(1), Mention::String(0)));
    assert!(case.changes_by_replacing(Mention::File(0), Mention::File(1)));
    assert!(case.changes_with(|it| it.details.files[1] = file("a.c")));
}

#[test]
fn the_slot_that_a_mention_is_bound_to_counts() {
    let case = Case::new();
    assert!(case.changes_by_replacing(Mention::Global(1), Mention::Global(0)));
    assert!(case.changes_with(|it| it.recipe.sources.modules[0].bindings.truncate(1)));
}

#[test]
fn what_the_planner_tells_a_shard_counts() {
    let case = Case::new();
    assert!(case.changes_with(|it| it.recipe.contents.slots[1].traits |= Traits::NO_RETURN));
    assert!(case.changes_with(|it| it.recipe.contents.slots[1].name = "other".into()));
    assert!(case.changes_with(|it| it.recipe.contents.settings.push("flags".into())));
}
