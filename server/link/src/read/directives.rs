//! `$ld$…` symbols, with which a library changes its interface for older systems.

use rustc_hash::FxHashSet;

use super::dylib::{Export, ExportKind};
use crate::options::{Target, parse_version};

const PREFIX: &str = "$ld$";

#[derive(Default)]
pub struct Directives {
    hidden: FxHashSet<String>,
    /// Symbols that only a directive exports.
    pub added: Vec<Export>,
    /// Directives that rename the library, or move the symbol beside them to another library.
    /// The emitter applies these.
    pub renames: Vec<(String, Option<String>)>,
}

impl Directives {
    /// A library that is folded into another cannot rename it: `may_rename` is false for those.
    pub fn read(&mut self, exports: &[Export], may_rename: bool, target: &Target) {
        for export in exports {
            let directive = export.name.strip_prefix(PREFIX);
            let Some((action, rest)) = directive.and_then(|text| text.split_once('$')) else {
                continue;
            };
            match (action, for_target(rest, target)) {
                ("hide", Some(symbol)) => drop(self.hidden.insert(symbol.to_owned())),
                ("add", Some(symbol)) => self.add(symbol),
                ("install_name", Some(_)) if may_rename => {
                    self.renames.push((export.name.clone(), None));
                }
                ("previous", _) => match moved_symbol(rest, target) {
                    Some("") if may_rename => self.renames.push((export.name.clone(), None)),
                    Some("") | None => {}
                    Some(symbol) => {
                        self.add(symbol);
                        (self.renames).push((export.name.clone(), Some(symbol.to_owned())));
                    }
                },
                _ => {}
            }
        }
    }

    fn add(&mut self, symbol: &str) {
        self.added.push(Export {
            name: symbol.to_owned(),
            kind: ExportKind::Plain,
        });
    }

    pub fn hides(&self, name: &str) -> bool {
        name.starts_with(PREFIX) || (!self.hidden.is_empty() && self.hidden.contains(name))
    }
}

/// The `value` of `os10.4$value`, unless it is for another deployment target.
fn for_target<'a>(text: &'a str, target: &Target) -> Option<&'a str> {
    let Some(conditional) = text.strip_prefix("os") else {
        return Some(text);
    };
    let (version, value) = conditional.split_once('$')?;
    (parse_version(version)? == target.minimum).then_some(value)
}

/// The symbol of `name$version$platform$from$until$symbol$`, if the target is in that range.
fn moved_symbol<'a>(text: &'a str, target: &Target) -> Option<&'a str> {
    let [_, _, platform, from, until, symbol] = text.splitn(6, '$').collect::<Vec<_>>()[..] else {
        return None;
    };
    let applies = platform.parse() == Ok(target.platform.number)
        && (parse_version(from)?..parse_version(until)?).contains(&target.minimum);
    applies.then(|| symbol.strip_suffix('$').unwrap_or(symbol))
}
