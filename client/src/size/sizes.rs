//! Every byte of an output, by section, library, object and symbol. As JSON, it is what `--json` saves.

use std::{cmp::Reverse, collections::BTreeMap, path::Path};

use anyhow::{Context, Result, ensure};
use ltod_proto::{LinkRecord, SectionKind};
use ltod_shared::OUTLINED_PREFIX;
use serde::{Deserialize, Serialize};

use crate::{names, text};

// What stands in for a library where bytes have none.
const LOOSE_OBJECTS: &str = "object files";
const UNNAMED: &str = "unnamed contents";
pub const LINKERS_CODE: &str = "the linker's own code";
pub const OUTLINED: &str = "shared outlined code";
pub const METADATA: &str = "link metadata";
pub const PADDING: &str = "padding";

const CODE: &str = "__TEXT,__text";

/// Each list but `zero_fill` adds up to `total_bytes`, and has the largest first.
#[derive(Serialize, Deserialize)]
pub struct Sizes {
    pub output: String,
    pub total_bytes: u64,
    pub sections: Vec<Part>,
    /// The sections that take memory, and none of the file.
    pub zero_fill: Vec<Part>,
    pub libraries: Vec<Library>,
    pub symbols: Vec<Symbol>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    pub bytes: u64,
    pub objects: Vec<Part>,
}

#[derive(Serialize, Deserialize)]
pub struct Symbol {
    /// Demangled. In brackets for bytes that have no symbol.
    pub name: String,
    pub bytes: u64,
    pub mangled: String,
    pub section: String,
    pub library: String,
    pub object: String,
    pub lto: bool,
}

/// The library and the object that a symbol counts for.
pub fn owner<'a>(account: &'a LinkRecord, input: Option<u32>, symbol: &str) -> (&'a str, &'a str) {
    match input.and_then(|at| account.inputs.get(at as usize)) {
        Some(input) if input.archive.is_empty() => (LOOSE_OBJECTS, &input.name),
        Some(input) => (&input.archive, &input.name),
        None if symbol.starts_with(OUTLINED_PREFIX) => (OUTLINED, OUTLINED),
        None => (LINKERS_CODE, LINKERS_CODE),
    }
}

impl Sizes {
    pub fn of(output: &str, account: &LinkRecord) -> Result<Self> {
        ensure!(
            !account.sections.is_empty(),
            "the server that linked {output} was too old to keep its sizes"
        );
        let mut symbols = symbols(account);
        symbols.sort_by_key(|symbol| Reverse(symbol.bytes));
        let mut by_library = BTreeMap::<_, Vec<_>>::new();
        for symbol in &symbols {
            by_library
                .entry(&symbol.library)
                .or_default()
                .push((&symbol.object, symbol.bytes));
        }
        let library = |(name, objects): (&String, Vec<(&String, u64)>)| Library {
            name: name.clone(),
            bytes: objects.iter().map(|(_, bytes)| bytes).sum(),
            objects: summed(objects),
        };
        let mut libraries: Vec<_> = by_library.into_iter().map(library).collect();
        libraries.sort_by_key(|library| Reverse(library.bytes));
        let sections = |zeros| {
            let wanted = account
                .sections
                .iter()
                .filter(|it| (it.kind() == SectionKind::Zeros) == zeros);
            summed(wanted.map(|it| (&it.name, it.size)))
        };
        Ok(Self {
            output: output.into(),
            total_bytes: sections(false).iter().map(|section| section.bytes).sum(),
            sections: sections(false),
            zero_fill: sections(true),
            libraries,
            symbols,
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        let sizes = serde_json::from_str(&text::read(path)?);
        sizes.with_context(|| format!("{} is not what `ltoctl size --json` prints", path.display()))
    }
}

fn symbols(account: &LinkRecord) -> Vec<Symbol> {
    let code = account
        .sections
        .iter()
        .position(|it| it.name == CODE)
        .unwrap_or(usize::MAX);
    let functions = account
        .functions
        .iter()
        .map(|it| (&it.name, it.size, it.input, code, it.through_lto));
    let data = account.data.iter().map(|it| {
        (
            &it.name,
            it.size,
            Some(it.input),
            it.section as usize,
            it.through_lto,
        )
    });
    let in_file = |at: usize| {
        account
            .sections
            .get(at)
            .is_some_and(|it| it.kind() != SectionKind::Zeros)
    };
    let rows: Vec<_> = functions.chain(data).filter(|row| in_file(row.3)).collect();
    let mut left: Vec<_> = account
        .sections
        .iter()
        .map(|section| section.size)
        .collect();
    let mut symbols = Vec::new();
    for (name, (mangled, bytes, input, section, lto)) in
        names::readable(rows.iter().map(|row| &**row.0))
            .into_iter()
            .zip(rows)
    {
        let (library, object) = owner(account, input, mangled);
        left[section] = left[section].saturating_sub(bytes);
        symbols.push(Symbol {
            name: if name.is_empty() {
                "[string literals]".into()
            } else {
                name
            },
            bytes,
            mangled: mangled.clone(),
            section: account.sections[section].name.clone(),
            library: library.into(),
            object: object.into(),
            lto,
        });
    }
    for (section, bytes) in account
        .sections
        .iter()
        .zip(left)
        .filter(|(_, bytes)| *bytes > 0)
    {
        let library = match section.kind() {
            SectionKind::Contents => UNNAMED,
            SectionKind::Metadata => METADATA,
            SectionKind::Padding => PADDING,
            SectionKind::Zeros => continue,
        };
        symbols.push(Symbol {
            name: format!("[{}]", section.name),
            bytes,
            mangled: String::new(),
            section: section.name.clone(),
            library: library.into(),
            object: library.into(),
            lto: false,
        });
    }
    symbols
}

fn summed<'a>(amounts: impl IntoIterator<Item = (&'a String, u64)>) -> Vec<Part> {
    let mut sums = BTreeMap::<_, u64>::new();
    amounts
        .into_iter()
        .for_each(|(name, bytes)| *sums.entry(name).or_default() += bytes);
    let mut parts: Vec<_> = sums
        .into_iter()
        .map(|(name, bytes)| Part {
            name: name.clone(),
            bytes,
        })
        .collect();
    parts.sort_by_key(|part| Reverse(part.bytes));
    parts
}
