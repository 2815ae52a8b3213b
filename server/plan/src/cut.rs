//! Cutting a sequence into runs that an edit disturbs only nearby.

pub struct Item<T> {
    pub value: T,
    pub identity: u64,
    pub weight: u64,
}

/// Cuts before the item with the least identity, again and again, until each run is light enough.
/// Where the cuts fall depends on names alone, so an edit can only split or join the runs around
/// it, and an item heavier than the limit stands alone.
pub fn cut<T>(items: &[Item<T>], limit: u64) -> Vec<&[Item<T>]> {
    let (mut runs, mut pending) = (Vec::new(), vec![items]);
    while let Some(run) = pending.pop() {
        let weight: u64 = run.iter().map(|item| item.weight).sum();
        match (1..run.len()).min_by_key(|at| run[*at].identity) {
            Some(at) if weight > limit => pending.extend([&run[at..], &run[..at]]),
            _ => runs.extend((!run.is_empty()).then_some(run)),
        }
    }
    runs
}

pub fn name_of<T>(kind: &str, run: &[Item<T>]) -> String {
    format!("{kind}-{:016x}", run[0].identity)
}
