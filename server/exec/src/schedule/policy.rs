//! Which job runs next. No clocks, tasks or processes here.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use super::demand::{Demand, Rank};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    Awaited,
    Background,
}

/// How busy the pool is, in jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub cores: usize,
    pub running: usize,
    pub waiting: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LinkId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct JobId(u64);

/// A job, from when it is submitted until it is withdrawn.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub id: JobId,
    link: LinkId,
    demand: Demand,
}

impl Ticket {
    /// Equal ranks run in the order in which they came.
    fn place(&self) -> Place {
        (self.demand.rank, Reverse(self.id.0))
    }
}

type Place = (Rank, Reverse<u64>);

struct Queue {
    urgency: Urgency,
    waiting: BTreeMap<Place, Ticket>,
    /// When the link joined, or last started a job.
    served: u64,
    /// What its processes held when they were last measured, idle ones included.
    measured: u64,
}

pub(super) struct Policy {
    cores: usize,
    memory: u64,
    /// The part of that which the server's own process holds.
    server_memory: u64,
    links: HashMap<LinkId, Queue>,
    running: HashMap<JobId, Ticket>,
    /// Counts events, which names them and orders them.
    clock: u64,
}

impl Policy {
    pub fn new(cores: usize, memory: u64) -> Self {
        Self {
            cores,
            memory,
            server_memory: 0,
            links: HashMap::new(),
            running: HashMap::new(),
            clock: 0,
        }
    }

    pub fn join(&mut self, urgency: Urgency) -> LinkId {
        let served = self.tick();
        let queue = Queue {
            urgency,
            waiting: BTreeMap::new(),
            served,
            measured: 0,
        };
        self.links.insert(LinkId(served), queue);
        LinkId(served)
    }

    pub fn leave(&mut self, link: LinkId) {
        self.links.remove(&link);
    }

    pub fn submit(&mut self, link: LinkId, demand: Demand) -> Ticket {
        let id = JobId(self.tick());
        let ticket = Ticket { id, link, demand };
        if let Some(queue) = self.links.get_mut(&link) {
            queue.waiting.insert(ticket.place(), ticket);
        }
        ticket
    }

    /// The job has finished, or is no longer wanted.
    pub fn withdraw(&mut self, ticket: &Ticket) {
        self.running.remove(&ticket.id);
        if let Some(queue) = self.links.get_mut(&ticket.link) {
            queue.waiting.remove(&ticket.place());
        }
    }

    /// Starts the next job, if there is room for it. Smaller jobs do not overtake one that waits
    /// for memory, or it might wait for ever.
    pub fn start_next(&mut self) -> Option<JobId> {
        if self.running.len() >= self.cores {
            return None;
        }
        let ticket = self.next_in_line().filter(|next| self.fits(next))?;
        let now = self.tick();
        let queue = self.links.get_mut(&ticket.link)?;
        queue.waiting.remove(&ticket.place());
        queue.served = now;
        self.running.insert(ticket.id, ticket);
        Some(ticket.id)
    }

    pub fn note_memory(&mut self, link: LinkId, measured: u64, server_memory: u64) {
        self.server_memory = server_memory;
        if let Some(queue) = self.links.get_mut(&link) {
            queue.measured = measured;
        }
    }

    pub fn cores_of(&self, link: LinkId) -> usize {
        self.running.values().filter(|job| job.link == link).count()
    }

    pub fn load(&self) -> Load {
        Load {
            cores: self.cores,
            running: self.running.len(),
            waiting: self.links.values().map(|queue| queue.waiting.len()).sum(),
        }
    }

    /// The first job of the link with the fewest cores; links with as many take turns.
    fn next_in_line(&self) -> Option<Ticket> {
        let candidates = self.links.iter().filter_map(|(link, queue)| {
            let (_, first) = queue.waiting.last_key_value()?;
            Some(((queue.urgency, self.cores_of(*link), queue.served), *first))
        });
        let (_, ticket) = candidates.min_by_key(|(claim, _)| *claim)?;
        Some(ticket)
    }

    /// A link counts with its jobs' estimates or with what it holds, whichever is more. A job
    /// larger than the pool runs alone.
    fn fits(&self, next: &Ticket) -> bool {
        let mut estimates = HashMap::<_, u64>::new();
        for job in self.running.values().chain([next]) {
            *estimates.entry(job.link).or_default() += job.demand.memory;
        }
        let estimate = |link| estimates.get(link).copied().unwrap_or(0);
        let beyond =
            (self.links.iter()).map(|(link, queue)| queue.measured.saturating_sub(estimate(link)));
        let taken: u64 = estimates.values().copied().chain(beyond).sum();
        self.running.is_empty() || self.server_memory + taken <= self.memory
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

#[cfg(test)]
#[path = "policy_tests.rs"]
mod tests;
