//! Talking to a server.

mod connect;
mod local_server;
mod lookups;
mod progress;
mod session;
mod transfer;

pub use connect::{Connection, Start, connect, describe_status};
pub use local_server::has_exited;
pub use lookups::Disk;
pub use session::{Delivery, Session, Supplier};
