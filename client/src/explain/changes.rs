//! Why a link was not a hit: what differs from the previous link of the same output.

use std::collections::{BTreeMap, BTreeSet};

use ltod_proto::LinkRecord;
use serde::Serialize;

use super::causes::{self, Cause, Kind};

#[derive(Default, Serialize)]
pub struct Changes {
    pub toolchain: bool,
    pub flags_added: Vec<String>,
    pub flags_removed: Vec<String>,
    pub inputs_changed: Vec<String>,
    pub inputs_added: Vec<String>,
    pub inputs_removed: Vec<String>,
    /// The same flags and inputs, in another order.
    pub reordered: bool,
    pub causes: Vec<Cause>,
    /// The symbols of those that are functions.
    pub functions_changed: Vec<String>,
    /// Recompiled shards that no cause reached. Their debug info, neighbours or callees differ.
    pub other_shards: usize,
}

impl Changes {
    pub fn between(old: &LinkRecord, new: &LinkRecord) -> Self {
        let (old_inputs, new_inputs) = (inputs(old), inputs(new));
        let differs = |name: &&&str| {
            old_inputs
                .get(**name)
                .is_some_and(|old| *old != new_inputs[**name])
        };
        let mut changes = Self {
            toolchain: old.toolchain != new.toolchain,
            flags_added: only_in(&new.flags, &old.flags),
            flags_removed: only_in(&old.flags, &new.flags),
            inputs_changed: new_inputs
                .keys()
                .filter(differs)
                .map(ToString::to_string)
                .collect(),
            inputs_added: only_in(new_inputs.keys(), old_inputs.keys()),
            inputs_removed: only_in(old_inputs.keys(), new_inputs.keys()),
            ..Self::default()
        };
        changes.reordered =
            changes.by_heading().is_empty() && (old.flags != new.flags || old.inputs != new.inputs);
        let flags = changes
            .flags_added
            .iter()
            .chain(&changes.flags_removed)
            .map(String::as_str);
        let flags: Vec<_> = flags
            .chain(changes.toolchain.then_some("the toolchain"))
            .collect();
        (changes.causes, changes.other_shards) = causes::between(old, new, &flags);
        let functions = changes
            .causes
            .iter()
            .filter(|cause| cause.kind == Kind::Function);
        changes.functions_changed = functions.map(|cause| cause.symbol.clone()).collect();
        changes
    }

    /// What made the link miss, as headings with their items.
    pub fn by_heading(&self) -> Vec<(&'static str, Vec<String>)> {
        let causes = self.causes.iter().map(Cause::sentence).collect();
        let lists = [
            ("Flags added", &self.flags_added),
            ("Flags removed", &self.flags_removed),
            ("Inputs changed", &self.inputs_changed),
            ("Inputs added", &self.inputs_added),
            ("Inputs removed", &self.inputs_removed),
            ("What changed, and the shards that it reached", &causes),
        ];
        let facts = [
            ("The server's toolchain changed", self.toolchain),
            ("The order of inputs or flags changed", self.reordered),
        ];
        let facts = facts
            .into_iter()
            .filter(|fact| fact.1)
            .map(|fact| (fact.0, Vec::new()));
        let lists = lists.into_iter().filter(|list| !list.1.is_empty());
        facts
            .chain(lists.map(|(heading, items)| (heading, items.clone())))
            .collect()
    }
}

/// Members of one archive may share a name, so a name has a list of fingerprints.
fn inputs(account: &LinkRecord) -> BTreeMap<&str, Vec<u64>> {
    let mut inputs = BTreeMap::<_, Vec<_>>::new();
    for input in &account.inputs {
        inputs
            .entry(&*input.name)
            .or_default()
            .push(input.fingerprint);
    }
    inputs
}

fn only_in<T: Ord + ToString>(
    these: impl IntoIterator<Item = T>,
    others: impl IntoIterator<Item = T>,
) -> Vec<String> {
    let others: BTreeSet<_> = others.into_iter().collect();
    let only = these.into_iter().filter(|item| !others.contains(item));
    only.map(|item| item.to_string()).collect()
}
