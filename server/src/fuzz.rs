//! The checks of a request, without a connection, for the targets in `fuzz/`.

use std::sync::LazyLock;

use clap::{Args, Command, FromArgMatches};
use ltod_proto::Job;

use crate::{limits::Inventory, settings::Limits};

static DEFAULT_LIMITS: LazyLock<Limits> = LazyLock::new(|| {
    let no_flags = Limits::augment_args(Command::new("ltod")).get_matches_from(["ltod"]);
    Limits::from_arg_matches(&no_flags).expect("every limit has a default")
});

/// The sizes of the distinct blobs that the server would ask for, unless it refuses the job.
pub fn declared_sizes(job: &Job) -> Option<Vec<u64>> {
    let declared = Inventory::new(&DEFAULT_LIMITS).declare_job(job).ok()?;
    Some(declared.iter().map(|blob| blob.size).collect())
}
