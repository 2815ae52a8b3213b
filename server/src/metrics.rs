//! The statistics in Prometheus's text format.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use ltod_store::Usage;
use tokio::task::block_in_place;

use crate::{state::State, stats::Counters};

type Reading = fn(&Counters, &Usage) -> u64;

/// Those whose names end in `_total` are counters, and the others gauges.
#[rustfmt::skip]
const METRICS: [(&str, &str, Reading); 12] = [
    ("links_total", "Links that ended.", |c, _| c.links),
    ("links_failed_total", "Links that ended without outputs.", |c, _| c.links_failed),
    ("result_hits_total", "Links served from the result cache.", |c, _| c.result_hits),
    ("shards_total", "Shards of the links that ran.", |c, _| c.shards),
    ("shards_compiled_total", "Shards that no cache held.", |c, _| c.shards_compiled),
    ("uploaded_bytes_total", "Bytes of blobs received.", |c, _| c.uploaded_bytes),
    ("uploaded_blobs_total", "Blobs received.", |c, _| c.uploaded_blobs),
    ("saved_bytes_total", "Bytes of inputs that needed no upload.", |c, _| c.saved_bytes),
    ("saved_seconds_total", "One core's time that hits spared.", |c, _| c.saved_ms / 1000),
    ("links_running", "Links uploading, waiting or running.", |c, _| c.links_running.into()),
    ("store_bytes", "Size of the store.", |_, usage| usage.bytes),
    ("store_entries", "Blobs and records in the store.", |_, usage| usage.entries),
];

pub fn router(state: Arc<State>) -> Router {
    let metrics = move || async move {
        let format = [(CONTENT_TYPE, "text/plain; version=0.0.4")];
        (format, block_in_place(|| render(&state)))
    };
    Router::new().route("/metrics", get(metrics))
}

fn render(state: &State) -> String {
    let namespaces: Vec<_> = (state.stats.all().into_iter())
        .map(|(namespace, counters)| (state.store.usage(&namespace), counters, namespace))
        .collect();
    let mut text = String::new();
    for (name, help, read) in METRICS {
        let kind = match name.ends_with("_total") {
            true => "counter",
            false => "gauge",
        };
        text += &format!("# HELP ltod_{name} {help}\n# TYPE ltod_{name} {kind}\n");
        for (usage, counters, namespace) in &namespaces {
            let value = read(counters, usage);
            text += &format!("ltod_{name}{{namespace=\"{namespace}\"}} {value}\n");
        }
    }
    text
}
