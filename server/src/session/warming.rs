//! Links that only fill the cache.

use ltod_exec::Manner;
use ltod_proto::{Job, LinkRequest, Outcome, Status, Warming};
use ltod_store::Label;

use super::{Session, download::Held, upload::Check};
use crate::{limits::Declared, results::Results};

pub fn is_upload_only(request: &LinkRequest) -> bool {
    (request.warming.as_ref()).is_some_and(|warming| warming.upload_only)
}

impl Session {
    /// Joins no flight: a user's identical link would have to wait at this one's low priority.
    pub(super) async fn warm(
        &self,
        warming: &Warming,
        job: &Job,
        inputs: &[Declared],
        results: &Results,
        manner: Manner,
    ) -> anyhow::Result<Outcome> {
        let pinned = !warming.pin.is_empty();
        if pinned {
            self.caller.require_admin("pinning")?;
        }
        let _place = self.state.admission.enter()?;
        self.state.on_disk(|| self.state.store.prepare()).await?;
        self.fetch(&self.lease, inputs, Check::Presence).await?;
        let ready = match (warming.upload_only, pinned) {
            (true, _) => Some(Outcome {
                status: Status::Linked.into(),
                ..Outcome::default()
            }),
            // Only running the link shows which shards the label is to keep.
            (false, true) => None,
            (false, false) => self.replay(job, results, &Held::All).await?,
        };
        let outcome = match ready {
            Some(outcome) => outcome,
            None => {
                self.peer.report_phase("queued");
                let _turn = self.state.admission.background_turn().await;
                self.link(job, results, None, manner).await?
            }
        };
        if pinned && outcome.status() == Status::Linked {
            self.lease.keep_as(Label {
                name: warming.pin.clone(),
                run: warming.run,
            });
        }
        // CI may throw this server away as soon as it hears back.
        if let Some(tier) = self.state.store.remote() {
            tier.written().await;
        }
        Ok(outcome)
    }
}
