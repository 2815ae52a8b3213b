//! What LTO made and said.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use ltod_jobs::{Diagnostic, Severity, Symbol, SymbolKind};
use ltod_proto::Output;
use ltod_shared::Digest;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::timing;
use crate::diagnostics::Diagnostics;

/// A finished native object, which is in the store.
#[derive(Serialize, Deserialize)]
pub struct StoredObject {
    pub digest: Digest,
    pub size: u64,
    pub symbols: Vec<Symbol>,
}

pub struct GeneratedObject {
    /// Unique in the link, and stable across edits.
    pub name: String,
    pub stored: StoredObject,
}

/// How one unit came to be an object.
pub struct Run {
    pub name: String,
    pub cached: bool,
    pub remote: bool,
    pub started: Instant,
    pub took: Duration,
    /// What compiling took, whether now or when the unit was cached.
    pub work: Duration,
    /// Each function, and the index of its module if that is known.
    pub origins: Vec<(String, Option<u32>)>,
    pub fingerprints: Vec<(String, u64)>,
}

#[derive(Default)]
pub struct Generated {
    /// In link order.
    pub objects: Vec<GeneratedObject>,
    /// How many of them were not recognized by their IR hash.
    pub written: u32,
    /// How many of them no cache held.
    pub compiled: u32,
    pub compiled_remotely: u32,
    pub runs: Vec<Run>,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    /// What each worker printed itself.
    pub printed: Vec<String>,
    pub temporaries: Vec<Output>,
    pub phases_ms: Vec<(String, f64)>,
    /// How long the optimizer ran.
    pub optimizing: Duration,
}

impl Generated {
    pub fn has_errors(&self) -> bool {
        self.diagnostics
            .iter()
            .any(|said| said.severity == Severity::Error)
    }

    /// What all of it takes one core, with nothing cached.
    pub fn work(&self) -> Duration {
        self.optimizing + self.runs.iter().map(|run| run.work).sum()
    }

    pub fn saved(&self) -> Duration {
        let hits = self.runs.iter().filter(|run| run.cached);
        hits.map(|run| run.work).sum()
    }

    /// The symbols that the objects use, and that none of them defines.
    pub fn references(&self) -> impl Iterator<Item = &str> {
        let names = |undefined: bool| {
            let symbols = self
                .objects
                .iter()
                .flat_map(|object| &object.stored.symbols);
            let wanted =
                symbols.filter(move |symbol| (symbol.kind == SymbolKind::Undefined) == undefined);
            wanted.map(|symbol| symbol.name.as_str())
        };
        let defined: FxHashSet<_> = names(false).collect();
        names(true).filter(move |name| !defined.contains(name))
    }

    pub fn report(&self, diagnostics: &mut Diagnostics) {
        // Every shard may repeat a warning about the link as a whole.
        let mut seen = BTreeSet::new();
        for Diagnostic { severity, message } in &self.diagnostics {
            match severity {
                Severity::Remark => diagnostics.remark(message),
                _ if !seen.insert(message) => {}
                Severity::Warning => diagnostics.warning(message),
                Severity::Error => diagnostics.error(message),
            }
        }
        diagnostics.eprint(&timing::merge(&self.printed));
    }
}
