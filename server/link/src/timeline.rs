//! When each phase of a link ran.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use ltod_proto::Span;

pub struct Timeline {
    origin: Instant,
    pub phases: Vec<Span>,
}

impl Timeline {
    pub fn start() -> Self {
        Self {
            origin: Instant::now(),
            phases: Vec::new(),
        }
    }

    pub fn span(&self, name: &str, started: Instant, took: Duration) -> Span {
        Span {
            name: name.to_owned(),
            start_ms: milliseconds(started.saturating_duration_since(self.origin)),
            duration_ms: milliseconds(took),
        }
    }

    /// Adds a phase that ends now.
    pub fn end(&mut self, phase: &str, started: Instant) {
        self.phases
            .push(self.span(phase, started, started.elapsed()));
    }

    /// Adds phases that followed each other until now, of which only the lengths are known.
    pub fn extend(&mut self, phases_ms: &[(String, f64)]) {
        let total: f64 = phases_ms.iter().map(|(_, took)| took).sum();
        let mut start_ms = milliseconds(self.origin.elapsed()) - total;
        for (name, duration_ms) in phases_ms.iter().cloned() {
            self.phases.push(Span {
                name,
                start_ms,
                duration_ms,
            });
            start_ms += duration_ms;
        }
    }

    pub fn totals(&self) -> BTreeMap<String, f64> {
        let mut totals = BTreeMap::new();
        for phase in &self.phases {
            *totals.entry(phase.name.clone()).or_default() += phase.duration_ms;
        }
        totals
    }
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
