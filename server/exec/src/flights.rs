//! The work that is being done right now, by its key.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use futures::{StreamExt, stream::FuturesUnordered};
use ltod_shared::Key;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, watch};

/// One lock for each piece of work in flight. Its holder does the work, and whoever comes next
/// finds it in the cache, or does it if the holder failed or was cancelled.
pub struct Flights<Waiter>(Mutex<FlightTable<Waiter>>);

struct FlightTable<Waiter> {
    flights: HashMap<(String, Key), Weak<Flight<Waiter>>>,
    sweep_at: usize,
}

struct Flight<Waiter> {
    lock: Arc<AsyncMutex<()>>,
    /// The holder among them.
    waiters: watch::Sender<Vec<Weak<Waiter>>>,
}

pub struct Turn<Waiter> {
    flight: Arc<Flight<Waiter>>,
    _held: OwnedMutexGuard<()>,
}

impl<Waiter> Default for Flights<Waiter> {
    fn default() -> Self {
        Self(Mutex::new(FlightTable {
            flights: HashMap::new(),
            sweep_at: 0,
        }))
    }
}

impl<Waiter> Flights<Waiter> {
    pub async fn take_turn(&self, namespace: &str, key: Key, waiter: &Arc<Waiter>) -> Turn<Waiter> {
        let flight = self.0.lock().flight(namespace, key);
        (flight.waiters).send_modify(|waiters| waiters.push(Arc::downgrade(waiter)));
        if flight.lock.try_lock().is_err() {
            tracing::debug!(%key, "waiting for another link to do the same work");
        }
        Turn {
            _held: flight.lock.clone().lock_owned().await,
            flight,
        }
    }
}

impl<Waiter> FlightTable<Waiter> {
    fn flight(&mut self, namespace: &str, key: Key) -> Arc<Flight<Waiter>> {
        if self.flights.len() >= self.sweep_at {
            self.flights.retain(|_, flight| flight.strong_count() > 0);
            self.sweep_at = 2 * self.flights.len() + 1;
        }
        let entry = self.flights.entry((namespace.into(), key)).or_default();
        let flight = entry.upgrade().unwrap_or_else(|| {
            Arc::new(Flight {
                lock: Arc::default(),
                waiters: watch::Sender::default(),
            })
        });
        *entry = Arc::downgrade(&flight);
        flight
    }
}

impl<Waiter> Turn<Waiter> {
    /// Asks on behalf of each who wants the work, now or later, and takes the first answer.
    pub(crate) async fn first_of_waiters<F: Future>(
        &self,
        ask: impl Fn(Arc<Waiter>) -> F,
    ) -> F::Output {
        let mut waiters = self.flight.waiters.subscribe();
        let (mut requests, mut asked) = (FuturesUnordered::new(), 0);
        loop {
            let new = waiters.borrow_and_update()[asked..].to_vec();
            asked += new.len();
            requests.extend(new.iter().filter_map(Weak::upgrade).map(&ask));
            tokio::select! {
                biased;
                Some(answer) = requests.next() => return answer,
                _ = waiters.changed() => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;
    use crate::schedule::{Account, Demand, Pool, Urgency};

    fn key(name: &str) -> Key {
        Key::builder(name).finish()
    }

    #[test]
    fn only_the_same_shard_in_the_same_namespace_waits() {
        let (flights, link) = (Flights::default(), Arc::new(()));
        let turn = |namespace, name| {
            flights
                .take_turn(namespace, key(name), &link)
                .now_or_never()
        };
        let leader = turn("team", "shard").unwrap();
        assert!(turn("team", "shard").is_none());
        assert!(turn("team", "another shard").is_some());
        assert!(turn("another team", "shard").is_some());
        drop(leader);
        assert!(turn("team", "shard").is_some());
    }

    #[test]
    fn finished_flights_are_forgotten() {
        let flights = Flights::<()>::default();
        for number in 0..1000 {
            flights.0.lock().flight("team", key(&number.to_string()));
        }
        assert!(flights.0.lock().flights.len() < 4);
    }

    #[test]
    fn work_that_a_user_waits_for_overtakes_the_rest_of_a_warming_link() {
        let (pool, flights) = (Pool::new(1, u64::MAX), Flights::default());
        let [warming, user] =
            [Urgency::Background, Urgency::Awaited].map(|it| Arc::new(pool.join(it)));
        let running = warming.acquire(Demand::emit()).now_or_never().unwrap();
        let mut earlier = pin!(warming.acquire(Demand::emit()));
        let turn = flights
            .take_turn("team", key("shared"), &warming)
            .now_or_never()
            .unwrap();
        let ask = |link: Arc<Account>| async move { link.acquire(Demand::emit()).await };
        let mut shared = pin!(turn.first_of_waiters(ask));
        assert!((&mut earlier).now_or_never().is_none() && (&mut shared).now_or_never().is_none());

        let mut waiting = pin!(flights.take_turn("team", key("shared"), &user));
        assert!((&mut waiting).now_or_never().is_none() && (&mut shared).now_or_never().is_none());
        drop(running);
        assert!((&mut earlier).now_or_never().is_none());
        assert!(shared.now_or_never().is_some());
    }
}
