//! From a request to its outcome: the cache if it can, the pipeline if it must.

use ltod_exec::Executor;
use ltod_link::{Anticipation, BlobLost, Workspace};
use ltod_proto::{Job, LinkRequest, Outcome};
use tokio::task::block_in_place;
use tonic::Status;

use super::{
    Session,
    attempt::{Attempt, Begin},
    download::Held,
    upload::{Check, total_size},
};
use crate::{
    limits::Inventory,
    results::{Findings, Results},
    status,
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
        let results = Results::new(self.lease.clone(), state.executor.identity().link, job);
        if let Some(warming) = &request.warming {
            return self.warm(warming, job, &inputs, &results).await;
        }
        if let Some(outcome) = self.replay(&results, held).await? {
            self.count_saved(total_size(&inputs));
            return Ok(outcome);
        }

        let _place = state.admission.enter()?;
        let workspace = self.new_workspace(Executor::begin)?;
        let anticipation = Anticipation::new(job, &workspace);
        let arrived = |digest: &_| anticipation.arrived(digest);
        (self.fetch_with(&self.lease, &inputs, Check::Presence, &arrived)).await?;
        self.peer.report_phase("queued");
        let namespace = &self.caller.namespace;
        let _flight = state.flights.take_turn(namespace, results.job_key()).await;
        if let Some(outcome) = self.replay(&results, held).await? {
            return Ok(outcome);
        }
        let _turn = state.admission.turn().await;
        self.link(job, &results, workspace, Executor::begin).await
    }

    /// The cached outcome, if every piece of it is either stored or with the client.
    pub(super) async fn replay(
        &self,
        results: &Results,
        held: &Held,
    ) -> anyhow::Result<Option<Outcome>> {
        let Some(lookups) = block_in_place(|| results.last_lookups())? else {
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
        block_in_place(|| match results.find(&findings)? {
            Some(outcome) if self.can_deliver(&outcome, held)? => Ok(Some(outcome)),
            _ => Ok(None),
        })
    }

    pub(super) async fn link(
        &self,
        job: &Job,
        results: &Results,
        mut workspace: Workspace,
        begin: Begin,
    ) -> anyhow::Result<Outcome> {
        let mut reruns = 0;
        let (linked, findings) = loop {
            let check = match reruns {
                0 => Check::Presence,
                _ => Check::Contents,
            };
            match Attempt::run(self, job, check, &workspace).await {
                Err(error) if error.is::<BlobLost>() && reruns < MAX_RERUNS => reruns += 1,
                ended => break ended?,
            }
            tracing::warn!("a stored blob was damaged; linking again");
            workspace = self.new_workspace(begin)?;
        };
        if status::blames_full_disk(&linked.outcome) {
            return Err(ltod_store::Error::Full.into());
        }
        if linked.cacheable && linked.outcome.status() == ltod_proto::Status::Linked {
            block_in_place(|| self.keep(results, &findings, &linked.outcome));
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
