//! Cores, sandboxed processes and the cache of compiled units.
//!
//! One [`Executor`] serves all links. Each link takes a [`LinkExecutor`] from it, which runs the
//! link's jobs in processes of its own, on cores that the links share.

mod cache;
mod child;
mod compile;
mod crew;
mod executor;
mod failure;
mod farm;
mod link;
mod linux;
mod optimize;
mod options;
mod process;
mod schedule;
mod toolchain;
mod watchdog;
mod worker;

pub use cache::Flights;
pub use child::{CANNOT_START, WorkerArgs};
pub use compile::{CompiledUnit, UnitCode};
pub use executor::{Executor, ExecutorConfig};
pub use failure::{Failure, Rejected};
pub use farm::{Capacity, Farm};
pub use link::LinkExecutor;
pub use linux::use_huge_pages;
pub use optimize::Optimizing;
pub use options::Options;
pub use schedule::Load;
pub use toolchain::Program;
