//! All that is told of one link. As JSON, it is the output of `--json`.

use std::collections::BTreeMap;

use ltod_proto::{Savings, Span};
use serde::Serialize;

use super::{changes::Changes, coverage::Coverage, symbols::Symbols};
use crate::history::Chosen;

#[derive(Serialize)]
pub struct Explanation {
    pub output: String,
    pub coverage: Coverage,
    pub savings: Saved,
    pub symbols: Symbols,
    pub cache: Cache,
    pub time: Time,
    /// Each way in which the link was slower than it could be, and why.
    pub slower_paths: Vec<String>,
}

#[derive(Serialize)]
pub struct Saved {
    outlined_functions: u32,
    outlined_bytes: u64,
    folded_functions: u32,
    folded_bytes: u64,
    #[serde(skip)]
    pub sentences: Vec<String>,
}

impl From<Savings> for Saved {
    fn from(savings: Savings) -> Self {
        Self {
            outlined_functions: savings.outlined_functions,
            outlined_bytes: savings.outlined_bytes,
            folded_functions: savings.folded_functions,
            folded_bytes: savings.folded_bytes,
            sentences: savings.sentences(),
        }
    }
}

#[derive(Serialize)]
pub struct Cache {
    pub result_hit: bool,
    pub shards: u32,
    pub shards_compiled: u32,
    /// `None` after a hit, or where no earlier link of this output is known.
    pub changes: Option<Changes>,
}

#[derive(Serialize)]
pub struct Time {
    /// As in the link's report.
    pub phases_ms: BTreeMap<String, f64>,
    /// The server's work. Empty after a hit.
    pub phases: Vec<Bar>,
    /// Those that were compiled.
    pub shards: Vec<Bar>,
}

#[derive(Serialize)]
pub struct Bar {
    pub name: String,
    pub start_ms: f64,
    pub duration_ms: f64,
}

impl From<&Span> for Bar {
    fn from(span: &Span) -> Self {
        Self {
            name: span.name.clone(),
            start_ms: span.start_ms,
            duration_ms: span.duration_ms,
        }
    }
}

impl Explanation {
    pub fn new(chosen: &Chosen) -> Self {
        let Chosen {
            entry,
            account,
            previous,
        } = chosen;
        // After a hit, the account's times are those of the link that did the work.
        let worked = !entry.result_hit;
        let compiled = account
            .shards
            .iter()
            .filter(|shard| worked && !shard.cached);
        Self {
            output: entry.output.clone(),
            slower_paths: slower_paths(chosen),
            coverage: Coverage::of(account),
            savings: account.savings.unwrap_or_default().into(),
            symbols: Symbols::of(account),
            cache: Cache {
                result_hit: entry.result_hit,
                shards: entry.shards,
                shards_compiled: entry.shards_compiled,
                changes: previous
                    .as_ref()
                    .filter(|_| worked)
                    .map(|previous| Changes::between(previous, account)),
            },
            time: Time {
                phases_ms: entry.phases_ms.clone(),
                phases: account
                    .phases
                    .iter()
                    .filter(|_| worked)
                    .map(Bar::from)
                    .collect(),
                shards: compiled
                    .filter_map(|shard| shard.span.as_ref())
                    .map(Bar::from)
                    .collect(),
            },
        }
    }
}

fn slower_paths(Chosen { entry, account, .. }: &Chosen) -> Vec<String> {
    let how = match &*account.mode {
        "merged" => {
            "All modules were merged and optimized together, as they will be after every edit"
        }
        "exact" => {
            "All modules were optimized and compiled as one, as they will be after every edit"
        }
        _ => "",
    };
    let why = match &*account.mode_reason {
        "" => "LTOD_MODE asks for that",
        reason => reason,
    };
    let mode = (!how.is_empty()).then(|| format!("{how}, because {why}."));
    mode.into_iter()
        .chain(
            entry
                .detours
                .iter()
                .map(|reason| format!("The link took a detour: {reason}.")),
        )
        .collect()
}

impl Cache {
    /// One or two sentences, which the changes then detail.
    pub fn verdict(&self) -> String {
        if self.result_hit {
            return "The whole link was a hit.".to_owned();
        }
        let detail = match &self.changes {
            None => " No earlier link of this output is known.".to_owned(),
            Some(changes) if changes.by_heading().is_empty() => {
                " Nothing differs from the previous link but perhaps file times or how a library is \
                 loaded; or the server did not keep that link."
                    .to_owned()
            }
            Some(Changes { other_shards: 0, .. }) => String::new(),
            Some(Changes { other_shards, .. }) => {
                format!(" In {other_shards} of those no definition changed: only debug info, the cut, or what is known of others.")
            }
        };
        format!(
            "Not a hit: {} of {} shards were compiled.{detail}",
            self.shards_compiled, self.shards
        )
    }
}

impl Time {
    pub fn longest_first(&self) -> Vec<(&str, f64)> {
        let mut phases: Vec<_> = self
            .phases_ms
            .iter()
            .map(|(name, took)| (&**name, *took))
            .filter(|(_, took)| *took > 0.0)
            .collect();
        phases.sort_by(|a, b| b.1.total_cmp(&a.1));
        phases
    }
}
