//! One pool of cores and memory for all links.

mod demand;
mod policy;
mod pool;

pub use demand::{Demand, Rank};
pub use policy::Load;
pub(crate) use policy::Urgency;
pub(crate) use pool::{Account, Core, Pool};
