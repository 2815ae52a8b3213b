//! Matching a name against any number of patterns with wildcards.
//!
//! One automaton for them all grows too large. So each pattern is tried only on the names that
//! hold its clue: the piece of plain text in it that the fewest other patterns have.

use std::{cmp::Reverse, sync::OnceLock};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use globset::{Glob, GlobMatcher};
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

#[derive(Default)]
pub struct Wildcards {
    clues: Option<AhoCorasick>,
    by_clue: Vec<Vec<Pattern>>,
    without_clue: Vec<Pattern>,
}

enum Pattern {
    Simple(WildMatch),
    /// With a class or an escape. It becomes a regular expression when it is first needed.
    Full(Glob, OnceLock<GlobMatcher>),
}

impl Wildcards {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut uses = FxHashMap::<&str, usize>::default();
        for piece in patterns.iter().flat_map(|pattern| plain_pieces(pattern)) {
            *uses.entry(piece).or_default() += 1;
        }
        let (mut groups, mut without_clue) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        for pattern in patterns {
            let clue = plain_pieces(pattern).min_by_key(|it| (uses[it], Reverse(it.len())));
            let group = clue.map_or(&mut without_clue, |clue| groups.entry(clue).or_default());
            group.push(Pattern::new(pattern)?);
        }
        let (clues, by_clue): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
        Ok(Self {
            clues: (!clues.is_empty())
                .then(|| AhoCorasick::new(clues))
                .transpose()?,
            by_clue,
            without_clue,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.by_clue.is_empty() && self.without_clue.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        let found = self
            .clues
            .iter()
            .flat_map(|clues| clues.find_overlapping_iter(name));
        let candidates = found.flat_map(|clue| &self.by_clue[clue.pattern()]);
        self.without_clue
            .iter()
            .chain(candidates)
            .any(|pattern| match pattern {
                Pattern::Simple(pattern) => pattern.matches(name),
                Pattern::Full(glob, built) => {
                    built.get_or_init(|| glob.compile_matcher()).is_match(name)
                }
            })
    }
}

impl Pattern {
    fn new(pattern: &str) -> Result<Self> {
        if !pattern.contains(['[', '\\']) {
            return Ok(Self::Simple(WildMatch::new(pattern)));
        }
        // Braces are ordinary characters to a linker.
        let pattern = pattern.replace('{', r"\{").replace('}', r"\}");
        Ok(Self::Full(Glob::new(&pattern)?, OnceLock::new()))
    }
}

/// Those before the first class or escape, and after the last class.
fn plain_pieces(pattern: &str) -> impl Iterator<Item = &str> {
    let head = pattern.split(['[', '\\']).next().unwrap_or_default();
    let tail = pattern.rsplit_once(']').map_or("", |(_, tail)| tail);
    let tail = tail.split('\\').next().unwrap_or_default();
    let pieces = head.split(['*', '?']).chain(tail.split(['*', '?']));
    pieces.filter(|piece| !piece.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wildcard_matches() {
        for (pattern, name, other) in [
            ("*", "_any", None),
            ("_a*c", "_abbc", Some("_abbcd")),
            ("_a?c", "_abc", Some("_ac")),
            ("_[a-c]x*", "_bxy", Some("_dxy")),
            ("*[!0-9]", "_a", Some("_1")),
            (r"_a\*b*", "_a*bc", Some("_aXbc")),
            ("_{a,b}*", "_{a,b}c", Some("_ac")),
        ] {
            let wildcards = Wildcards::new(&[pattern.to_owned()]).unwrap();
            assert!(wildcards.matches(name), "{pattern}");
            assert!(
                !other.is_some_and(|other| wildcards.matches(other)),
                "{pattern}"
            );
        }
        assert!(Wildcards::new(&["_[a".to_owned()]).is_err());
    }

    #[test]
    fn ten_thousand_patterns_each_match_their_own() {
        let patterns: Vec<_> = (0..10_000)
            .map(|n| format!("*Namespace*Class{n}E*"))
            .collect();
        let wildcards = Wildcards::new(&patterns).unwrap();
        assert!(wildcards.by_clue.iter().all(|group| group.len() == 1));
        assert!((0..10_000).all(|n| wildcards.matches(&format!("__ZN9Namespace5Class{n}Ev"))));
        assert!(!wildcards.matches("__ZN5Other5Class7Ev"));
    }
}
