//! What each kind of job asks of the pool.

use std::cmp::Reverse;

use bytesize::MIB;
use ltod_jobs::Request;

/// What a process needs before it has read anything.
const PROCESS_MEMORY: u64 = 32 * MIB;
/// Roughly how much larger bitcode is once loaded.
const LOADED_GROWTH: u64 = 20;
/// Roughly what an instruction takes while code is generated for it.
const INSTRUCTION_MEMORY: u64 = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub rank: Rank,
    /// An estimate, in bytes.
    pub memory: u64,
}

/// Of one link's waiting jobs, the greatest runs first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A unit that the farm has too. Shortest first, as the farm starts on those last.
    Duplicate { cost: Reverse<u64> },
    /// Longest first, so that the link does not end with one core on a long unit.
    Compile { cost: u64 },
    /// A bad input makes all other work vain.
    Verify,
    /// The rest of the link waits for it.
    Serial,
}

/// Only a long unit goes ahead of its turn: neighbours take from the same modules, which a worker
/// then still has loaded.
pub fn length_class(cost: u64) -> u64 {
    const LONG: u64 = 8000;
    cost / LONG
}

impl Demand {
    pub fn inspect(request: &Request) -> Self {
        match request {
            Request::Verify(_) => Self::new(Rank::Verify, 0),
            _ => Self::new(Rank::Serial, 0),
        }
    }

    pub fn optimize(bitcode_size: u64) -> Self {
        Self::new(Rank::Serial, bitcode_size * LOADED_GROWTH)
    }

    /// A worker needs only one of a job's modules at a time.
    pub fn spread(request: &Request, cost: u64, largest_module: u64) -> Self {
        let memory = largest_module * LOADED_GROWTH + cost * INSTRUCTION_MEMORY;
        let cost = if matches!(request, Request::Compile(_)) {
            length_class(cost)
        } else {
            cost
        };
        Self::new(Rank::Compile { cost }, memory)
    }

    pub fn as_duplicate(self, cost: u64) -> Self {
        Self {
            rank: Rank::Duplicate {
                cost: Reverse(cost),
            },
            ..self
        }
    }

    pub fn emit() -> Self {
        Self::new(Rank::Serial, 0)
    }

    fn new(rank: Rank, memory: u64) -> Self {
        let memory = PROCESS_MEMORY + memory;
        Self { rank, memory }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_units_leave_their_link_order() {
        assert_eq!(length_class(1), length_class(7999));
        assert!(length_class(7999) < length_class(8000));
    }
}
