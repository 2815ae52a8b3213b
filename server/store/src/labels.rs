//! Named sets of entries that are evicted only after all others.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    Result,
    entry::EntryId,
    index::{Index, Table},
};

#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    /// Entries of one run add up. The first of another run takes the label from them.
    pub run: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Labelled {
    run: u64,
    keys: BTreeSet<Vec<u8>>,
}

pub(crate) fn apply(index: &Index, namespace: &str, label: &Label, ids: &[EntryId]) -> Result<()> {
    let key = format!("{namespace}/{}", label.name);
    let earlier = index.get::<Labelled>(Table::Labels, key.as_bytes());
    let mut labelled = (earlier.filter(|earlier| earlier.run == label.run)).unwrap_or_default();
    labelled.run = label.run;
    labelled.keys.extend(ids.iter().map(EntryId::to_key));
    index.insert(Table::Labels, key.as_bytes(), &labelled)?;
    index.flush()
}

/// The keys of all entries under any label.
pub(crate) fn all_keys(index: &Index) -> Result<HashSet<Vec<u8>>> {
    let mut keys = HashSet::new();
    index.scan(Table::Labels, |_, labelled: Option<Labelled>| {
        keys.extend(labelled.unwrap_or_default().keys);
        Ok(())
    })?;
    Ok(keys)
}
