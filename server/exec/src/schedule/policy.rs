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
}

pub(super) struct Policy {
    cores: usize,
    memory: u64,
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
        let ticket = self.next_in_line().filter(|next| self.fits(next.demand))?;
        let now = self.tick();
        let queue = self.links.get_mut(&ticket.link)?;
        queue.waiting.remove(&ticket.place());
        queue.served = now;
        self.running.insert(ticket.id, ticket);
        Some(ticket.id)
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

    /// A job larger than the pool runs alone.
    fn fits(&self, demand: Demand) -> bool {
        let taken: u64 = self.running.values().map(|job| job.demand.memory).sum();
        self.running.is_empty() || taken + demand.memory <= self.memory
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

#[cfg(test)]
#[path = "policy_tests.rs"]
mod tests;
