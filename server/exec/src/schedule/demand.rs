//! What a job asks of the pool.

use std::cmp::Reverse;

use bytesize::MIB;

/// What a process needs before it has read anything.
const PROCESS_MEMORY: u64 = 32 * MIB;

#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub rank: Rank,
    /// An estimate, in bytes.
    pub memory: u64,
}

/// Of one link's waiting jobs, the greatest runs first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A job that the farm has too. Shortest first, as the farm starts on those last.
    Duplicate { cost: Reverse<u64> },
    /// Longest first, so that the link does not end with one core on a long job.
    Parallel { cost: u64 },
    /// Its answer may make all other work vain.
    Check,
    /// The rest of the link waits for it.
    Serial,
}

impl Demand {
    pub(crate) fn as_duplicate(self, cost: u64) -> Self {
        Self {
            rank: Rank::Duplicate {
                cost: Reverse(cost),
            },
            ..self
        }
    }

    pub(crate) fn emit() -> Self {
        Self::new(Rank::Serial, 0)
    }

    /// `memory` is what the job needs beyond a bare process.
    pub fn new(rank: Rank, memory: u64) -> Self {
        let memory = PROCESS_MEMORY + memory;
        Self { rank, memory }
    }
}
