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

use crate::{
    Host, Identity, Manner, ThisHost,
    child::Role,
    crew::Crew,
    executor::Shared,
    farm::FarmAccount,
    flights,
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
    pub accounts: Arc<Accounts>,
    /// Has a clone for each job that runs, on whichever link's core.
    pub busy: Arc<()>,
    pub crew: Crew,
    pub watchdog: Arc<Watchdog>,
    emitter_warmed: Once,
}

/// A link's places in the queues.
pub(crate) struct Accounts {
    pub cores: Account,
    pub farm: Option<FarmAccount>,
}

/// The right to do some work that other links may be waiting for, until it is dropped.
pub struct Turn(pub(crate) flights::Turn<Accounts>);

impl LinkExecutor {
    pub(crate) fn new(shared: Arc<Shared>, lease: Lease, manner: Manner) -> Self {
        let urgency = match manner.in_background {
            true => Urgency::Background,
            false => Urgency::Awaited,
        };
        let farm = shared.farm.as_ref().filter(|_| manner.uses_farm);
        let watchdog = Watchdog::new(shared.limits);
        let link = Arc::new(Link {
            accounts: Arc::new(Accounts {
                cores: shared.pool.join(urgency),
                farm: farm.map(|farm| farm.join(urgency)),
            }),
            busy: Arc::default(),
            crew: Crew::new(shared.spawner.clone(), watchdog.clone(), lease.clone()),
            emitter_warmed: Once::new(),
            shared,
            lease,
            watchdog,
        });
        tokio::spawn(supervise(Arc::downgrade(&link)));
        Self(link)
    }

    /// Runs a quick job that may read the scratch folder.
    pub async fn inspect(&self, request: Request, demand: Demand) -> Result<Reply> {
        let link = &self.0;
        let job = async {
            let _core = link.accounts.cores.acquire(demand).await;
            link.crew.ask(Role::Inspect, &request).await
        };
        link.watchdog.guard(job).await
    }

    /// Runs ld64.lld in the scratch folder, where it may write only under `out`. A link error is
    /// an [`Output`] like any other.
    pub async fn emit(&self, args: Vec<OsString>) -> Result<Output> {
        let link = &self.0;
        let job = async {
            let _core = link.accounts.cores.acquire(Demand::emit()).await;
            link.crew.hire(Role::Emit, None).await?.emit(&args).await
        };
        link.watchdog.guard(job).await
    }

    /// Waits until no other link of the namespace is doing the work that has this key.
    pub async fn take_turn(&self, key: Key) -> Turn {
        let Link {
            shared,
            lease,
            accounts,
            ..
        } = &*self.0;
        Turn(
            shared
                .flights
                .take_turn(lease.namespace(), key, accounts)
                .await,
        )
    }

    pub fn identity(&self) -> Identity {
        self.0.shared.spawner.toolchain.identity
    }

    /// Only while no job waits for a core: on a busy server it would cost memory and save nothing.
    pub fn warm_emitter(&self) {
        self.0.emitter_warmed.call_once(|| {
            let load = self.0.shared.pool.load();
            if load.cores > 1 && load.waiting == 0 {
                let link = self.0.clone();
                tokio::spawn(async move { link.crew.warm(Role::Emit).await });
            }
        });
    }
}

async fn supervise(link: Weak<Link>) {
    loop {
        tokio::time::sleep(SAMPLING).await;
        let Some(link) = link.upgrade() else { return };
        let cores = &link.accounts.cores;
        let held = link
            .watchdog
            .check(cores.is_running() || Arc::strong_count(&link.busy) > 1);
        cores.note_memory(held, ThisHost::memory_of(std::process::id()).unwrap_or(0));
        link.crew.dismiss_unneeded();
    }
}
