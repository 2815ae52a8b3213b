//! Running one link's jobs.

use std::{
    ffi::OsString,
    process::Output,
    sync::{Arc, Once, Weak},
    time::Duration,
};

use anyhow::Result;
use ltod_jobs::{Reply, Request};
use ltod_shared::Key;
use ltod_store::Lease;
use tokio::sync::OwnedMutexGuard;

use crate::{
    Identity,
    child::Role,
    crew::Crew,
    executor::Shared,
    farm::FarmAccount,
    schedule::{Account, Demand, Urgency},
    watchdog::Watchdog,
};

/// How often a link's time and memory are measured.
const SAMPLING: Duration = Duration::from_millis(50);

/// Dropping a job's future kills its process, and dropping the last clone kills the idle ones.
#[derive(Clone)]
pub struct LinkExecutor(pub(crate) Arc<Link>);

pub(crate) struct Link {
    pub shared: Arc<Shared>,
    pub lease: Lease,
    pub account: Account,
    pub farm: Option<FarmAccount>,
    pub crew: Crew,
    pub watchdog: Arc<Watchdog>,
    emitter_warmed: Once,
}

impl LinkExecutor {
    pub(crate) fn new(shared: Arc<Shared>, lease: Lease, urgency: Urgency) -> Self {
        let watchdog = Watchdog::new(shared.limits);
        let link = Arc::new(Link {
            account: shared.pool.join(urgency),
            farm: shared.farm.as_ref().map(|farm| farm.join(urgency)),
            crew: Crew::new(shared.spawner.clone(), watchdog.clone(), lease.clone()),
            emitter_warmed: Once::new(),
            shared,
            lease,
            watchdog,
        });
        tokio::spawn(supervise(Arc::downgrade(&link)));
        Self(link)
    }

    /// Runs a [`Request::Scan`] or a [`Request::Verify`] of a file in the scratch folder.
    pub async fn inspect(&self, request: Request) -> Result<Reply> {
        let link = &self.0;
        let job = async {
            let _core = link.account.acquire(Demand::inspect(&request)).await;
            link.crew.ask(Role::Inspect, &request).await
        };
        link.watchdog.guard(job).await
    }

    /// Runs ld64.lld in the scratch folder, where it may write only under `out`. A link error is
    /// an [`Output`] like any other.
    pub async fn emit(&self, args: Vec<OsString>) -> Result<Output> {
        let link = &self.0;
        let job = async {
            let _core = link.account.acquire(Demand::emit()).await;
            link.crew.hire(Role::Emit, None).await?.emit(&args).await
        };
        link.watchdog.guard(job).await
    }

    /// Waits until no other link of the namespace is doing the work that has this key.
    pub async fn take_turn(&self, key: Key) -> OwnedMutexGuard<()> {
        let flights = &self.0.shared.flights;
        flights.take_turn(self.0.lease.namespace(), key).await
    }

    pub fn identity(&self) -> Identity {
        self.0.shared.spawner.toolchain.identity
    }

    pub fn warm_emitter(&self) {
        self.0.emitter_warmed.call_once(|| self.warm(Role::Emit));
    }

    pub fn warm_compiler(&self) {
        if !self.0.farm.as_ref().is_some_and(FarmAccount::comes_first) {
            self.warm(Role::Compile);
        }
    }

    /// Only while no job waits for a core: on a busy server it would cost memory and save nothing.
    fn warm(&self, role: Role) {
        let load = self.0.shared.pool.load();
        if load.cores > 1 && load.waiting == 0 {
            let link = self.0.clone();
            tokio::spawn(async move { link.crew.warm(role).await });
        }
    }
}

async fn supervise(link: Weak<Link>) {
    loop {
        tokio::time::sleep(SAMPLING).await;
        let Some(link) = link.upgrade() else { return };
        link.watchdog.check(link.account.is_running());
        link.crew.dismiss_unneeded();
    }
}
