//! What changed in the source, and how that reached each shard that was compiled.

use std::collections::{BTreeMap, HashSet};

use ltod_proto::{LinkRecord, RecordedDefinition, RecordedShard};
use serde::Serialize;

use super::symbols::input_name;
use crate::names;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Flag,
    Profile,
    ModuleFlags,
    Type,
    Function,
    Variable,
}

#[derive(Serialize)]
pub struct Cause {
    pub kind: Kind,
    pub name: String,
    /// As it is mangled. Empty but for a function or a variable.
    pub symbol: String,
    pub input: Option<String>,
    pub is_new: bool,
    pub shards: Vec<Reached>,
}

#[derive(Serialize)]
pub struct Reached {
    pub shard: String,
    pub how: &'static str,
}

/// With the number of compiled shards that none of them reached. `flags` are those that came or went.
pub fn between(old: &LinkRecord, new: &LinkRecord, flags: &[&str]) -> (Vec<Cause>, usize) {
    let compiled: Vec<_> = new.shards.iter().filter(|shard| !shard.cached).collect();
    let mut causes = Vec::from_iter(of_all_modules(old, new, &compiled));
    causes.extend(types(old, &compiled));
    causes.extend(definitions(old, new, &compiled));
    causes.extend(thin_functions(old, &compiled));
    let readable = names::readable(causes.iter().map(|cause| &*cause.name));
    causes
        .iter_mut()
        .zip(readable)
        .for_each(|(cause, name)| cause.name = name);
    causes.sort_by_key(|cause| {
        (
            cause.kind.min(Kind::Function),
            cause.is_new,
            std::cmp::Reverse(cause.shards.len()),
        )
    });
    let explained: HashSet<_> = causes
        .iter()
        .flat_map(|cause| &cause.shards)
        .map(|it| &it.shard)
        .collect();
    let others = compiled
        .iter()
        .map(|shard| reached(shard, "has no other reason to differ"));
    let others: Vec<_> = others.filter(|it| !explained.contains(&it.shard)).collect();
    if others.is_empty() || flags.is_empty() {
        return (causes, others.len());
    }
    causes.insert(0, Cause::new(Kind::Flag, &flags.join(", "), others));
    (causes, 0)
}

impl Cause {
    fn new(kind: Kind, name: &str, shards: Vec<Reached>) -> Self {
        let symbol = if kind >= Kind::Function { name } else { "" };
        Self {
            kind,
            name: name.into(),
            symbol: symbol.into(),
            input: None,
            is_new: false,
            shards,
        }
    }

    pub fn sentence(&self) -> String {
        let kind = match self.kind {
            Kind::Flag | Kind::Profile | Kind::ModuleFlags => "",
            Kind::Type => "type ",
            Kind::Function => "function ",
            Kind::Variable => "variable ",
        };
        let mut ways = BTreeMap::<_, Vec<_>>::new();
        self.shards
            .iter()
            .for_each(|it| ways.entry(it.how).or_default().push(&*it.shard));
        let way = |(how, shards): (&str, Vec<&str>)| match shards[..] {
            [only] => format!("; {only} {how}"),
            [first, ..] => format!("; {first} {how}, like {} more", shards.len() - 1),
            [] => String::new(),
        };
        let place = self
            .input
            .as_ref()
            .map(|input| format!(", in {input},"))
            .unwrap_or_default();
        let what = if self.is_new { "is new" } else { "changed" };
        format!(
            "{kind}{}{place} {what}{}",
            self.name,
            ways.into_iter().map(way).collect::<String>()
        )
    }
}

fn reached(shard: &RecordedShard, how: &'static str) -> Reached {
    Reached {
        shard: shard
            .span
            .as_ref()
            .map(|span| span.name.clone())
            .unwrap_or_default(),
        how,
    }
}

fn of_all_modules(
    old: &LinkRecord,
    new: &LinkRecord,
    compiled: &[&RecordedShard],
) -> Option<Cause> {
    let (kind, name) = match () {
        () if old.definitions.is_empty() || new.definitions.is_empty() => return None,
        () if old.profile != new.profile => (
            Kind::Profile,
            "the profile that the bitcode was compiled with",
        ),
        () if old.module_flags != new.module_flags => (
            Kind::ModuleFlags,
            "a compiler flag that holds for a whole module",
        ),
        () => return None,
    };
    Some(Cause::new(
        kind,
        name,
        compiled
            .iter()
            .map(|shard| reached(shard, "depends on it"))
            .collect(),
    ))
}

fn types(old: &LinkRecord, compiled: &[&RecordedShard]) -> Vec<Cause> {
    let (before, names): (HashSet<_>, HashSet<_>) =
        old.types.iter().map(|id| (*id, id >> 32)).unzip();
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for shard in compiled {
        let own = shard
            .types
            .iter()
            .filter(|(id, _)| names.contains(&(*id >> 32)) && !before.contains(id));
        for name in HashSet::<_>::from_iter(own.map(|(_, name)| name)) {
            changed
                .entry(name)
                .or_default()
                .push(reached(shard, "describes it"));
        }
    }
    changed
        .into_iter()
        .map(|(name, shards)| Cause::new(Kind::Type, name, shards))
        .collect()
}

fn definitions(old: &LinkRecord, new: &LinkRecord, compiled: &[&RecordedShard]) -> Vec<Cause> {
    let before: HashSet<_> = old
        .definitions
        .iter()
        .map(|it| (&it.name, it.mark))
        .collect();
    let names: HashSet<_> = old.definitions.iter().map(|it| &it.name).collect();
    let has_changed = |it: &RecordedDefinition| {
        it.input.is_some() && !before.is_empty() && !before.contains(&(&it.name, it.mark))
    };
    let cause = |it: &RecordedDefinition| Cause {
        input: Some(input_name(new, it.input).into()),
        is_new: !names.contains(&it.name),
        ..Cause::new(
            if it.is_function {
                Kind::Function
            } else {
                Kind::Variable
            },
            &it.name,
            Vec::new(),
        )
    };
    let changed = (0..)
        .zip(&new.definitions)
        .filter(|(_, it)| has_changed(it));
    let mut causes: BTreeMap<u32, _> = changed.map(|(at, it)| (at, cause(it))).collect();
    for shard in compiled {
        let holds = |list: &[u32]| list.iter().any(|at| causes.contains_key(at));
        // A mere reference explains a shard only where nothing else does.
        let references = if holds(&shard.defines) || holds(&shard.copies) {
            &[][..]
        } else {
            &shard.refers_to
        };
        for (list, how) in [
            (&shard.defines[..], "defines it"),
            (&shard.copies, "has a copy to inline or fold"),
            (references, "refers to it, and is told what holds for it"),
        ] {
            for at in list {
                causes
                    .entry(*at)
                    .and_modify(|cause| cause.shards.push(reached(shard, how)));
            }
        }
    }
    causes.into_values().collect()
}

/// ThinLTO's shards show only their functions after importing.
fn thin_functions(old: &LinkRecord, compiled: &[&RecordedShard]) -> Vec<Cause> {
    let before: HashSet<_> = old
        .shards
        .iter()
        .flat_map(|shard| &shard.functions)
        .collect();
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for shard in compiled {
        for (name, _) in shard.functions.iter().filter(|it| !before.contains(it)) {
            changed
                .entry(name)
                .or_default()
                .push(reached(shard, "defines or imports it"));
        }
    }
    changed
        .into_iter()
        .map(|(name, shards)| Cause::new(Kind::Function, name, shards))
        .collect()
}
