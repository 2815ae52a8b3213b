//! What holds for the whole program, and no single module can know. Each fact becomes a trait.

use ltod_jobs::{GlobalKind, Manner, Traits};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, KEPT, Symbol};

/// Assembly must have pinned its symbols by now.
pub fn infer(graph: &mut Graph) {
    for at in 0..graph.live.len() {
        let id = graph.live[at];
        let symbol = &mut graph[id];
        let is_ours_alone = symbol.linkage.is_local() && !symbol.is_pinned && !symbol.has(KEPT);
        if is_ours_alone && is_never_written(symbol) {
            symbol.traits |= Traits::CONSTANT;
        }
        if is_ours_alone && symbol.is_function() && !symbol.is_address_taken {
            symbol.traits |= Traits::UNNAMED_ADDRESS;
        }
    }
    infer_no_return(graph);
    infer_no_unwind(graph);
}

fn is_never_written(variable: &Symbol) -> bool {
    variable.global.kind == GlobalKind::Variable
        && (variable.traits).contains(Traits::ONLY_READ | Traits::PLAIN_DATA)
        && !variable.has(Traits::IN_SECTION)
}

/// Another definition of a weak function may do what this one does not.
fn is_known_function(symbol: &Symbol) -> bool {
    symbol.is_function() && symbol.is_owned() && symbol.linkage.is_exact()
}

fn infer_no_return(graph: &mut Graph) {
    let callers = callers(graph, Manner::PRECEDES_RETURN);
    let seeds = callers.keys().copied();
    let mut news: Vec<_> = seeds
        .filter(|id| graph[*id].has(Traits::NO_RETURN))
        .collect();
    while let Some(callee) = news.pop() {
        for &caller in callers.get(&callee).into_iter().flatten() {
            if !graph[caller].has(Traits::NO_RETURN) {
                graph[caller].traits |= Traits::NO_RETURN;
                news.push(caller);
            }
        }
    }
}

/// Starts from the hope that nothing unwinds, so that recursion alone is no cause.
fn infer_no_unwind(graph: &mut Graph) {
    let callers = callers(graph, Manner::MAY_UNWIND);
    let mut unwinding = Vec::new();
    for at in 0..graph.live.len() {
        let id = graph.live[at];
        let symbol = &mut graph[id];
        if is_known_function(symbol) && !symbol.has(Traits::UNWINDS_ITSELF) {
            symbol.traits |= Traits::NO_UNWIND;
        } else if !symbol.has(Traits::NO_UNWIND) {
            unwinding.push(id);
        }
    }
    while let Some(callee) = unwinding.pop() {
        for &caller in callers.get(&callee).into_iter().flatten() {
            let symbol = &mut graph[caller];
            if symbol.has(Traits::NO_UNWIND) && !symbol.global.traits.contains(Traits::NO_UNWIND) {
                symbol.traits.remove(Traits::NO_UNWIND);
                unwinding.push(caller);
            }
        }
    }
}

/// The known functions that call each symbol in this manner.
fn callers(graph: &Graph, manner: Manner) -> FxHashMap<Id, Vec<Id>> {
    let mut callers = FxHashMap::<_, Vec<_>>::default();
    for &caller in &graph.live {
        if is_known_function(&graph[caller]) {
            for edge in graph.uses(caller).filter(|it| it.manner.contains(manner)) {
                callers.entry(edge.to).or_default().push(caller);
            }
        }
    }
    callers
}
