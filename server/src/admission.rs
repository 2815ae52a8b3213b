//! How many links run, and how many may wait.

use tokio::sync::{Semaphore, SemaphorePermit};

#[derive(Debug, thiserror::Error)]
#[error("the server is overloaded: its queue is full (--max-links {0}, --max-queue {1})")]
pub struct Overloaded(usize, usize);

pub struct Admission {
    /// One for each link that is uploading, waiting or running.
    places: Semaphore,
    turns: Semaphore,
    /// Apart from `turns`, so that warming the cache never keeps a user's link waiting.
    background_turns: Semaphore,
    /// For links that start their work while they upload.
    head_starts: Semaphore,
    max_links: usize,
    max_queue: usize,
}

impl Admission {
    pub fn new(max_links: usize, max_queue: usize) -> Self {
        let permits = |count: usize| Semaphore::new(count.min(Semaphore::MAX_PERMITS));
        Self {
            places: permits(max_links.saturating_add(max_queue)),
            turns: permits(max_links),
            background_turns: permits(max_links.div_ceil(2)),
            head_starts: permits(max_links),
            max_links,
            max_queue,
        }
    }

    /// Takes a place in the queue, or refuses at once.
    pub fn enter(&self) -> Result<SemaphorePermit<'_>, Overloaded> {
        (self.places.try_acquire()).map_err(|_| Overloaded(self.max_links, self.max_queue))
    }

    pub fn head_start(&self) -> Option<SemaphorePermit<'_>> {
        self.head_starts.try_acquire().ok()
    }

    /// Waits until the link may run. Turns are given in the order asked.
    pub async fn turn(&self) -> SemaphorePermit<'_> {
        acquire(&self.turns).await
    }

    pub async fn background_turn(&self) -> SemaphorePermit<'_> {
        acquire(&self.background_turns).await
    }
}

async fn acquire(turns: &Semaphore) -> SemaphorePermit<'_> {
    turns.acquire().await.expect("no semaphore is ever closed")
}
