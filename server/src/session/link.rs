//! From a request to its outcome: the cache if it can, the pipeline if it must.

use std::sync::Arc;

use ltod_exec::Manner;
use ltod_link::{Anticipation, BlobLost, Workspace};
use ltod_proto::{Job, LinkRequest, Outcome};
use tonic::Status;

use super::{
    Session,
    attempt::Attempt,
    download::Held,
    upload::{Check, total_size},
};
use crate::{
    limits::Inventory,
    results::{Findings, Results},
};

/// How often a link runs again because a blob that it needed turned out damaged.
const MAX_RERUNS: usize = 2;

impl Session {
    pub(super) async fn decide(
        &self,
        request: &LinkRequest,
        held: &Held,
    ) -> anyhow::Result<Outcome> {
        let state = &*self.state;
        let job = request.job.as_ref();
        let job = job.ok_or_else(|| Status::invalid_argument("the request holds no job"))?;
        let inputs = Inventory::new(&state.limits).declare_job(job)?;
        // Also on a hit, since the next edit will need all of these but one.
        inputs
            .iter()
            .for_each(|blob| self.lease.touch(&blob.digest));
        let manner = Manner {
            in_background: request.warming.is_some(),
            uses_farm: !request.from_scratch,
        };
        let results = Results::new(self.lease.clone(), state.executor.identity().link, job);
        if let Some(warming) = &request.warming {
            return self.warm(warming, job, &inputs, &results, manner).await;
        }
        if let Some(outcome) = self.replay(job, &results, held).await? {
            self.count_saved(total_size(&inputs));
            return Ok(outcome);
        }

        let _place = state.admission.enter()?;
        state.on_disk(|| state.store.prepare()).await?;
        let head_start = state
            .admission
            .head_start()
            .filter(|_| !request.from_scratch);
        let workspace = head_start
            .as_ref()
            .map(|_| state.new_workspace(&self.lease, manner))
            .transpose()?;
        let anticipation = workspace.as_ref().map(|it| Anticipation::new(job, it));
        let arrived = |digest: &_| {
            anticipation
                .iter()
                .for_each(|it| it.bitcode_arrived(digest))
        };
        (self.fetch_with(&self.lease, &inputs, Check::Presence, &arrived)).await?;
        self.peer.report_phase("queued");
        let (namespace, waiter) = (&self.caller.namespace, Arc::default());
        let _flight = state
            .flights
            .take_turn(namespace, results.job_key(), &waiter)
            .await;
        if let Some(outcome) = self.replay(job, &results, held).await? {
            return Ok(outcome);
        }
        let _turn = state.admission.turn().await;
        self.link(job, &results, workspace, manner).await
    }

    /// The cached outcome, if every piece of it is either stored or with the client.
    pub(super) async fn replay(
        &self,
        job: &Job,
        results: &Results,
        held: &Held,
    ) -> anyhow::Result<Option<Outcome>> {
        let Some(lookups) = self.state.on_disk(|| results.last_lookups()).await? else {
            return Ok(None);
        };
        let answers = self.peer.ask(&lookups).await?;
        let libraries = answers.iter().filter_map(|answer| answer.file.as_ref());
        for blob in libraries.flat_map(ltod_shared::wire::file_blobs) {
            if let Ok(digest) = ltod_shared::wire::digest_of(blob) {
                self.lease.touch(&digest);
            }
        }
        let mut findings = Findings::default();
        findings.extend(lookups, answers);
        let find = || match results.find(&findings)? {
            Some(outcome) if self.can_deliver(&outcome, held)? => anyhow::Ok(Some(outcome)),
            _ => Ok(None),
        };
        let found = self.state.on_disk(find).await?;
        Ok(found.inspect(|outcome| {
            self.state
                .audits
                .consider(&self.lease, job, findings, outcome)
        }))
    }

    pub(super) async fn link(
        &self,
        job: &Job,
        results: &Results,
        mut begun: Option<Workspace>,
        manner: Manner,
    ) -> anyhow::Result<Outcome> {
        let mut reruns = 0;
        let (linked, findings) = loop {
            let check = match reruns {
                0 => Check::Presence,
                _ => Check::Contents,
            };
            // A run ends at the first damaged blob, and records may name any number of them.
            let lease = match reruns {
                MAX_RERUNS => &self.lease.without_records(),
                _ => &self.lease,
            };
            let fresh = || self.state.new_workspace(lease, manner);
            let workspace = begun.take().map_or_else(fresh, Ok)?;
            match Attempt::run(self, job, check, &workspace).await {
                Err(error) if error.is::<BlobLost>() && reruns < MAX_RERUNS => reruns += 1,
                ended => break ended?,
            }
            tracing::warn!("a stored blob was damaged; linking again");
        };
        if linked.cacheable && linked.outcome.status() == ltod_proto::Status::Linked {
            self.state
                .on_disk(|| self.keep(results, &findings, &linked.outcome))
                .await;
            self.state
                .audits
                .consider(&self.lease, job, findings, &linked.outcome);
        }
        Ok(linked.outcome)
    }

    /// Commits before the client hears of it. A result that cannot be kept is still good.
    fn keep(&self, results: &Results, findings: &Findings, outcome: &Outcome) {
        let store = &self.state.store;
        let kept = (results.store(findings, outcome)).and_then(|()| store.commit());
        if let Err(error) = kept {
            tracing::warn!(%error, "cannot cache the result");
            if matches!(error, ltod_store::Error::Full) {
                store.make_room();
            }
        }
    }
}
