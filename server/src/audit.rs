//! `--audit-rate`: links that took from the caches run again without them, while the server is idle.

use std::sync::Arc;

use ltod_exec::Manner;
use ltod_link::Client;
use ltod_proto::{File, Job, Lookup, Outcome, Progress, Status};
use ltod_shared::outcome;
use ltod_store::Lease;
use tokio::sync::{Mutex, mpsc};
use tracing::{Instrument, Span};

use crate::{results::Findings, state::State};

/// Each keeps its inputs from eviction while it waits. On a server that is never idle, more are dropped.
const MOST_WAITING: usize = 16;

pub struct Audits {
    rate: f64,
    sender: mpsc::Sender<Audit>,
    waiting: Mutex<mpsc::Receiver<Audit>>,
}

struct Audit {
    lease: Lease,
    job: Job,
    findings: Findings,
    delivered: Outcome,
    /// Names the link in the log.
    span: Span,
}

impl Audits {
    pub fn new(rate: f64) -> Self {
        let (sender, waiting) = mpsc::channel(MOST_WAITING);
        Self {
            rate,
            sender,
            waiting: Mutex::new(waiting),
        }
    }

    /// A link is drawn with all its hits, so each hit has the rate as its chance.
    pub fn consider(&self, lease: &Lease, job: &Job, findings: Findings, delivered: &Outcome) {
        let has_hits =
            (delivered.summary.as_ref()).is_some_and(|it| it.shards_compiled < it.shards);
        if has_hits && delivered.status() == Status::Linked && fastrand::f64() < self.rate {
            let _ = self.sender.try_send(Audit {
                lease: lease.without_records(),
                job: job.clone(),
                findings,
                delivered: delivered.clone(),
                span: Span::current(),
            });
        }
    }
}

pub async fn run(state: Arc<State>) {
    let mut sessions = state.sessions.subscribe();
    let mut waiting = state.audits.waiting.lock().await;
    while let Some(audit) = waiting.recv().await {
        let _ = sessions.wait_for(|open| *open == 0).await;
        audit.judge(&state).instrument(audit.span.clone()).await;
    }
}

impl Audit {
    async fn judge(&self, state: &State) {
        let differences = match self.relink(state).await {
            Ok(fresh) => outcome::differences(&self.delivered, &fresh),
            // Such as a hit whose inputs were never uploaded here.
            Err(error) => return tracing::info!(error = format!("{error:#}"), "cannot audit"),
        };
        state.metrics.audited(differences.is_empty());
        match differences.is_empty() {
            true => tracing::info!("audited: the caches gave the right bytes"),
            false => tracing::error!(
                ?differences,
                "AUDIT FAILED: the caches gave other bytes than a link from scratch"
            ),
        }
    }

    async fn relink(&self, state: &State) -> anyhow::Result<Outcome> {
        let manner = Manner {
            in_background: true,
            uses_farm: false,
        };
        let workspace = state.new_workspace(&self.lease, manner)?;
        let fresh = ltod_link::link(&self.job, &workspace, self).await?.outcome;
        anyhow::ensure!(
            fresh.status() != Status::Unsupported,
            "{}",
            fresh.unsupported
        );
        Ok(fresh)
    }
}

#[tonic::async_trait]
impl Client for Audit {
    async fn look_up(&self, lookups: Vec<Lookup>) -> anyhow::Result<Vec<Option<File>>> {
        Ok(lookups
            .iter()
            .map(|lookup| self.findings.file_for(lookup))
            .collect())
    }

    fn progress(&self, _: Progress) {}
}
