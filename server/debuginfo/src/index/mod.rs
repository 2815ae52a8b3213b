//! The name indexes, which a debugger reads from objects when there is no dSYM.

mod apple;
mod names;

use crate::Result;
use crate::sections::{Dwarf, Rewrite};
use crate::strings::StringPool;
use ltod_macho::Object;

const APPLE_TABLES: [&str; 4] = [
    "__apple_names",
    "__apple_types",
    "__apple_namespac",
    "__apple_objc",
];

pub fn restore(object: &Object, strings: &mut StringPool) -> Result<Vec<Rewrite>> {
    let mut rewrites = Vec::new();
    for name in APPLE_TABLES {
        let table = apple::restore(object.dwarf(name), strings)?;
        rewrites.extend(table.map(|table| Rewrite::new(name, table)));
    }
    let indexes = names::restore(object.dwarf("__debug_names"), strings)?;
    rewrites.push(Rewrite::new("__debug_names", indexes));
    Ok(rewrites)
}

/// The order of names in both kinds of hash table.
fn table_order(hash: u32, buckets: u32) -> (u32, u32) {
    (hash % buckets, hash)
}

/// The position of each bucket's first hash, given the hashes in table order.
fn bucket_starts(hashes: impl Iterator<Item = u32>, buckets: u32) -> Vec<Option<u32>> {
    let mut starts = vec![None; buckets as usize];
    for (position, hash) in (0..).zip(hashes) {
        starts[(hash % buckets) as usize].get_or_insert(position);
    }
    starts
}
