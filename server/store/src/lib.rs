//! The content-addressed store: blobs in files, and small records and use times in sled.
//!
//! Every call blocks. `docs/store.md` describes the format.

mod blobs;
mod disk;
mod entry;
mod error;
mod index;
mod janitor;
mod labels;
mod layout;
mod lease;
mod ledger;
mod migration;
mod packs;
mod records;
mod remote;
mod rows;
mod seal;
mod shared;
mod store;
mod upload;
mod verify;

pub use crate::{
    error::{Error, Result},
    labels::Label,
    lease::Lease,
    remote::{Remote, RemoteResult, RemoteTier},
    rows::Usage,
    store::{Options, Store},
    upload::Upload,
    verify::Findings,
};
