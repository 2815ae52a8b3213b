//! `ltoctl stats`.

use std::collections::BTreeMap;

use anyhow::Result;
use bytesize::ByteSize;
use ltod_proto::{StatsRequest, StatsResponse};

use crate::{failure::Cause, remote::Admin, settings::Settings, user_linker::tally};

pub async fn show(settings: &Settings, as_json: bool) -> Result<String> {
    let (admin, info) = Admin::open(settings).await?;
    let stats = admin
        .call(StatsRequest {}, async |server, request| {
            server.stats(request).await
        })
        .await?;
    let fallbacks = Cause::ALL.map(|cause| (cause.name(), tally::count(&settings.dir, cause)));
    let format = if as_json { format_json } else { format_text };
    Ok(format(&info.namespace, &stats, &fallbacks.into()))
}

fn format_json(namespace: &str, stats: &StatsResponse, fallbacks: &BTreeMap<&str, u64>) -> String {
    let json = serde_json::json!({
        "namespace": namespace,
        "links": stats.links,
        "links_failed": stats.links_failed,
        "links_running": stats.links_running,
        "result_hits": stats.result_hits,
        "shards": stats.shards,
        "shards_compiled": stats.shards_compiled,
        "uploaded_bytes": stats.uploaded_bytes,
        "uploaded_blobs": stats.uploaded_blobs,
        "saved_bytes": stats.saved_bytes,
        "saved_ms": stats.saved_ms,
        "store_bytes": stats.store_bytes,
        "store_entries": stats.store_entries,
        "fallbacks": fallbacks,
    });
    format!("{json:#}\n")
}

fn format_text(namespace: &str, stats: &StatsResponse, fallbacks: &BTreeMap<&str, u64>) -> String {
    let rate = |hits: u64, all: u64| format!("{hits} of {all} ({}%)", 100 * hits / all.max(1));
    let shard_hits = stats.shards.saturating_sub(stats.shards_compiled);
    let fallbacks = fallbacks
        .iter()
        .map(|(cause, count)| format!("{count} {}", cause.replace('_', " ")));
    let rows = [
        ("Namespace", namespace.to_owned()),
        (
            "Links",
            format!(
                "{} ({} failed, {} running)",
                stats.links, stats.links_failed, stats.links_running
            ),
        ),
        ("Link hits", rate(stats.result_hits, stats.links)),
        ("Shard hits", rate(shard_hits, stats.shards)),
        (
            "Uploaded",
            format!(
                "{} in {} blobs",
                ByteSize(stats.uploaded_bytes),
                stats.uploaded_blobs
            ),
        ),
        (
            "Saved",
            format!(
                "{} of uploads, {:.1} s of one core's work",
                ByteSize(stats.saved_bytes),
                stats.saved_ms as f64 / 1e3
            ),
        ),
        (
            "Cache",
            format!(
                "{} in {} entries",
                ByteSize(stats.store_bytes),
                stats.store_entries
            ),
        ),
        ("Fallbacks", fallbacks.collect::<Vec<_>>().join(", ")),
    ];
    rows.map(|(name, value)| format!("{name:<12}{value}\n"))
        .concat()
}
