//! A random program made of facts, and random edits to it.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::fact::{Fact, Filling};

/// Enough for each piece of any fact to have a module of its own.
const MODULES: usize = 4;
const FACTS: usize = 5;

/// Texts by file name.
pub type Sources = BTreeMap<String, String>;

pub struct Program<'a> {
    rng: Rng,
    is_cxx: bool,
    facts: Vec<PlacedFact<'a>>,
    inputs: [u32; 8],
}

struct PlacedFact<'a> {
    fact: &'a Fact,
    is_edited: bool,
    /// An earlier fact, so that calls make no cycle.
    callee: Option<&'a str>,
    pieces: Vec<PlacedPiece>,
}

struct PlacedPiece {
    file: String,
    seed: u64,
    comment_lines: usize,
}

impl<'a> Program<'a> {
    pub fn new(seed: u64, is_cxx: bool, all: &'a [Fact]) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut chosen: Vec<_> = all.iter().filter(|f| is_cxx || !f.needs_cxx).collect();
        rng.shuffle(&mut chosen);
        // A C++ program has at least one fact that C cannot express.
        let first = chosen.iter().position(|fact| fact.needs_cxx);
        chosen.swap(0, first.unwrap_or(0));
        let mut program = Program {
            inputs: std::array::from_fn(|_| rng.u32(..)),
            rng,
            is_cxx,
            facts: Vec::new(),
        };
        chosen[..FACTS].iter().for_each(|fact| program.add(fact));
        program
    }

    fn add(&mut self, fact: &'a Fact) {
        let mut modules: Vec<_> = (0..MODULES).map(|n| self.file(&format!("m{n}"))).collect();
        let rng = &mut self.rng;
        rng.shuffle(&mut modules);
        let pieces = fact.pieces.iter().map(|piece| PlacedPiece {
            file: piece.header.clone().or_else(|| modules.pop()).unwrap(),
            seed: rng.u64(..),
            comment_lines: 0,
        });
        let pieces = pieces.collect();
        let earlier = rng.choice(&self.facts).filter(|_| rng.bool());
        self.facts.push(PlacedFact {
            fact,
            is_edited: rng.u32(..4) == 0,
            callee: earlier.map(|earlier| earlier.fact.name.as_str()),
            pieces,
        });
    }

    /// Changes some source, and says how.
    pub fn edit(&mut self) -> String {
        let before = self.sources();
        loop {
            let description = self.attempt_edit();
            if self.sources() != before {
                return description;
            }
        }
    }

    fn attempt_edit(&mut self) -> String {
        let rng = &mut self.rng;
        let placed = &mut self.facts[rng.usize(..FACTS)];
        let name = &placed.fact.name;
        let piece = rng.choice(&mut placed.pieces).unwrap();
        match rng.u32(..10) {
            0 => {
                piece.comment_lines = rng.usize(..4);
                format!("another comment above {name} in {}", piece.file)
            }
            1 | 2 => {
                piece.seed = rng.u64(..);
                format!("other statements for {name} in {}", piece.file)
            }
            _ => {
                placed.is_edited ^= true;
                let verb = if placed.is_edited { "made" } else { "undone" };
                format!("{name} {verb}")
            }
        }
    }

    pub fn sources(&self) -> Sources {
        let mut sources = Sources::from([(self.file("main"), self.main())]);
        for placed in &self.facts {
            for (piece, place) in placed.fact.pieces.iter().zip(&placed.pieces) {
                let text = sources.entry(place.file.clone()).or_default();
                *text += &"// A comment.\n".repeat(place.comment_lines);
                *text += &piece.render(&Filling {
                    seed: place.seed,
                    is_edited: placed.is_edited,
                    callee: placed.callee,
                });
            }
        }
        sources
    }

    fn main(&self) -> String {
        let call = |placed: &PlacedFact| {
            let name = &placed.fact.name;
            format!(
                "        unsigned {name}(unsigned);\n        \
                 printf(\"{name} %u\\n\", {name}(inputs[i]));\n"
            )
        };
        let calls: String = self.facts.iter().map(call).collect();
        let linkage = if self.is_cxx { "extern \"C\" " } else { "" };
        let inputs = self.inputs.map(|input| format!("{input}u"));
        let (count, inputs) = (inputs.len(), inputs.join(", "));
        format!(
            "{linkage}int printf(const char *, ...);\n\
             static volatile unsigned inputs[] = {{{inputs}}};\n\
             static volatile int count = {count};\n\
             int main(void) {{\n    for (int i = 0; i < count; i++) {{\n{calls}    }}\n}}\n"
        )
    }

    fn file(&self, stem: &str) -> String {
        format!("{stem}.{}", if self.is_cxx { "cpp" } else { "c" })
    }
}
