//! The dictionary on random programs, whose meaning is the run of words that a function executes.

use fastrand::Rng;
use ltod_jobs::Facts;
use rustc_hash::FxHashMap;

use crate::{
    arm64::{self, CALL, JUMP, RETURN},
    dictionary::outline,
    edits::{Edits, Hosted, Link, Site},
    text::{Instruction, Listed, Name, Text},
};

const RESTORE_LINK: u32 = 99;
const PINNED: u32 = 98;

type Function = Vec<(u32, Facts)>;

fn random_function(rng: &mut Rng) -> Function {
    let is_leaf = rng.u8(..4) == 0;
    let mut function = Function::new();
    for _ in 0..rng.usize(1..40) {
        let (word, mut facts) = match rng.u8(..20) {
            0 => (PINNED, Facts::empty()),
            1..4 if !is_leaf => (CALL + rng.u32(1..3), Facts::MOVABLE | Facts::CALLS),
            _ => (rng.u32(1..4), Facts::MOVABLE),
        };
        facts.set(
            Facts::STARTS_BLOCK,
            function.is_empty() || rng.u8(..12) == 0,
        );
        facts.set(Facts::SCRATCH_IS_LIVE, rng.u8(..20) == 0);
        facts.set(Facts::LINK_IS_LIVE, is_leaf);
        function.push((word, facts));
    }
    function.extend((!is_leaf).then_some((RESTORE_LINK, Facts::MOVABLE | Facts::USES_LINK)));
    function.push((RETURN, Facts::MOVABLE | Facts::LEAVES | Facts::LINK_IS_LIVE));
    function
}

/// One function for each object.
fn edits_for(functions: &[Function], is_foldable: bool) -> Vec<Edits> {
    let shard = |function: &Function| {
        let instructions = function.iter().map(|it| (Instruction::plain(it.0), it.1));
        vec![Listed {
            start: 0,
            instructions: instructions.collect(),
            is_foldable,
        }]
    };
    let mut text = Text::new(functions.iter().map(shard).collect());
    outline(&mut text);
    Edits::of(&text, functions.len())
}

fn expand(name: Name, all: &FxHashMap<Name, &Hosted>) -> Vec<u32> {
    let step = |&(word, link): &(u32, Link)| match link {
        Link::To(next) => {
            assert_eq!(word, JUMP, "an outlined function has no frame to call from");
            expand(next, all)
        }
        _ => vec![word],
    };
    all[&name].body.iter().flat_map(step).collect()
}

fn check(site: &Site, function: &Function, all: &FxHashMap<Name, &Hosted>) {
    let replaced = &function[site.start as usize..][..site.words as usize];
    let mut expected: Vec<_> = replaced.iter().map(|(word, _)| *word).collect();
    let (first, last) = (replaced[0].1, replaced[replaced.len() - 1]);
    assert!(!first.contains(Facts::SCRATCH_IS_LIVE) && !expected.contains(&PINNED));
    assert!(
        replaced[1..]
            .iter()
            .all(|it| !it.1.contains(Facts::STARTS_BLOCK))
    );
    assert_eq!(site.branch == JUMP, last.1.contains(Facts::LEAVES));
    assert_eq!(
        all[&site.target].has_frame,
        expected.contains(&RESTORE_LINK)
    );
    if site.branch == CALL {
        assert!(!first.contains(Facts::LINK_IS_LIVE) && !expected.contains(&RESTORE_LINK));
        match last.1.contains(Facts::CALLS) {
            true => expected[replaced.len() - 1] = arm64::as_jump(last.0),
            false => expected.push(RETURN),
        }
    }
    assert!(!expected.iter().any(|word| arm64::is_call(*word)));
    assert_eq!(expand(site.target, all), expected);
}

#[test]
fn every_site_does_what_it_replaced_and_the_program_shrinks() {
    let mut nested = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut functions: Vec<_> = (0..30).map(|_| random_function(&mut rng)).collect();
        functions.extend_from_within(..3);
        let edits = edits_for(&functions, seed % 2 == 0);
        let hosted = || edits.iter().flat_map(|edits| &edits.hosted);
        let all: FxHashMap<_, _> = hosted().map(|it| (it.name, it)).collect();
        assert_eq!(all.len(), hosted().count());
        for (edits, function) in edits.iter().zip(&functions) {
            (edits.sites.iter()).for_each(|site| check(site, function, &all));
            assert!(
                edits
                    .sites
                    .is_sorted_by(|a, b| a.start + a.words <= b.start)
            );
        }
        let sites = edits.iter().flat_map(|edits| &edits.sites);
        let saved: u32 = sites.map(|site| site.words - 1).sum();
        assert!(saved as usize > hosted().map(|it| it.body.len()).sum());
        let steps = hosted().flat_map(|it| &it.body);
        nested += steps.filter(|step| step.1 != Link::None).count();
    }
    assert!(nested > 300, "only {nested} were outlined from again");
}

fn straight(words: &[u32]) -> Function {
    let mut function: Function = words.iter().map(|it| (*it, Facts::MOVABLE)).collect();
    function[0].1 |= Facts::STARTS_BLOCK;
    function.push((PINNED, Facts::empty()));
    function
}

#[test]
fn a_sequence_is_outlined_only_if_that_pays() {
    let copies = |count, words: &[u32]| edits_for(&vec![straight(words); count], false);
    assert!(copies(2, &[1, 2, 3]).iter().all(Edits::is_empty));
    assert!(copies(3, &[1, 2, 3]).iter().all(|it| it.sites.len() == 1));
    assert!(
        copies(2, &[1, 2, 3, 4])
            .iter()
            .all(|it| it.sites.len() == 1)
    );
}

#[test]
fn functions_that_will_be_folded_count_once_and_stay_alike() {
    let twin = straight(&[1, 2, 3, 4, 5]);
    assert!(
        edits_for(&[twin.clone(), twin.clone()], true)
            .iter()
            .all(Edits::is_empty)
    );
    let edits = edits_for(&[straight(&[7, 1, 2, 3, 4, 5]), twin.clone(), twin], true);
    assert!(!edits[1].is_empty() && edits[1] == edits[2]);
}

#[test]
fn an_edit_leaves_unrelated_objects_as_they_were() {
    let group = |base: u32| vec![straight(&[base, base + 1, base + 2]); 4];
    let before = edits_for(&[group(10), group(20)].concat(), false);
    let after = edits_for(
        &[group(30), group(10)[1..].to_vec(), group(20)].concat(),
        false,
    );
    assert_eq!(before[4..], after[7..]);
}
