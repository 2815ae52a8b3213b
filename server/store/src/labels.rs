//! Named sets of entries that are evicted only after all others.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    Result, Usage,
    entry::EntryId,
    index::{Index, Table},
    rows::cost_of,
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

pub(crate) fn list(index: &Index, namespace: &str) -> Result<BTreeMap<String, Usage>> {
    let (prefix, mut found) = (format!("{namespace}/"), BTreeMap::new());
    index.scan(Table::Labels, |key, labelled: Option<Labelled>| {
        if let Some(name) = key.strip_prefix(prefix.as_bytes()) {
            let keys = labelled.unwrap_or_default().keys;
            let costs: Vec<_> = keys.iter().filter_map(|key| cost_of(index, key)).collect();
            let usage = Usage {
                bytes: costs.iter().sum(),
                entries: costs.len() as u64,
            };
            found.insert(String::from_utf8_lossy(name).into_owned(), usage);
        }
        Ok(())
    })?;
    Ok(found)
}

pub(crate) fn remove(index: &Index, namespace: &str, name: &str) -> Result<bool> {
    let key = format!("{namespace}/{name}");
    let found = index.get::<Labelled>(Table::Labels, key.as_bytes());
    index.remove(Table::Labels, key.as_bytes())?;
    index.flush().map(|()| found.is_some())
}
