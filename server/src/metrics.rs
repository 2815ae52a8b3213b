//! What Prometheus scrapes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};
use ltod_proto::HANDOVER_CAUSES;
use ltod_store::Usage;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGaugeVec, Opts, Registry, Result, TEXT_FORMAT,
    TextEncoder, exponential_buckets,
};

use crate::{state::State, stats::Counters, status::Cause};

type Reading = fn(&Counters, &Usage) -> u64;

#[rustfmt::skip]
const BY_NAMESPACE: [(&str, &str, Reading); 12] = [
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

/// Those that are counted as things happen. The rest are read from the state at each scrape.
pub struct Metrics {
    registry: Registry,
    link_times: HistogramVec,
    phase_times: HistogramVec,
    refusals: IntCounterVec,
    handovers: IntCounterVec,
    audits: IntCounterVec,
    reloads: IntCounterVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let times = |name, help, label| {
            let options = HistogramOpts::from(options(name, help));
            let times = HistogramVec::new(
                options.buckets(exponential_buckets(0.005, 2.0, 20)?),
                &[label],
            )?;
            registry.register(Box::new(times.clone())).map(|()| times)
        };
        // From zero, or an alert would not see the first rise.
        let counts = |name, help, label, values: &[&str]| {
            let counts = IntCounterVec::new(options(name, help), &[label])?;
            values
                .iter()
                .for_each(|value| counts.with_label_values(&[value]).reset());
            registry.register(Box::new(counts.clone())).map(|()| counts)
        };
        Ok(Self {
            link_times: times(
                "link_duration_seconds",
                "From a request to its outcome.",
                "result",
            )?,
            phase_times: times(
                "phase_duration_seconds",
                "Each phase of the links that ran.",
                "phase",
            )?,
            refusals: counts(
                "refusals_total",
                "Requests that the server did not see through.",
                "cause",
                &Cause::ALL.map(Cause::name),
            )?,
            handovers: counts(
                "handovers_total",
                "Links that clients say they did elsewhere.",
                "cause",
                &HANDOVER_CAUSES,
            )?,
            audits: counts(
                "audits_total",
                "Links that were run again from scratch.",
                "result",
                &["same", "different"],
            )?,
            reloads: counts(
                "reloads_total",
                "Rereadings of tokens and certificates.",
                "result",
                &["done", "failed"],
            )?,
            registry,
        })
    }

    pub fn ended(&self, result: &str, took: Duration) {
        self.link_times
            .with_label_values(&[result])
            .observe(took.as_secs_f64());
    }

    pub fn timed(&self, phases_ms: &BTreeMap<String, f64>) {
        for (phase, ms) in phases_ms {
            self.phase_times
                .with_label_values(&[phase])
                .observe(ms / 1e3);
        }
    }

    pub fn refused(&self, cause: Cause) {
        self.refusals.with_label_values(&[cause.name()]).inc();
    }

    /// A client may not make up labels.
    pub fn handed_over(&self, counts: &BTreeMap<String, u32>) {
        for (cause, count) in counts
            .iter()
            .filter(|it| HANDOVER_CAUSES.contains(&it.0.as_str()))
        {
            self.handovers
                .with_label_values(&[cause])
                .inc_by((*count).into());
        }
    }

    pub fn audited(&self, is_same: bool) {
        self.audits
            .with_label_values(&[if is_same { "same" } else { "different" }])
            .inc();
    }

    pub fn reloaded(&self, is_done: bool) {
        self.reloads
            .with_label_values(&[if is_done { "done" } else { "failed" }])
            .inc();
    }
}

pub fn router(state: Arc<State>) -> Router {
    let metrics = move || async move {
        let text = state.on_disk(|| render(&state)).await;
        let text = text.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
        text.map(|text| ([(CONTENT_TYPE, TEXT_FORMAT)], text))
    };
    Router::new().route("/metrics", get(metrics))
}

fn render(state: &State) -> Result<String> {
    let (readings, usage, stats) = (
        Registry::new(),
        state.store.usage_by_namespace(),
        state.stats.all(),
    );
    for (name, help, read) in BY_NAMESPACE {
        let values = stats.iter().map(|(namespace, counters)| {
            let usage = usage.get(namespace).copied().unwrap_or_default();
            ([namespace.as_str()], read(counters, &usage))
        });
        add(&readings, options(name, help), ["namespace"], values)?;
    }
    let (load, evicted) = (state.executor.load(), state.store.evicted());
    let queued = state
        .links
        .all()
        .iter()
        .filter(|link| link.state == "queued")
        .count();
    #[rustfmt::skip]
    let singles = [
        ("links_queued", "Links that wait for their turn.", queued as u64),
        ("jobs_waiting", "Jobs that wait for a core or for memory.", load.waiting as u64),
        ("jobs_running", "Jobs that have a core.", load.running as u64),
        ("cores", "Cores that links share.", load.cores as u64),
        ("store_limit_bytes", "The store's limit.", state.max_cache_size),
        ("evictions_total", "Blobs and records evicted.", evicted.entries),
        ("evicted_bytes_total", "Bytes evicted.", evicted.bytes),
    ];
    for (name, help, value) in singles {
        add(
            &readings,
            options(name, help),
            [],
            [([], value)].into_iter(),
        )?;
    }
    TextEncoder::new()
        .encode_to_string(&[readings.gather(), state.metrics.registry.gather()].concat())
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("ltod")
}

/// A name that ends in `_total` is a counter's, and any other a gauge's.
fn add<'a, const N: usize>(
    registry: &Registry,
    options: Opts,
    labels: [&str; N],
    values: impl Iterator<Item = ([&'a str; N], u64)>,
) -> Result<()> {
    if options.name.ends_with("_total") {
        let counters = IntCounterVec::new(options, &labels)?;
        values.for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
        return registry.register(Box::new(counters));
    }
    let gauges = IntGaugeVec::new(options, &labels)?;
    values.for_each(|(labels, value)| gauges.with_label_values(&labels).set(value as i64));
    registry.register(Box::new(gauges))
}
