//! What all callers pass to a function whose every call is known.

use ltod_jobs::{Passed, Slot};
use rustc_hash::FxHashMap;

use crate::{
    graph::{Graph, Id, KEPT, Symbol},
    view::{Role, Seen},
};

type Parameter = (Id, u8);

#[derive(Clone, Copy, PartialEq)]
enum Values {
    Between(i64, i64),
    Any,
}

/// A parameter that is not in it gets nothing but poison.
pub struct Arguments {
    values: FxHashMap<Parameter, Values>,
    /// For each symbol: the parameters of which something can be said.
    known: Vec<u64>,
}

fn has_known_callers(symbol: &Symbol) -> bool {
    symbol.is_live
        && symbol.is_owned()
        && symbol.linkage.is_local()
        && !symbol.is_address_taken
        && !symbol.is_pinned
        && !symbol.has(KEPT)
}

impl Arguments {
    pub fn infer(graph: &Graph) -> Self {
        let mut arguments = Self {
            values: FxHashMap::default(),
            known: vec![0; graph.len()],
        };
        let mentions = || {
            let pairs = (0..graph.len() as Id).map(|mention| (mention, graph.meaning(mention)));
            pairs.filter(|(_, callee)| has_known_callers(&graph[*callee]))
        };
        for (_, callee) in mentions() {
            arguments.known[callee as usize] = graph[callee].global.parameters.plain;
        }
        // A call through another prototype, or through an alias, may pass anything anywhere.
        for (mention, callee) in mentions() {
            let (mention, definition) = (graph[mention].global, graph[callee].global);
            if (mention.kind, mention.fingerprint) != (definition.kind, definition.fingerprint) {
                arguments.known[callee as usize] = 0;
            }
        }
        let mut varied = vec![0; graph.len()];
        for (mention, callee) in mentions() {
            varied[callee as usize] |= graph[mention].global.parameters.varied;
        }

        let mut news = Vec::new();
        let mut handed_on = FxHashMap::<Parameter, Vec<Parameter>>::default();
        for (mention, callee) in mentions() {
            let symbol = &graph[mention];
            for &(index, passed) in &symbol.global.parameters.passed {
                let to = (callee, index);
                match passed {
                    Passed::Range(low, high) => news.push((to, Values::Between(low, high))),
                    Passed::Parameter(caller, own) => {
                        let caller = graph.id(symbol.module, caller);
                        let open = arguments.known[caller as usize] & !varied[caller as usize];
                        if open >> own & 1 == 1 {
                            handed_on.entry((caller, own)).or_default().push(to);
                        } else if graph[caller].is_live {
                            news.push((to, Values::Any));
                        }
                    }
                }
            }
        }
        while let Some((to, values)) = news.pop() {
            let before = arguments.values.get(&to).copied();
            let after = before.map_or(values, |before| before.with(values));
            if before != Some(after) {
                arguments.values.insert(to, after);
                let onward = handed_on.get(&to).into_iter().flatten();
                news.extend(onward.map(|next| (*next, after)));
            }
        }
        let is_open = |(callee, index): &Parameter| varied[*callee as usize] >> index & 1 == 0;
        arguments.values.retain(|parameter, _| is_open(parameter));
        arguments
    }

    /// Only its own shard hears of a range, which any caller can change.
    pub fn tell(&self, symbol: &Symbol, seen: &Seen, slot: &mut Slot) {
        let known = self.known[seen.id as usize];
        slot.ignored = known & symbol.global.parameters.unused;
        let read = known & !slot.ignored;
        for index in (0..(u64::BITS - read.leading_zeros()) as u8).filter(|at| read >> at & 1 == 1)
        {
            let Some(&Values::Between(low, high)) = self.values.get(&(seen.id, index)) else {
                continue;
            };
            slot.ignored |= u64::from(low == high) << index;
            if seen.role == Role::Owned || (seen.role == Role::Imported && low == high) {
                slot.ranges.push((index, (low, high)));
            }
        }
    }
}

impl Values {
    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Between(a, b), Self::Between(c, d)) => Self::Between(a.min(c), b.max(d)),
            _ => Self::Any,
        }
    }
}
