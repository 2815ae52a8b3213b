//! `--why`: what became of one symbol, and the references that keep it.

use std::collections::BTreeSet;

use ltod_proto::{LinkRecord, RecordedDefinition, Root, SymbolFate, recorded_definition::Keeper};

use super::symbols::{fate_name, input_name, reason};
use crate::{names, table::printable};

const MOST_ANSWERS: usize = 10;

/// A paragraph for each symbol that `wanted` may mean.
pub fn answer(account: &LinkRecord, wanted: &str) -> Option<String> {
    let found = symbols_called(account, wanted);
    let answers = found
        .iter()
        .take(MOST_ANSWERS)
        .map(|symbol| describe(account, symbol));
    let more = (found.len() > MOST_ANSWERS)
        .then(|| format!("and {} more of that name\n", found.len() - MOST_ANSWERS));
    (!found.is_empty()).then(|| answers.chain(more).collect::<Vec<_>>().join("\n"))
}

fn symbols_called<'a>(account: &'a LinkRecord, wanted: &str) -> Vec<&'a str> {
    let all = (account.symbols.iter().map(|it| &it.name))
        .chain(account.definitions.iter().map(|it| &it.name))
        .chain(account.functions.iter().map(|it| &it.name))
        .chain(account.data.iter().map(|it| &it.name));
    let all: BTreeSet<_> = all
        .map(String::as_str)
        .filter(|name| !name.is_empty())
        .collect();
    if let Some(exact) = all.get(wanted).or(all.get(&*format!("_{wanted}"))) {
        return vec![exact];
    }
    let readable = names::readable(all.iter().copied());
    let meant = all
        .into_iter()
        .zip(readable)
        .filter(|(_, name)| names::may_mean(wanted, name));
    meant.map(|(symbol, _)| symbol).collect()
}

fn describe(account: &LinkRecord, symbol: &str) -> String {
    let mut namesakes = account.definitions.iter().filter(|it| it.name == symbol);
    let chain = namesakes
        .next()
        .map(|it| chain_to_root(account, it))
        .unwrap_or_default();
    let users = || chain.iter().skip(1).filter(|it| !it.name.is_empty());
    let mut names =
        names::readable([symbol].into_iter().chain(users().map(|it| &*it.name))).into_iter();
    let mut lines = vec![format!(
        "{}, {}.",
        names.next().unwrap_or_default(),
        fate(account, symbol, chain.first().copied())
    )];
    lines.extend(
        users().zip(names).map(|(user, name)| {
            format!("  used by {name}, from {}", input_name(account, user.input))
        }),
    );
    if let Some(root) = chain
        .last()
        .filter(|it| chain.len() > 1 || it.keeper != Some(Keeper::Root(Root::Linker.into())))
    {
        lines.push(format!(
            "  which is kept because {}",
            root_reason(account, root)
        ));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn fate(account: &LinkRecord, name: &str, definition: Option<&RecordedDefinition>) -> String {
    if let Some(symbol) = account.symbols.iter().find(|it| it.name == name) {
        let reason = match (symbol.fate(), definition) {
            (SymbolFate::Removed, Some(_)) => {
                "it was inlined or folded wherever it was used".into()
            }
            (SymbolFate::Removed, None) if !account.definitions.is_empty() => {
                "nothing that is kept uses it".into()
            }
            _ => reason(account, symbol),
        };
        return format!(
            "from {}, was {}: {reason}",
            input_name(account, Some(symbol.input)),
            fate_name(symbol.fate())
        );
    }
    let functions = account
        .functions
        .iter()
        .map(|it| (&it.name, it.input, it.through_lto, "code", "a function"));
    let data = account
        .data
        .iter()
        .map(|it| (&it.name, Some(it.input), it.through_lto, "data", "data"));
    let Some((_, input, through_lto, kind, left_as)) =
        functions.chain(data).find(|it| it.0 == name)
    else {
        return match definition.and_then(|it| it.input) {
            None => "is imported from a dynamic library".into(),
            input => format!(
                "from {}, is local, and was inlined or folded wherever it was used",
                input_name(account, input)
            ),
        };
    };
    let origin = input_name(account, input);
    let loaded_for = input
        .and_then(|at| account.inputs.get(at as usize))
        .map_or("", |it| &it.loaded_for);
    match (
        through_lto,
        names::readable([loaded_for].into_iter()).concat(),
    ) {
        (true, _) => format!("from {origin}, is local, and LTO left it as {left_as}"),
        (false, cause) if cause.is_empty() => {
            format!("from {origin}, is native {kind}, which LTO cannot touch")
        }
        (false, cause) => format!(
            "from {origin}, is native {kind}, which LTO cannot touch. That member was loaded for {cause}"
        ),
    }
}

/// Starts with the definition itself.
fn chain_to_root<'a>(
    account: &'a LinkRecord,
    from: &'a RecordedDefinition,
) -> Vec<&'a RecordedDefinition> {
    let user = |it: &&RecordedDefinition| match it.keeper? {
        Keeper::User(at) => account.definitions.get(at as usize),
        Keeper::Root(_) => None,
    };
    std::iter::successors(Some(from), user)
        .take(account.definitions.len())
        .collect()
}

fn root_reason(account: &LinkRecord, root: &RecordedDefinition) -> String {
    let is = |kind: Root| root.keeper == Some(Keeper::Root(kind.into()));
    match account.symbols.iter().find(|it| it.name == root.name) {
        _ if is(Root::Initializer) => "it runs when the program starts or ends".into(),
        Some(symbol)
            if is(Root::Linker)
                && !matches!(
                    symbol.fate(),
                    SymbolFate::Removed | SymbolFate::Internalized
                ) =>
        {
            reason(account, symbol)
        }
        _ => "it is marked as used, or the runtime or assembly may use it".into(),
    }
}
