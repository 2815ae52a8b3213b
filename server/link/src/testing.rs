//! Options and inputs for unit tests, from a few words each.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use ltod_jobs::{ModuleSymbols, Symbol, SymbolKind};
use ltod_proto::{Flag, Job};
use ltod_shared::{Digest, ld64, wire};

use crate::{
    options::Options,
    read::{Eagerly, Entry, Inputs, Object, Particulars, contents::Contents},
};

/// Each file that a flag reads holds `list`.
pub fn options_with(line: &str, list: &'static str) -> Result<Options> {
    let line = format!("-arch arm64 -platform_version macos 11.0 11.0 -o out {line}");
    let (mut words, mut job) = (line.split_whitespace(), Job::default());
    while let Some(word) = words.next() {
        let (option, joined) = ld64::recognize(word).expect("a known option");
        let apart = words
            .by_ref()
            .take(if joined.is_some() { 0 } else { option.arity });
        job.flags.push(Flag {
            name: option.name.into(),
            values: joined.into_iter().chain(apart).map(Into::into).collect(),
            file: option.reads.map(|_| wire::blob_of(list.as_bytes())),
        });
    }
    Options::parse(&job, &|_| Ok(Bytes::from(list)))
}

pub fn options(line: &str) -> Options {
    options_with(line, "").expect("sound options")
}

/// Each file is its name and then its symbols: `?` before a reference, `~` before a weak definition.
/// A name that ends in `.bc` is bitcode, and one that starts with `lib` an archive's only member.
pub fn inputs(files: &[&str]) -> Inputs {
    let mut inputs = Inputs::default();
    for (id, file) in files.iter().enumerate() {
        let (name, symbols) = file.split_once(' ').expect("a file has symbols");
        let table = ModuleSymbols {
            symbols: symbols.split(' ').map(symbol).collect(),
            ..ModuleSymbols::default()
        };
        let is_member = name.starts_with("lib");
        inputs.entries.push(if is_member {
            Entry::Archive(id..id + 1, Eagerly::None)
        } else {
            Entry::Object(id)
        });
        inputs.objects.push(Object {
            name: name.into(),
            path: name.into(),
            member: is_member.then_some(0),
            digest: Digest::of(file.as_bytes()),
            bytes: None,
            modified: 0,
            hidden: false,
            contents: Arc::new(match name.ends_with(".bc") {
                true => Contents::Bitcode(table),
                false => Contents::Native(table, Particulars::default()),
            }),
        });
    }
    inputs
}

fn symbol(word: &str) -> Symbol {
    Symbol {
        name: word.trim_start_matches(['?', '~']).into(),
        kind: if word.starts_with('?') {
            SymbolKind::Undefined
        } else {
            SymbolKind::Defined
        },
        weak: word.starts_with('~'),
        hidden: false,
        can_be_hidden: false,
        one_definition_rule: false,
    }
}
