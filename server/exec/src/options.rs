//! The executor's settings.

use std::{num::NonZeroUsize, path::PathBuf, thread, time::Duration};

use bytesize::ByteSize;

use crate::{Host, ThisHost};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "executor")]
pub struct Options {
    /// Cores shared by all links; with 0, a farm compiles every shard that it can [default: all]
    #[arg(long, value_name = "N")]
    pub jobs: Option<usize>,

    /// The ld64.lld, version 22, that writes the output [default: where packages put it, or on PATH]
    #[arg(long, value_name = "FILE")]
    pub emitter: Option<PathBuf>,

    /// Share caches and farms with every build of this LLVM release that has the same NAME; check them with `ltoctl compare` first
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub llvm_identity: Option<String>,

    /// Memory for the server and all links; jobs that would not fit wait [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE")]
    pub max_memory: Option<ByteSize>,

    /// A link whose processes hold more memory than this fails [default: --max-memory]
    #[arg(long, value_name = "SIZE")]
    pub max_link_memory: Option<ByteSize>,

    /// A link that works for longer than this fails; waiting does not count [default: 1h]
    #[arg(long, value_name = "TIME")]
    pub max_link_time: Option<humantime::Duration>,
}

/// What one link may use.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub memory: ByteSize,
    pub time: Duration,
}

impl Options {
    /// At least one, since only shards can leave the machine.
    pub(crate) fn cores(&self) -> usize {
        let all = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        self.jobs.unwrap_or_else(all).max(1)
    }

    pub fn memory(&self) -> ByteSize {
        self.max_memory
            .unwrap_or_else(|| ByteSize(ThisHost::machine_memory() / 4 * 3))
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            memory: self.max_link_memory.unwrap_or_else(|| self.memory()),
            time: self
                .max_link_time
                .map_or(Duration::from_hours(1), Into::into),
        }
    }
}
