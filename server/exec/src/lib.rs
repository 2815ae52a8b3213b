//! Cores and sandboxed processes.
//!
//! One [`Executor`] serves all links. Each link takes a [`LinkExecutor`] from it, which runs the
//! link's jobs in processes of its own, on cores that the links share.

mod child;
mod crew;
mod executor;
mod failure;
mod farm;
mod flights;
mod host;
mod link;
mod options;
mod process;
mod schedule;
mod spread;
mod streamed;
mod toolchain;
mod watchdog;
mod worker;

pub use child::{CANNOT_START, WorkerArgs};
pub use executor::{Executor, ExecutorConfig, Manner};
pub use failure::Failure;
pub use farm::{Capacity, Farm, FarmJob};
pub use flights::Flights;
pub use host::{Host, This as ThisHost};
pub use link::{LinkExecutor, Turn};
pub use options::Options;
pub use schedule::{Demand, Load, Rank};
pub use spread::Done;
pub use toolchain::{Executable, Identity, Stamps};
