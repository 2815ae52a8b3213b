//! What one link did, for `LTOD_REPORT` and `-print_statistics`.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use ltod_proto::{Accepted, Summary};
use serde::Serialize;

use crate::outputs::staged::Staged;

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

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Linked,
    #[default]
    Failed,
    /// The shim became the user's linker, so it cannot know how that ended.
    HandedOver,
}

#[derive(Serialize)]
pub struct Toolchain {
    /// Of all the server's code that the outputs depend on.
    identity: String,
    llvm: String,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub status: Status,
    pub error: Option<String>,
    pub output: Option<String>,
    pub arch: Option<String>,
    pub output_digest: Option<String>,
    pub toolchain: Option<Toolchain>,
    pub server: Option<String>,
    /// Why that is not the configured one.
    pub server_reason: Option<String>,
    pub namespace: Option<String>,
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

    /// In a folder, each link gets a file of its own.
    pub fn write(&self, place: &Path) -> Result<()> {
        let mut path = place
            .to_str()
            .context("the report's path is not UTF-8")?
            .to_owned();
        if path.ends_with('/') || place.is_dir() {
            fs::create_dir_all(place).with_context(|| format!("cannot make {path}"))?;
            let output = Path::new(self.output.as_deref().unwrap_or("link"));
            let name = output.file_name().unwrap_or_default().to_string_lossy();
            let time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros();
            path += &format!("/{name:.48}-{time}-{}.json", std::process::id());
        }
        let json = serde_json::to_string_pretty(self)? + "\n";
        Staged::holding(&path, json.as_bytes())?.commit().map(drop)
    }

    pub fn add_accepted(&mut self, accepted: Accepted) {
        let Accepted {
            link_id,
            namespace,
            toolchain: identity,
            llvm_version: llvm,
            ..
        } = accepted;
        self.link_id = Some(link_id);
        self.namespace = Some(namespace).filter(|name| !name.is_empty());
        self.toolchain = (!identity.is_empty()).then_some(Toolchain { identity, llvm });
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
