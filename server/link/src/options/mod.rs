//! What a job's flags mean to the pipeline.

mod flags;
mod lto;
mod patterns;
mod target;
#[cfg(test)]
mod tests;
mod wildcards;

use anyhow::Result;
use ltod_proto::Job;

pub use flags::{Flag, Flags};
pub use lto::{Folding, LtoOptions, Merging};
use ltod_shared::ld64::flag;
pub use patterns::{Exports, Patterns, entries};
pub use target::{Target, parse_version};

use crate::error::failed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Executable,
    Dylib,
    Bundle,
    Relocatable,
}

/// `-alias`: one more name for a symbol.
pub struct Alias {
    pub target: String,
    pub name: String,
}

pub struct Options {
    pub flags: Flags,
    pub working_directory: String,
    /// `-o`, as typed.
    pub output: String,
    pub kind: Kind,
    pub target: Target,
    /// Symbols that the command line refers to.
    pub roots: Vec<String>,
    pub aliases: Vec<Alias>,
    pub exports: Exports,
    pub lto: LtoOptions,
    /// The client's linker finishes.
    pub finish_locally: bool,
    /// Where to keep generated code that has debug info, unless a flag says.
    pub default_lto_path: Option<String>,
}

impl Options {
    pub fn parse(job: &Job, read: &flags::ReadBlob) -> Result<Self> {
        let flags = Flags::check(job, read)?;
        let missing = |name| failed(format!("{name} is missing"));
        let required = |name| flags.last(name).ok_or_else(|| missing(name));
        let platform = flags.named(flag::PLATFORM_VERSION).next();
        let platform = &platform
            .ok_or_else(|| missing(flag::PLATFORM_VERSION))?
            .values;
        let kind = match flags.last_of(&[flag::EXECUTE, flag::DYLIB, flag::BUNDLE, flag::R]) {
            Some(flag::DYLIB) => Kind::Dylib,
            Some(flag::BUNDLE) => Kind::Bundle,
            Some(flag::R) => Kind::Relocatable,
            _ => Kind::Executable,
        };
        let (aliases, exports) = (aliases(&flags)?, exports(&flags)?);
        Ok(Self {
            working_directory: job.working_directory.clone(),
            output: required(flag::O)?.to_owned(),
            kind,
            target: Target::new(required(flag::ARCH)?, &platform[0], &platform[1])?,
            roots: roots(&flags, kind, &aliases, &exports),
            aliases,
            exports,
            lto: LtoOptions::parse(
                &flags,
                job.tuning.unwrap_or_default(),
                job.finish_locally && !job.is_trial,
            )?,
            default_lto_path: Some(job.default_lto_path.clone())
                .filter(|it| !it.is_empty() && !flags.has(flag::CAPITAL_S)),
            finish_locally: job.finish_locally,
            flags,
        })
    }

    pub fn is_flat(&self) -> bool {
        self.flags
            .last_of(&[flag::FLAT_NAMESPACE, flag::TWOLEVEL_NAMESPACE])
            == Some(flag::FLAT_NAMESPACE)
    }

    pub fn has(&self, flag: flag::Name) -> bool {
        self.flags.has(flag)
    }
}

fn roots(flags: &Flags, kind: Kind, aliases: &[Alias], exports: &Exports) -> Vec<String> {
    let entry = (kind == Kind::Executable).then(|| flags.last(flag::E).unwrap_or("_main"));
    let exported = match exports {
        Exports::Only(patterns) => &patterns.literals[..],
        Exports::AllBut(_) => &[],
    };
    let aliased = aliases.iter().map(|alias| alias.target.as_str());
    (entry.into_iter())
        .chain(flags.values(flag::U))
        .chain(flags.values(flag::INIT))
        .chain(aliased)
        .chain(exported.iter().map(String::as_str))
        .map(Into::into)
        .collect()
}

fn aliases(flags: &Flags) -> Result<Vec<Alias>> {
    let alias = |target: &str, name: &str| Alias {
        target: target.to_owned(),
        name: name.to_owned(),
    };
    let given = flags.named(flag::ALIAS).map(|flag| &flag.values);
    let mut aliases: Vec<_> = given.map(|values| alias(&values[0], &values[1])).collect();
    for list in flags.named(flag::ALIAS_LIST) {
        for entry in patterns::entries(&list.contents) {
            let [target, name] = entry.split_whitespace().collect::<Vec<_>>()[..] else {
                let path = &list.values[0];
                return Err(failed(format!(
                    "{path}: expected a symbol and its alias, not '{entry}'"
                )));
            };
            aliases.push(alias(target, name));
        }
    }
    Ok(aliases)
}

fn exports(flags: &Flags) -> Result<Exports> {
    let (single, list) = (flag::EXPORTED_SYMBOL, flag::EXPORTED_SYMBOLS_LIST);
    if flags
        .last_of(&[single, list, flag::NO_EXPORTED_SYMBOLS])
        .is_some()
    {
        return Patterns::new(flags.symbols(single, list)).map(Exports::Only);
    }
    let unexported = flags.symbols(flag::UNEXPORTED_SYMBOL, flag::UNEXPORTED_SYMBOLS_LIST);
    Patterns::new(unexported).map(Exports::AllBut)
}
