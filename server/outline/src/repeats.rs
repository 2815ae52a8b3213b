//! Finds every sequence that could be outlined from more than one place.

use std::ops::Range;

use ltod_jobs::Facts;
use rayon::prelude::*;

use crate::text::{Item, Text, Token, hash};

/// It bounds the work on long runs of equal code, and costs those one call more now and then.
const LONGEST: u8 = 127;

/// How an outlined function is entered and left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// By a call, and by a return of its own.
    Plain,
    /// By a call, and by a jump to what the sequence calls last.
    Thunk,
    /// By a jump, and as the sequence leaves its function.
    Tail,
}

impl Shape {
    fn of(last: &Item) -> Self {
        match last.facts {
            facts if facts.contains(Facts::LEAVES) => Self::Tail,
            facts if facts.contains(Facts::CALLS) => Self::Thunk,
            _ => Self::Plain,
        }
    }

    /// A call overwrites the link register.
    pub fn can_start_at(self, first: &Item) -> bool {
        self == Self::Tail || !first.facts.contains(Facts::LINK_IS_LIVE)
    }
}

pub struct Repeat {
    /// Of [`Repeats::positions`].
    pub occurrences: Range<usize>,
    pub length: usize,
    pub shape: Shape,
    /// Of the instructions alone.
    pub hash: u64,
    /// At how many of the occurrences it can be called.
    pub usable: usize,
}

pub struct Repeats {
    /// Sorted by the instructions that follow each.
    pub positions: Vec<u32>,
    pub all: Vec<Repeat>,
}

struct Finder<'a> {
    text: &'a Text<'a>,
    /// By position: how long a sequence may be that starts there.
    reach: Vec<u8>,
}

/// What the members of a group start with.
#[derive(Clone, Copy, Default)]
struct Prefix {
    length: usize,
    hash: u64,
    uses_link: bool,
}

impl Repeats {
    pub fn find(text: &Text) -> Self {
        let finder = Finder {
            text,
            reach: reach(text),
        };
        let items = &text.items;
        let can_start = |at: &usize| {
            finder.reach[*at] >= 2 && !items[*at].facts.contains(Facts::SCRATCH_IS_LIVE)
        };
        let starts = (0..items.len()).into_par_iter().filter(can_start);
        let keyed = starts.map(|at| ((items[at].token, items[at + 1].token), at as u32));
        let mut keyed: Vec<_> = keyed.collect();
        keyed.par_sort_unstable();
        let mut positions: Vec<_> = keyed.iter().map(|(_, at)| *at).collect();

        let (mut groups, mut offset, mut rest) = (Vec::new(), 0, &mut positions[..]);
        for size in keyed.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len) {
            let group = rest.split_off_mut(..size).filter(|_| size >= 2);
            groups.extend(group.map(|group| (offset, group)));
            offset += size;
        }
        let found = groups.into_par_iter().flat_map_iter(|(offset, group)| {
            let mut found = Vec::new();
            let first = finder.extend(Prefix::default(), group[0]);
            finder.explore(group, offset, finder.extend(first, group[0]), &mut found);
            found
        });
        let all = found.collect();
        Self { positions, all }
    }
}

/// A sequence lies within a block, and only its last instruction may call or leave.
fn reach(text: &Text) -> Vec<u8> {
    let (mut reach, mut behind) = (vec![0; text.items.len()], 0);
    for (item, reach) in text.items.iter().zip(&mut reach).rev() {
        *reach = match item.facts {
            facts if !facts.contains(Facts::MOVABLE) => 0,
            facts if facts.intersects(Facts::CALLS | Facts::LEAVES) => 1,
            _ => LONGEST.min(behind + 1),
        };
        let starts_block = item.facts.contains(Facts::STARTS_BLOCK);
        behind = if starts_block { 0 } else { *reach };
    }
    reach
}

impl Finder<'_> {
    fn next(&self, position: u32, length: usize) -> Option<&Item> {
        let goes_on = usize::from(self.reach[position as usize]) > length;
        goes_on.then(|| &self.text.items[position as usize + length])
    }

    fn extend(&self, prefix: Prefix, position: u32) -> Prefix {
        let item = &self.text.items[position as usize + prefix.length];
        let own = self.text.alphabet.hashes[item.token as usize];
        Prefix {
            length: prefix.length + 1,
            hash: hash((prefix.hash, own)),
            uses_link: prefix.uses_link || item.facts.contains(Facts::USES_LINK),
        }
    }

    fn explore(&self, group: &mut [u32], offset: usize, prefix: Prefix, found: &mut Vec<Repeat>) {
        let token = |at: &u32| -> Option<Token> { Some(self.next(*at, prefix.length)?.token) };
        group.sort_by_cached_key(token);
        let next = self.next(group[0], prefix.length);
        let all_go_on = next.is_some() && token(&group[0]) == token(&group[group.len() - 1]);
        if !all_go_on || next.is_some_and(|it| it.facts.contains(Facts::USES_LINK)) {
            found.extend(self.repeat(group, offset, prefix));
        }
        let mut offset = offset;
        for branch in group.chunk_by_mut(|a, b| token(a) == token(b)) {
            if branch.len() >= 2 && token(&branch[0]).is_some() {
                self.explore(branch, offset, self.extend(prefix, branch[0]), found);
            }
            offset += branch.len();
        }
    }

    fn repeat(&self, group: &[u32], offset: usize, prefix: Prefix) -> Option<Repeat> {
        let items = &self.text.items;
        let shape = Shape::of(&items[group[0] as usize + prefix.length - 1]);
        let firsts = group.iter().map(|at| &items[*at as usize]);
        let usable = firsts.filter(|first| shape.can_start_at(first)).count();
        (usable >= 2 && (shape == Shape::Tail || !prefix.uses_link)).then_some(Repeat {
            occurrences: offset..offset + group.len(),
            length: prefix.length,
            shape,
            hash: prefix.hash,
            usable,
        })
    }
}
