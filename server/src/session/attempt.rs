//! One run of the link pipeline, and the client as the pipeline sees it.

use ltod_link::{Client, Linked, Workspace};
use ltod_proto::{File, Job, Lookup, Progress};
use ltod_store::Lease;
use tokio::sync::Mutex;

use super::{Session, upload::Check};
use crate::{limits::Inventory, results::Findings};

pub struct Attempt<'a> {
    session: &'a Session,
    lease: Lease,
    check: Check,
    /// Held for a whole exchange with the client, so that two cannot interleave.
    exchange: Mutex<(Inventory<'a>, Findings)>,
}

impl<'a> Attempt<'a> {
    pub async fn run(
        session: &'a Session,
        job: &Job,
        check: Check,
        workspace: &Workspace,
    ) -> anyhow::Result<(Linked, Findings)> {
        let state = &*session.state;
        let lease = workspace.lease.clone();
        let mut inventory = Inventory::new(&state.limits);
        let inputs = inventory.declare_job(job)?;
        if check == Check::Contents {
            session.fetch(&lease, &inputs, check).await?;
        }
        let attempt = Self {
            session,
            lease,
            check,
            exchange: Mutex::new((inventory, Findings::default())),
        };
        let linked = ltod_link::link(job, workspace, &attempt).await?;
        Ok((linked, attempt.exchange.into_inner().1))
    }
}

#[tonic::async_trait]
impl Client for Attempt<'_> {
    async fn look_up(&self, lookups: Vec<Lookup>) -> anyhow::Result<Vec<Option<File>>> {
        let (inventory, findings) = &mut *self.exchange.lock().await;
        let answers = self.session.peer.ask(&lookups).await?;
        let files: Vec<_> = answers.iter().map(|answer| answer.file.clone()).collect();
        let mut blobs = Vec::new();
        for file in files.iter().flatten() {
            blobs.extend(inventory.declare_file(file)?);
        }
        self.session.fetch(&self.lease, &blobs, self.check).await?;
        findings.extend(lookups, answers);
        Ok(files)
    }

    fn progress(&self, progress: Progress) {
        self.session.peer.report(progress);
    }
}
