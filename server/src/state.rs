//! What all requests share.

use ltod_exec::{Executor, Flights};
use ltod_store::Store;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{admission::Admission, settings::Limits, stats::Stats};

pub struct State {
    pub store: Store,
    pub executor: Executor,
    pub limits: Limits,
    pub admission: Admission,
    /// Of identical links, the second waits for the first and then finds its result in the cache.
    pub flights: Flights,
    pub stats: Stats,
    /// The number of open link streams.
    pub sessions: watch::Sender<usize>,
    /// Cancelled once the server takes no more links.
    pub stopping: CancellationToken,
}
