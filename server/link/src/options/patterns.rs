//! Lists of symbol names, which may hold wildcards.

use std::collections::BTreeSet;

use anyhow::Result;
use ltod_jobs::symbol_text;
use ltod_shared::ld64;

use super::wildcards::Wildcards;
use crate::error::failed;

/// A list file's entries, without comments.
pub fn entries(contents: &[u8]) -> impl Iterator<Item = String> {
    ld64::lines(contents).filter_map(|line| {
        let line = symbol_text(line);
        let entry = line.split('#').next()?.trim();
        (!entry.is_empty()).then(|| entry.to_owned())
    })
}

#[derive(Default)]
pub struct Patterns {
    /// In the order given, which is the order in which they load archive members.
    pub literals: Vec<String>,
    names: BTreeSet<String>,
    wildcards: Wildcards,
}

impl Patterns {
    pub fn new(patterns: Vec<String>) -> Result<Self> {
        let (wild, literals): (Vec<_>, Vec<_>) = patterns
            .into_iter()
            .partition(|pattern| pattern.contains(['*', '?', '[', ']']));
        Ok(Self {
            names: literals.iter().cloned().collect(),
            literals,
            wildcards: Wildcards::new(&wild)
                .map_err(|error| failed(format!("invalid symbol pattern: {error}")))?,
        })
    }

    pub fn has_wildcards(&self) -> bool {
        !self.wildcards.is_empty()
    }

    pub fn matches(&self, name: &str) -> bool {
        self.names.contains(name) || self.wildcards.matches(name)
    }
}

/// What the export options leave visible outside the output.
pub enum Exports {
    Only(Patterns),
    AllBut(Patterns),
}

impl Exports {
    pub fn lists(&self, name: &str) -> bool {
        matches!(self, Self::Only(patterns) if patterns.matches(name))
    }

    pub fn hides(&self, name: &str) -> bool {
        match self {
            Self::Only(patterns) => !patterns.matches(name),
            Self::AllBut(patterns) => patterns.matches(name),
        }
    }
}
