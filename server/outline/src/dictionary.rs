//! Chooses what to outline. Only contents break ties, never a place or a count of something else,
//! so an edit changes the fate of few sequences beyond those that it touches.

use std::collections::BinaryHeap;

use ltod_jobs::Facts;
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::{
    Code, Edits, Settings,
    arm64::{self, WORD},
    repeats::{Repeat, Repeats, Shape},
    text::{Body, Instruction, Item, Name, Text},
};

/// Each round outlines from the result of the last. Later ones find next to nothing.
const ROUNDS: usize = 4;

pub struct Choice {
    /// For each object.
    pub edits: Vec<Edits>,
    pub functions: u32,
    pub saved_bytes: u64,
}

pub fn choose(objects: &[Code], settings: Settings) -> Choice {
    let listed = objects.par_iter().enumerate();
    let listed = listed.map(|(shard, code)| code.listed(shard as u32, settings));
    let mut text = Text::new(listed.collect());
    let before = text.items.len();
    outline(&mut text);
    Choice {
        edits: Edits::of(&text, objects.len()),
        functions: text.bodies.iter().flat_map(|body| body.name).count() as u32,
        saved_bytes: (before - text.items.len()) as u64 * WORD,
    }
}

pub fn outline(text: &mut Text) {
    let mut names = FxHashSet::default();
    for _ in 0..ROUNDS {
        let repeats = Repeats::find(text);
        let mut round = Round {
            is_taken: vec![false; text.items.len()],
            calls: Vec::new(),
            created: Vec::new(),
            names: &mut names,
            text,
        };
        round.choose(&repeats);
        if round.calls.is_empty() {
            break;
        }
        round.apply();
    }
}

struct Round<'a, 'code> {
    text: &'a mut Text<'code>,
    names: &'a mut FxHashSet<Name>,
    is_taken: Vec<bool>,
    /// The position and length of each sequence that goes, and what takes its place.
    calls: Vec<(usize, usize, Item)>,
    /// With the object that is to hold each.
    created: Vec<(u32, Name, Vec<Item>)>,
}

/// The words that go if a new function is called from so many places.
fn saving(repeat: &Repeat, places: usize) -> i64 {
    let body = repeat.length + usize::from(repeat.shape == Shape::Plain);
    (places * (repeat.length - 1)) as i64 - body as i64
}

/// The share of its places' words that go. By the saving alone, a short and frequent sequence would
/// cut through many longer ones, which measures 1% larger.
fn priority(repeat: &Repeat, places: usize, saving: i64) -> i64 {
    const SCALE: i64 = 1 << 16;
    const BIAS_FOR_LENGTH: usize = 2;
    saving * SCALE / (places * (repeat.length + BIAS_FOR_LENGTH)) as i64
}

impl Round<'_, '_> {
    /// The best first. Taking one can only lessen the others, so each is counted again in its turn.
    fn choose(&mut self, repeats: &Repeats) {
        let ranked = repeats
            .all
            .iter()
            .enumerate()
            .filter_map(|(index, repeat)| {
                // A tail may exist as a function already.
                let most = saving(repeat, repeat.usable) + i64::from(repeat.shape == Shape::Tail);
                (most > 0).then(|| (priority(repeat, repeat.usable, most), repeat.hash, index))
            });
        let mut queue: BinaryHeap<_> = ranked.collect();
        while let Some((expected, hash, index)) = queue.pop() {
            let repeat = &repeats.all[index];
            let places = self.places(repeat, &repeats.positions[repeat.occurrences.clone()]);
            let existing = self.existing(repeat, &places);
            let saving = saving(repeat, places.len()) + i64::from(existing.is_some());
            if saving <= 0 {
                continue;
            }
            match priority(repeat, places.len(), saving) {
                now if now < expected => queue.push((now, hash, index)),
                _ => self.take(repeat, &places, existing),
            }
        }
    }

    /// Those that are still free and do not overlap, in order.
    fn places(&self, repeat: &Repeat, occurrences: &[u32]) -> Vec<usize> {
        let is_free = |at: &usize| {
            repeat.shape.can_start_at(&self.text.items[*at])
                && !self.is_taken[*at..at + repeat.length].contains(&true)
        };
        let places = occurrences.iter().map(|at| *at as usize);
        let mut places: Vec<_> = places.filter(is_free).collect();
        places.sort_unstable();
        places.dedup_by(|later, kept| *later < *kept + repeat.length);
        places
    }

    /// An outlined function that is this very sequence, and its position. Those come last.
    fn existing(&self, repeat: &Repeat, places: &[usize]) -> Option<(Name, usize)> {
        let bodies = places.iter().rev().map(|at| (*at, self.text.body_at(*at)));
        let mut outlined = bodies.map_while(|(at, body)| Some((body.name?, at, body)));
        let whole = outlined.find(|(_, at, body)| body.items == (*at..at + repeat.length));
        whole.map(|(name, at, _)| (name, at))
    }

    fn take(&mut self, repeat: &Repeat, places: &[usize], existing: Option<(Name, usize)>) {
        let name = existing.map_or_else(|| self.create(repeat, places), |(name, _)| name);
        let (word, role) = match repeat.shape {
            Shape::Tail => (arm64::JUMP, Facts::LEAVES),
            Shape::Plain | Shape::Thunk => (arm64::CALL, Facts::CALLS),
        };
        let token = self.text.alphabet.token(Instruction::branch(word, name));
        for &at in places {
            self.is_taken[at..at + repeat.length].fill(true);
            let Item { facts, origin, .. } = self.text.items[at];
            let call = Item {
                token,
                facts: (facts - Facts::USES_LINK) | role,
                origin,
            };
            if existing != Some((name, at)) {
                self.calls.push((at, repeat.length, call));
            }
        }
    }

    /// It lives in the object of its first place, which has all the symbols that it names.
    fn create(&mut self, repeat: &Repeat, places: &[usize]) -> Name {
        let Text {
            items, alphabet, ..
        } = &mut *self.text;
        let mut body = items[places[0]..][..repeat.length].to_vec();
        for at in places {
            for (item, other) in body.iter_mut().zip(&items[*at..]) {
                item.facts |= other.facts & Facts::SCRATCH_IS_LIVE;
            }
        }
        let last = body[repeat.length - 1];
        let exit = match repeat.shape {
            Shape::Tail => None,
            Shape::Plain => Some(Instruction::plain(arm64::RETURN)),
            Shape::Thunk => body.pop().map(|call| {
                let call = alphabet.instructions[call.token as usize];
                let word = arm64::as_jump(call.word);
                Instruction { word, ..call }
            }),
        };
        body.extend(exit.map(|exit| Item {
            token: alphabet.token(exit),
            facts: Facts::MOVABLE | Facts::LEAVES | (last.facts & Facts::SCRATCH_IS_LIVE),
            ..last
        }));
        body.iter_mut()
            .for_each(|it| it.facts |= Facts::LINK_IS_LIVE);
        body[0].facts |= Facts::STARTS_BLOCK;

        let mut name = (repeat.hash >> 32) as Name ^ repeat.hash as Name;
        while !self.names.insert(name) {
            name = name.wrapping_add(1);
        }
        (self.created).push((self.text.body_at(places[0]).shard, name, body));
        name
    }

    fn apply(mut self) {
        let Text { items, bodies, .. } = self.text;
        self.calls.sort_unstable_by_key(|(at, ..)| *at);
        let mut calls = self.calls.into_iter().peekable();
        let mut shorter = Vec::with_capacity(items.len());
        for body in bodies.iter_mut() {
            let (first, mut next) = (shorter.len(), body.items.start);
            while let Some((at, length, call)) = calls.next_if(|it| it.0 < body.items.end) {
                shorter.extend(&items[next..at]);
                shorter.push(call);
                next = at + length;
            }
            shorter.extend(&items[next..body.items.end]);
            body.items = first..shorter.len();
        }
        for (shard, name, body) in self.created {
            bodies.push(Body {
                shard,
                items: shorter.len()..shorter.len() + body.len(),
                name: Some(name),
            });
            shorter.extend(body);
        }
        *items = shorter;
    }
}
