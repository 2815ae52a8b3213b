//! What a link leaves for the operator: a line in the log, its entry in the list, and counts.

use std::time::Duration;

use ltod_proto::{LinkState, Outcome, Status};
use ltod_shared::outcome::binary_digest;

use super::Session;
use crate::status::Cause;

impl Session {
    pub(super) fn end_with(&self, outcome: &Outcome) {
        let summary = outcome.summary.clone().unwrap_or_default();
        let state = match outcome.status() {
            Status::Linked if summary.result_cache_hit => "hit",
            Status::Linked => "linked",
            Status::Unsupported => "unsupported",
            Status::Failed | Status::Unspecified => "failed",
        };
        let digest = binary_digest(outcome).map(|digest| digest.to_string());
        let link = self.end(state, digest.unwrap_or_default());
        self.state.metrics.timed(&summary.phases_ms);
        tracing::info!(
            status = ?outcome.status(),
            output = link.output,
            output_digest = link.output_digest,
            result_cache_hit = summary.result_cache_hit,
            shards = summary.shards,
            shards_compiled = summary.shards_compiled,
            milliseconds = link.elapsed_ms,
            "finished"
        );
    }

    pub(super) fn end_refused(&self, cause: Cause, status: &tonic::Status) {
        self.state.metrics.refused(cause);
        let output = self.end("refused", String::new()).output;
        tracing::warn!(output, code = ?status.code(), reason = ?status.message(), "failed");
    }

    pub(super) fn end_cancelled(&self, by: &str) {
        let output = self.end("cancelled", String::new()).output;
        tracing::info!(output, "cancelled by {by}");
    }

    fn end(&self, state: &str, output_digest: String) -> LinkState {
        let link = self.state.links.end(&self.id, state, output_digest);
        let observe = |link: &LinkState| {
            self.state
                .metrics
                .ended(state, Duration::from_millis(link.elapsed_ms))
        };
        link.inspect(observe).unwrap_or_default()
    }

    pub(super) async fn count(&self, outcome: Option<&Outcome>) {
        let linked = outcome.is_some_and(|outcome| outcome.status() == Status::Linked);
        let summary = outcome.and_then(|outcome| outcome.summary.as_ref());
        self.state.stats.update(&self.caller.namespace, |counters| {
            counters.links += 1;
            counters.links_failed += u64::from(!linked);
            counters.saved_ms += summary.map_or(0, |summary| summary.saved_ms);
            match summary {
                Some(summary) if summary.result_cache_hit => counters.result_hits += 1,
                Some(summary) => {
                    counters.shards += u64::from(summary.shards);
                    counters.shards_compiled += u64::from(summary.shards_compiled);
                }
                None => {}
            }
        });
        self.state.on_disk(|| self.state.stats.save()).await;
    }
}
