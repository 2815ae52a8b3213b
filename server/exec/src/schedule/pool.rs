//! Lets tasks wait for what the [`Policy`] grants.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{
    Demand, Load, Urgency,
    policy::{JobId, LinkId, Policy, Ticket},
};

pub(crate) struct Pool(Mutex<State>);

struct State {
    policy: Policy,
    waiters: HashMap<JobId, oneshot::Sender<()>>,
}

/// One link's place in the pool.
pub(crate) struct Account {
    pool: Arc<Pool>,
    link: LinkId,
}

/// A core and some memory, until dropped.
pub(crate) struct Core {
    pool: Arc<Pool>,
    ticket: Ticket,
}

impl Pool {
    pub fn new(cores: usize, memory: u64) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            policy: Policy::new(cores, memory),
            waiters: HashMap::new(),
        })))
    }

    pub fn join(self: &Arc<Self>, urgency: Urgency) -> Account {
        Account {
            pool: self.clone(),
            link: self.0.lock().policy.join(urgency),
        }
    }

    pub fn load(&self) -> Load {
        self.0.lock().policy.load()
    }
}

impl State {
    fn wake_started(&mut self) {
        while let Some(job) = self.policy.start_next() {
            if let Some(waiter) = self.waiters.remove(&job) {
                waiter.send(()).ok();
            }
        }
    }
}

impl Account {
    /// Dropping the future gives up the place in the queue.
    pub async fn acquire(&self, demand: Demand) -> Core {
        let (waiter, granted) = oneshot::channel();
        let core = {
            let mut state = self.pool.0.lock();
            let ticket = state.policy.submit(self.link, demand);
            state.waiters.insert(ticket.id, waiter);
            state.wake_started();
            let pool = self.pool.clone();
            Core { pool, ticket }
        };
        granted.await.ok();
        core
    }

    /// Unique in the pool.
    pub fn number(&self) -> u64 {
        self.link.0
    }

    pub fn note_memory(&self, of_link: u64, of_server: u64) {
        let mut state = self.pool.0.lock();
        state.policy.note_memory(self.link, of_link, of_server);
        state.wake_started();
    }

    pub fn is_running(&self) -> bool {
        self.pool.0.lock().policy.cores_of(self.link) > 0
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.pool.0.lock().policy.leave(self.link);
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let mut state = self.pool.0.lock();
        state.waiters.remove(&self.ticket.id);
        state.policy.withdraw(&self.ticket);
        state.wake_started();
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_core_granted_to_a_cancelled_job_passes_to_the_next() {
        let account = Pool::new(1, u64::MAX).join(Urgency::Awaited);
        let request = || Box::pin(account.acquire(Demand::emit()));
        let holder = request().now_or_never().unwrap();
        let (mut cancelled, mut patient) = (request(), request());
        assert!((&mut cancelled).now_or_never().is_none());
        assert!((&mut patient).now_or_never().is_none());

        drop(holder);
        assert!((&mut patient).now_or_never().is_none());
        drop(cancelled);
        assert!(patient.now_or_never().is_some());
        assert!(!account.is_running());
    }
}
