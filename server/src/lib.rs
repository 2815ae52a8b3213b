//! The link server.
