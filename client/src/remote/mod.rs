//! Talking to a server.

mod admin;
pub mod chain;
mod connect;
mod local_server;
mod lookups;
pub mod outage;
mod progress;
mod session;
mod transfer;

pub use admin::Admin;
pub use connect::{Connection, Start, connect, describe_status};
pub use local_server::has_exited;
pub use lookups::Disk;
pub use session::{Delivery, Session, Supplier};
