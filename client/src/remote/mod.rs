//! Talking to a server.

mod admin;
pub mod chain;
mod connect;
mod conversation;
mod local_server;
mod lookups;
pub mod outage;
mod progress;
mod transfer;

pub use admin::Admin;
pub use connect::{Connection, Start, connect, describe_status};
pub use conversation::{Conversation, Delivery, Supplier};
pub use local_server::{has_exited, program as local_server_program};
pub use lookups::Disk;
