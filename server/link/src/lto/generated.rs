//! What LTO made and said.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::Result;
use ltod_jobs::{Diagnostic, ListedFunction, Severity, Symbol, SymbolKind};
use ltod_proto::Output;
use ltod_shared::{Digest, Key};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{
    provenance::{Makeup, Provenance},
    shard_job::{self, Finished},
    timing,
};
use crate::{
    diagnostics::{Diagnostics, without_aliases},
    read::Particulars,
    workspace::Workspace,
};

/// A finished native object, which is in the store.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredObject {
    pub digest: Digest,
    pub size: u64,
    pub symbols: Vec<Symbol>,
    pub aliases: Vec<String>,
    pub linker_options: Vec<Vec<String>>,
    pub particulars: Particulars,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GeneratedObject {
    /// Unique in the link, and stable across edits.
    pub name: String,
    pub stored: StoredObject,
    /// What outlining needs.
    #[serde(skip)]
    pub listing: Vec<ListedFunction>,
}

impl GeneratedObject {
    /// One that is not to be outlined.
    pub fn new(name: String, object: &[u8], workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            name,
            stored: shard_job::store_finished(object, workspace)?,
            listing: Vec::new(),
        })
    }
}

/// How one shard came to be an object. What is not stored reads as a cache hit.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub name: String,
    /// Of the shard, where it is cached.
    pub key: Option<Key>,
    #[serde(skip)]
    pub compiled: bool,
    #[serde(skip)]
    pub remote: bool,
    #[serde(skip, default = "Instant::now")]
    pub started: Instant,
    #[serde(skip)]
    pub took: Duration,
    /// What compiling took, whether now or when the shard was cached.
    pub work: Duration,
    pub makeup: Makeup,
    pub fingerprints: Vec<(String, u64)>,
}

impl Run {
    pub fn describe(&mut self, makeup: Makeup) {
        // Planned definitions have marks of their own, which inlining does not blur.
        if matches!(makeup, Makeup::Planned { .. }) {
            self.fingerprints = Vec::new();
        }
        self.makeup = makeup;
    }
}

/// How the full-LTO modules were linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Planned,
    Merged,
    Exact,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Merged => "merged",
            Self::Exact => "exact",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Generated {
    pub mode: Option<Mode>,
    pub mode_reason: Option<String>,
    /// In link order.
    pub objects: Vec<GeneratedObject>,
    /// How many of them were put together as bitcode.
    #[serde(skip)]
    pub written: u32,
    /// Whether the optimizer has just compiled the first of them itself.
    #[serde(skip)]
    pub has_monolith: bool,
    /// How many of them outlining has just written again.
    #[serde(skip)]
    pub rewritten: u32,
    pub outlined_functions: u32,
    pub outlined_bytes: u64,
    pub runs: Vec<Run>,
    pub provenance: Provenance,
    pub diagnostics: Vec<Diagnostic>,
    pub remarks: String,
    /// What each worker printed itself.
    pub printed: Vec<String>,
    #[serde(skip)]
    pub temporaries: Vec<Output>,
    #[serde(skip)]
    pub phases_ms: Vec<(String, f64)>,
    /// How long the optimizer ran.
    pub optimizing: Duration,
    /// Under which it is still to be remembered.
    #[serde(skip)]
    pub key: Option<Key>,
}

impl Generated {
    /// All of an earlier link's LTO, for a link that differs only in what the emitter does.
    pub fn recall(workspace: &Workspace, key: &Key) -> Result<Option<Self>> {
        let Some(known) = workspace.local.recall::<Self>(key)? else {
            return Ok(None);
        };
        // The next edit will need these.
        for key in known.runs.iter().filter_map(|run| run.key.as_ref()) {
            shard_job::touch(workspace, key)?;
        }
        let staged = (known.objects.par_iter())
            .map(|object| Ok(workspace.try_stage(&object.stored.digest)?.is_some()))
            .collect::<Result<Vec<_>>>()?;
        Ok((!staged.contains(&false)).then_some(known))
    }

    pub fn remember(&self, workspace: &Workspace) -> Result<()> {
        let remembered = self.key.map(|key| workspace.local.remember(&key, self));
        Ok(remembered.unwrap_or(Ok(()))?)
    }

    pub fn push(&mut self, shard: Finished) {
        self.objects.extend(shard.object);
        self.runs.push(shard.run);
        // Passes see a shared local under its alias.
        let in_users_names = |said: Diagnostic| Diagnostic {
            message: without_aliases(&said.message).into_owned(),
            ..said
        };
        (self.diagnostics).extend(shard.diagnostics.into_iter().map(in_users_names));
        self.remarks += &without_aliases(&shard.remarks);
        self.printed.push(shard.printed);
    }

    /// Its objects follow these. Its phases ran beside these, so they are dropped.
    pub fn append(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.written += other.written;
        self.runs.extend(other.runs);
        self.diagnostics.extend(other.diagnostics);
        self.remarks += &other.remarks;
        self.printed.extend(other.printed);
        self.optimizing += other.optimizing;
    }

    /// Adds the time since `started` to a phase.
    pub fn time(&mut self, phase: &str, started: Instant) {
        let took = crate::timeline::milliseconds(started.elapsed());
        self.phases_ms.push((phase.to_owned(), took));
    }

    /// How many objects no cache held.
    pub fn compiled(&self) -> u32 {
        u32::from(self.has_monolith) + self.runs.iter().filter(|run| run.compiled).count() as u32
    }

    pub fn compiled_remotely(&self) -> u32 {
        self.runs.iter().filter(|run| run.remote).count() as u32
    }

    pub fn first_error(&self) -> Option<&str> {
        let mut said = self.diagnostics.iter();
        Some(&said.find(|said| said.severity == Severity::Error)?.message)
    }

    /// What all of it takes one core, with nothing cached.
    pub fn work(&self) -> Duration {
        self.optimizing + self.runs.iter().map(|run| run.work).sum()
    }

    pub fn saved(&self) -> Duration {
        let hits = self.runs.iter().filter(|run| !run.compiled);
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
