//! Names and identities that an edit elsewhere in the program does not change.

use std::borrow::Cow;

use bytes::Bytes;
use ltod_jobs::{GlobalKind, Traits, symbol_text};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Linking, SHARD_ALIAS_MARK, Settings,
    graph::{Graph, Id, Symbol},
};

/// A name as the linker compares it. IR has two spellings for one with an underscore.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinkName<'a> {
    has_underscore: bool,
    rest: &'a [u8],
}

impl<'a> LinkName<'a> {
    pub fn of_symbol(symbol: &'a [u8]) -> Self {
        let rest = symbol.strip_prefix(b"_");
        Self {
            has_underscore: rest.is_some(),
            rest: rest.unwrap_or(symbol),
        }
    }

    pub fn of_ir(name: &'a [u8]) -> Self {
        match name {
            [1, symbol @ ..] => Self::of_symbol(symbol),
            rest => Self {
                has_underscore: true,
                rest,
            },
        }
    }
}

/// The name that a global of this IR name has in a Mach-O symbol table.
pub fn symbol_name(name: &[u8]) -> String {
    let name = LinkName::of_ir(name);
    let underscore = if name.has_underscore { "_" } else { "" };
    [underscore, &symbol_text(name.rest)].concat()
}

/// Drops each ".123".
pub fn without_counters(name: &[u8]) -> Cow<'_, [u8]> {
    if !name.contains(&b'.') {
        return name.into();
    }
    let is_counter = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let parts = name.split(|byte| *byte == b'.').enumerate();
    let kept = parts.filter(|(at, part)| *at == 0 || !is_counter(part));
    let kept: Vec<_> = kept.map(|(_, part)| part).collect();
    kept.join(&b'.').into()
}

/// Gives each of a series of hashes an identity. Those of namesakes lie as far apart as any
/// others, or a cut would fall before each of them.
#[derive(Default)]
pub struct Identities(FxHashMap<u64, u64>);

impl Identities {
    pub fn next(&mut self, name: u64) -> u64 {
        let earlier = self.0.entry(name).or_default();
        *earlier += 1;
        match *earlier {
            1 => name,
            count => hash(&[&name.to_le_bytes(), &count.to_le_bytes()]),
        }
    }
}

fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(part).update(&[0]);
    }
    let hash = hasher.finalize();
    u64::from_le_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}

pub struct Names {
    /// Unique among the owned symbols.
    identities: Vec<u64>,
    /// Locals whose source name would capture a reference that means something else.
    displaced: FxHashSet<Id>,
    /// For `ltod_shared::is_debug_map_alias`.
    keeps_aliases: bool,
}

impl Names {
    pub fn new(graph: &Graph, settings: &Settings) -> Self {
        let owned = || graph.live.iter().filter(|id| graph[**id].is_owned());
        let ids: Vec<_> = owned().copied().collect();
        let seeds: Vec<_> = ids.par_iter().map(|id| seed(graph, *id)).collect();
        let (mut identities, mut series) = (vec![0; graph.len()], Identities::default());
        for (id, seed) in ids.into_iter().zip(seeds) {
            identities[id as usize] = series.next(seed);
        }

        // As in the merged module, an external keeps such a name, and otherwise the first local.
        let mut taken = FxHashSet::default();
        let is_displaced = |id: &Id| {
            let (symbol, name) = (&graph[*id], &graph[*id].global.name);
            let may_be_meant = symbol.is_pinned || symbol.has(Traits::LIBRARY_NAME);
            if !may_be_meant || !symbol.global.linkage.is_local() {
                return false;
            }
            match symbol.is_pinned || *without_counters(name) == name[..] {
                true => graph.has_external(name) || !taken.insert(name),
                false => true,
            }
        };
        Self {
            identities,
            displaced: owned().copied().filter(is_displaced).collect(),
            keeps_aliases: settings.for_apple_linker
                && owned().any(|id| graph[*id].has(Traits::DESCRIBED)),
        }
    }

    pub fn identity(&self, id: Id) -> u64 {
        self.identities[id as usize]
    }

    /// The name that it has in its own shard, unless that has another use for it.
    pub fn own(&self, graph: &Graph, id: Id) -> Bytes {
        let symbol = &graph[id];
        let name = match symbol.is_pinned {
            true => symbol.global.name[..].into(),
            false => stable_name(symbol),
        };
        match name {
            name if self.displaced.contains(&id) => [&name[..], b".1"].concat().into(),
            Cow::Borrowed(_) => symbol.global.name.clone(),
            Cow::Owned(name) => name.into(),
        }
    }

    /// The hidden global name by which other shards reach a local.
    pub fn shared(&self, graph: &Graph, id: Id) -> Bytes {
        let symbol = &graph[id];
        let name = stable_name(symbol);
        // Linkers give meaning to prefixes such as "_OBJC_CLASS_$_". The name may also have to
        // stand between quotes in assembly, and it comes back from the object as text.
        let tame = |byte: &u8| match byte {
            b'$' | b'"' | b'\\' | b'\n' | 0x80.. => b'_',
            _ => *byte,
        };
        let bare = name.strip_prefix(&[1]).unwrap_or(&name);
        let mut shared: Vec<_> = bare.iter().map(tame).collect();
        let kept = if self.keeps_aliases { "g" } else { "" };
        shared.extend(format!("{SHARD_ALIAS_MARK}{kept}{:016x}", self.identity(id)).bytes());
        // For `ltod_shared::is_literal_alias`.
        shared.extend(symbol.has(Traits::OBJC_LITERAL).then_some(b'L'));
        shared.into()
    }
}

fn stable_name<'a>(symbol: &Symbol<'a>) -> Cow<'a, [u8]> {
    match symbol.global.linkage.is_local() {
        true => without_counters(&symbol.global.name),
        false => symbol.global.name[..].into(),
    }
}

/// Never depends on a folder, or on the counters with which compilers number their locals.
fn seed(graph: &Graph, id: Id) -> u64 {
    let symbol = &graph[id];
    let name = stable_name(symbol);
    if !symbol.global.linkage.is_local() {
        return hash(&[&name]);
    }
    let module = &graph.modules[symbol.module as usize];
    let source = match module.linking {
        Linking::Input(..) => Some(&module.summary.source_name),
        Linking::Merged(sources) => sources.get(&symbol.global.name[..]).copied(),
    };
    let contents = match symbol.global.kind {
        GlobalKind::Variable => symbol.global.fingerprint,
        _ => 0,
    };
    let source = source.map_or(&[][..], |name| name);
    hash(&[&name, source, &contents.to_le_bytes()])
}
