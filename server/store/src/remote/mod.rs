//! A cache shared between servers, behind the local store.
//!
//! A local miss is looked for there, and new entries are copied there in the background. Nothing
//! that goes wrong with it is an error: it is a miss, and an outage pauses the tier for a while.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use futures::future::BoxFuture;
use ltod_shared::retry::Breaker;
use tokio::{runtime::Handle, sync::Semaphore};
use tokio_util::task::TaskTracker;

use crate::{
    entry::{EntryId, Kind},
    layout::FORMAT_FOLDER,
};

pub(crate) const PARALLEL_REQUESTS: usize = 16;
/// With no answer to any other request between them, they are an outage.
const FAILURES_IN_A_ROW: u32 = 3;

pub type RemoteResult<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Named objects, somewhere else. The store checks whatever it gets from here.
pub trait Remote: Send + Sync {
    fn get(&self, name: String) -> BoxFuture<'_, RemoteResult<Option<Bytes>>>;

    fn put(&self, name: String, contents: Bytes) -> BoxFuture<'_, RemoteResult<()>>;
}

#[derive(Clone)]
pub struct RemoteTier(Arc<Tier>);

struct Tier {
    remote: Box<dyn Remote>,
    writable: bool,
    runtime: Handle,
    breaker: Breaker,
    writes: TaskTracker,
    write_slots: Semaphore,
}

impl RemoteTier {
    /// Requests run on `runtime`, while the store's callers block.
    pub fn new(remote: Box<dyn Remote>, writable: bool, runtime: Handle) -> Self {
        let writes = TaskTracker::new();
        // A closed tracker still takes tasks, and can be waited on.
        writes.close();
        Self(Arc::new(Tier {
            remote,
            writable,
            runtime,
            breaker: Breaker::after(FAILURES_IN_A_ROW),
            writes,
            write_slots: Semaphore::new(PARALLEL_REQUESTS),
        }))
    }

    /// Waits until no copy to the tier is under way.
    pub async fn written(&self) {
        self.0.writes.wait().await;
    }

    pub(crate) fn fetch(&self, id: &EntryId) -> Option<Bytes> {
        let tier = &*self.0;
        let fetching = tier.unless_paused(tier.remote.get(object_name(id)));
        tokio::task::block_in_place(|| tier.runtime.block_on(fetching))?
    }

    /// `contents` is called only when its turn comes, so that a backlog takes no memory.
    pub(crate) fn publish(
        &self,
        id: &EntryId,
        contents: impl FnOnce() -> Option<Bytes> + Send + 'static,
    ) {
        if !self.0.writable {
            return;
        }
        let (tier, name) = (self.0.clone(), object_name(id));
        let write = async move {
            let _slot = tier.write_slots.acquire().await;
            if let Ok(Some(contents)) = tokio::task::spawn_blocking(contents).await {
                tier.unless_paused(tier.remote.put(name, contents)).await;
            }
        };
        self.0.writes.spawn_on(write, &self.0.runtime);
    }
}

impl Tier {
    async fn unless_paused<T>(&self, request: BoxFuture<'_, RemoteResult<T>>) -> Option<T> {
        if self.breaker.is_open() {
            return None;
        }
        let reply = request.await;
        match &reply {
            Ok(_) => self.breaker.succeeded(),
            Err(error) if self.breaker.failed() => {
                tracing::warn!(%error, "the remote cache failed; doing without it for a while")
            }
            Err(_) if self.breaker.is_open() => {}
            Err(error) => tracing::warn!(%error, "the remote cache failed a request"),
        }
        reply.ok()
    }
}

impl fmt::Debug for RemoteTier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteTier").finish_non_exhaustive()
    }
}

fn object_name(id: &EntryId) -> String {
    let kind = match id.kind {
        Kind::Blob | Kind::Pack => "blobs",
        Kind::Record => "records",
    };
    format!("{FORMAT_FOLDER}/{}/{kind}/{}", id.namespace, id.digest)
}
