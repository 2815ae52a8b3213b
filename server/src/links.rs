//! Who is linking what, and who did lately.

use std::{
    collections::{HashMap, VecDeque},
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use ltod_proto::{LinkState, Progress};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::access::{Caller, Role};

const RECENT_LINKS: usize = 200;

#[derive(Default)]
pub struct Links {
    running: Mutex<HashMap<String, Running>>,
    recent: Mutex<VecDeque<LinkState>>,
}

struct Running {
    link: LinkState,
    started: Instant,
    progress: watch::Receiver<Progress>,
    cancel: CancellationToken,
}

impl Running {
    fn now(&self) -> LinkState {
        LinkState {
            state: self.progress.borrow().phase.clone(),
            elapsed_ms: self.started.elapsed().as_millis() as u64,
            ..self.link.clone()
        }
    }
}

impl Links {
    /// The token is cancelled if someone asks for that.
    pub fn begin(
        &self,
        id: &str,
        caller: &Caller,
        progress: watch::Receiver<Progress>,
    ) -> CancellationToken {
        let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH);
        let cancel = CancellationToken::new();
        let running = Running {
            link: LinkState {
                link_id: id.into(),
                user: caller.user.to_string(),
                peer: caller.peer(),
                namespace: caller.namespace.to_string(),
                running: true,
                started_ms: since_1970.unwrap_or_default().as_millis() as u64,
                ..LinkState::default()
            },
            started: Instant::now(),
            progress,
            cancel: cancel.clone(),
        };
        self.running.lock().insert(id.into(), running);
        cancel
    }

    pub fn name(&self, id: &str, output: &str) {
        if let Some(running) = self.running.lock().get_mut(id) {
            running.link.output = output.into();
        }
    }

    /// Returns the link as it ended, unless it has ended before.
    pub fn end(&self, id: &str, state: &str, output_digest: String) -> Option<LinkState> {
        let link = LinkState {
            running: false,
            state: state.into(),
            output_digest,
            ..self.running.lock().remove(id)?.now()
        };
        let mut recent = self.recent.lock();
        if recent.len() == RECENT_LINKS {
            recent.pop_front();
        }
        recent.push_back(link.clone());
        Some(link)
    }

    pub fn all(&self) -> Vec<LinkState> {
        let mut links: Vec<_> = self.running.lock().values().map(Running::now).collect();
        links.extend(self.recent.lock().iter().cloned());
        links.sort_by_key(|link| link.started_ms);
        links
    }

    /// Returns the link's namespace.
    pub fn cancel(&self, id: &str, caller: &Caller) -> Result<String, Status> {
        let running = self.running.lock();
        let is_visible =
            |it: &&Running| caller.role == Role::Admin || *it.link.namespace == *caller.namespace;
        let found = running.get(id).filter(is_visible);
        let found = found.ok_or_else(|| Status::not_found("no such link is running"))?;
        if caller.user.is_empty() || *found.link.user != *caller.user {
            caller.require_admin("cancelling a link that is not your own")?;
        }
        found.cancel.cancel();
        Ok(found.link.namespace.clone())
    }
}
