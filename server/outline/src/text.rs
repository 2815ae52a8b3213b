//! The whole program's instructions as one run of numbers, in which equal numbers do the same.

use std::{
    hash::{BuildHasher, Hash},
    ops::Range,
};

use ltod_jobs::Facts;
use object::macho::ARM64_RELOC_BRANCH26;
use rustc_hash::{FxBuildHasher, FxHashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction<'a> {
    pub word: u32,
    pub reference: Option<Reference<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reference<'a> {
    /// The relocation's.
    pub kind: u8,
    pub target: Target<'a>,
    pub addend: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target<'a> {
    Global(&'a [u8]),
    /// A C string, by its text.
    String(&'a [u8]),
    Local {
        name: &'a [u8],
        shard: u32,
        index: u32,
    },
    Outlined(Name),
}

/// Of an outlined function. It comes from the contents, so that it survives edits.
pub type Name = u32;

impl Instruction<'_> {
    pub fn plain(word: u32) -> Self {
        let reference = None;
        Self { word, reference }
    }

    pub fn branch(word: u32, to: Name) -> Self {
        let reference = Some(Reference {
            kind: ARM64_RELOC_BRANCH26.0,
            target: Target::Outlined(to),
            addend: 0,
        });
        Self { word, reference }
    }

    pub fn outlined_target(&self) -> Option<Name> {
        match self.reference?.target {
            Target::Outlined(name) => Some(name),
            _ => None,
        }
    }

    /// Without the counters that an edit elsewhere would shift.
    fn stable_hash(mut self) -> u64 {
        if let Some(reference) = &mut self.reference
            && let Target::Local { shard, index, .. } = &mut reference.target
        {
            (*shard, *index) = (0, 0);
        }
        hash(self)
    }
}

pub fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub struct Listed<'a> {
    /// Its first word in its object.
    pub start: u32,
    pub instructions: Vec<(Instruction<'a>, Facts)>,
    /// The emitter will fold it with any function that is the same.
    pub is_foldable: bool,
}

pub type Token = u32;

#[derive(Default)]
pub struct Alphabet<'a> {
    plain: FxHashMap<u32, Token>,
    relocated: FxHashMap<Instruction<'a>, Token>,
    pub instructions: Vec<Instruction<'a>>,
    pub hashes: Vec<u64>,
}

impl<'a> Alphabet<'a> {
    pub fn token(&mut self, instruction: Instruction<'a>) -> Token {
        let next = self.instructions.len() as Token;
        let token = *match instruction.reference {
            None => self.plain.entry(instruction.word).or_insert(next),
            Some(_) => self.relocated.entry(instruction).or_insert(next),
        };
        if token == next {
            self.instructions.push(instruction);
            self.hashes.push(instruction.stable_hash());
        }
        token
    }
}

#[derive(Clone, Copy)]
pub struct Item {
    pub token: Token,
    pub facts: Facts,
    /// The first word of its body's object that it stands for.
    pub origin: u32,
}

#[derive(Clone)]
pub struct Body {
    pub shard: u32,
    pub items: Range<usize>,
    /// Set for an outlined function.
    pub name: Option<Name>,
}

/// A function of an object. Those that will be folded share a body.
pub struct Member {
    pub shard: u32,
    pub words: Range<u32>,
    pub body: usize,
}

#[derive(Default)]
pub struct Text<'a> {
    pub alphabet: Alphabet<'a>,
    pub items: Vec<Item>,
    /// In the order of their items.
    pub bodies: Vec<Body>,
    pub members: Vec<Member>,
}

impl<'a> Text<'a> {
    pub fn new(shards: Vec<Vec<Listed<'a>>>) -> Self {
        let mut text = Self::default();
        let mut foldable = FxHashMap::default();
        for (shard, functions) in (0..).zip(shards) {
            for function in functions {
                let first = text.items.len();
                let words = function.start..function.start + function.instructions.len() as u32;
                for (origin, (instruction, facts)) in words.clone().zip(function.instructions) {
                    let token = text.alphabet.token(instruction);
                    text.items.push(Item {
                        token,
                        facts,
                        origin,
                    });
                }
                let mut body = text.bodies.len();
                if function.is_foldable {
                    let code = text.items[first..].iter().map(|it| (it.token, it.facts));
                    body = *foldable.entry(Vec::from_iter(code)).or_insert(body);
                }
                if body == text.bodies.len() {
                    let (items, name) = (first..text.items.len(), None);
                    text.bodies.push(Body { shard, items, name });
                } else {
                    text.items.truncate(first);
                }
                text.members.push(Member { shard, words, body });
            }
        }
        text
    }

    pub fn instruction(&self, item: &Item) -> Instruction<'a> {
        self.alphabet.instructions[item.token as usize]
    }

    pub fn body_at(&self, position: usize) -> &Body {
        &self.bodies[(self.bodies).partition_point(|body| body.items.end <= position)]
    }
}
