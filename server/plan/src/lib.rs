//! Plans a link's shards from module summaries, with no I/O and no LLVM.
//!
//! The modules are the steps: `graph` resolves and finds what is live, `facts` and `arguments` what holds
//! for the whole program, `groups` what must stay together, `inlining` what shards may copy, and
//! `partition` and `debug` cut. `recipe` spells one shard out, and `key` hashes that.
//! `docs/sharding.md` gives the rules and their reasons.

mod arguments;
mod assembly;
mod cut;
mod debug;
mod facts;
mod graph;
mod groups;
mod inlining;
mod key;
mod names;
mod partition;
mod plan;
mod recipe;
mod trace;
mod view;

use bytes::Bytes;
use ltod_jobs::{Resolution, Summary, Symbol};
use rustc_hash::FxHashMap;

pub use key::fingerprint;
pub use names::{symbol_name, without_counters};
pub use plan::{Plan, Shard};
pub use trace::{Keeper, Traced, marks};
pub use view::Role;

/// `ltod_shared::SHARD_ALIAS_MARK`, from a crate that does I/O.
const SHARD_ALIAS_MARK: &str = ".ltod.";

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Mean IR instructions in a shard.
    pub size: u32,
    /// Whether the emitter merges equal C strings, so that each shard may hold its own copy.
    pub strings_are_merged: bool,
    /// The user's linker finishes, which may be Apple's. That one reads some sections by content
    /// rather than by label, and takes two names at one address for two atoms.
    pub for_apple_linker: bool,
    /// Which passes each shard is still to run.
    pub stage: ltod_jobs::Stage,
}

impl Settings {
    pub const DEFAULT_SIZE: u32 = 3000;

    /// Runs come out at half of this on average.
    fn limit(&self) -> u64 {
        2 * u64::from(self.size)
    }
}

pub struct Module<'a> {
    /// The name of its bitcode, which stands for the contents.
    pub file: String,
    /// The same module with its shareable types declared, where that is quicker to load.
    pub slim_file: Option<String>,
    pub summary: &'a Summary,
    pub linking: Linking<'a>,
}

#[derive(Clone, Copy)]
pub enum Linking<'a> {
    /// One of the linker's inputs, with the verdict on each of its symbols.
    Input(&'a [Symbol], &'a [Resolution]),
    /// The whole program, merged and internalized already. The map gives the base name of the
    /// source file that each IR name came from.
    Merged(&'a FxHashMap<&'a [u8], &'a Bytes>),
}

/// The program cannot be planned from its modules as they are.
#[derive(Debug, PartialEq, Eq)]
pub struct NeedsMerging {
    pub module: usize,
    pub reason: String,
}

#[cfg(test)]
mod tests;
