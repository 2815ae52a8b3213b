//! What one link did, for `LTOD_REPORT` and `-print_statistics`.

use std::{collections::BTreeMap, time::Instant};

use ltod_proto::Summary;
use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultCache {
    Hit,
    #[default]
    Miss,
}

/// Who wrote the binary.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkedBy {
    #[default]
    Server,
    LocalFinish,
    UserLinker,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub link_id: Option<String>,
    pub linked_by: LinkedBy,
    pub fallback: Option<String>,
    pub fallback_cause: Option<&'static str>,
    pub result_cache: ResultCache,
    pub attempts: u32,
    pub files_hashed: usize,
    /// As sent, which is after compression.
    pub uploaded_bytes: u64,
    pub uploaded_blobs: u64,
    pub downloaded_bytes: u64,
    pub mode: Option<String>,
    pub mode_reason: Option<String>,
    pub shards: u32,
    pub shards_written: u32,
    pub shards_compiled: u32,
    pub shards_remote: u32,
    pub shards_outlined: u32,
    pub phases_ms: BTreeMap<String, f64>,
    pub jobs: Vec<JobTime>,
}

#[derive(Serialize)]
pub struct JobTime {
    stage: u32,
    ms: f64,
}

impl Report {
    /// Adds the time since `started` to a phase.
    pub fn time(&mut self, phase: &str, started: Instant) {
        *self.phases_ms.entry(phase.to_owned()).or_default() +=
            started.elapsed().as_secs_f64() * 1e3;
    }

    pub fn add_summary(&mut self, summary: &Summary) {
        if summary.result_cache_hit {
            self.result_cache = ResultCache::Hit;
        }
        let said = |text: &String| (!text.is_empty()).then(|| text.clone());
        (self.mode, self.mode_reason) = (said(&summary.mode), said(&summary.mode_reason));
        let time = |&ltod_proto::JobTime { stage, ms }| JobTime { stage, ms };
        self.jobs = summary.jobs.iter().map(time).collect();
        self.shards = summary.shards;
        self.shards_written = summary.shards_written;
        self.shards_compiled = summary.shards_compiled;
        self.shards_remote = summary.shards_remote;
        self.shards_outlined = summary.shards_outlined;
        self.phases_ms.extend(summary.phases_ms.clone());
    }
}
