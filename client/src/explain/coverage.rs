//! How much of the program's code went through LTO, by library.

use std::{cmp::Reverse, collections::BTreeMap};

use ltod_proto::{LinkRecord, RecordedFunction};
use serde::Serialize;

use crate::size::{LINKERS_CODE as LINKER, OUTLINED, owner};

/// Bytes of `__text`.
#[derive(Serialize)]
pub struct Coverage {
    pub lto_bytes: u64,
    pub native_bytes: u64,
    /// The most native code first.
    pub libraries: Vec<Library>,
}

#[derive(Default, Serialize)]
pub struct Library {
    pub name: String,
    pub lto_bytes: u64,
    pub native_bytes: u64,
    /// What would bring its native code into LTO.
    pub advice: Option<&'static str>,
    /// The largest first.
    pub objects: Vec<Object>,
}

#[derive(Serialize)]
pub struct Object {
    pub name: String,
    pub bytes: u64,
    pub lto: bool,
}

impl Coverage {
    pub fn of(account: &LinkRecord) -> Self {
        let mut by_library = BTreeMap::<&str, Vec<(&str, &RecordedFunction)>>::new();
        for function in &account.functions {
            let (library, object) = owner(account, function.input, &function.name);
            by_library
                .entry(library)
                .or_default()
                .push((object, function));
        }
        let libraries = by_library
            .iter()
            .map(|(name, functions)| Library::of(name, functions));
        let mut libraries: Vec<_> = libraries.collect();
        libraries.sort_by_key(|library| Reverse((library.native_bytes, library.lto_bytes)));
        Self {
            lto_bytes: libraries.iter().map(|library| library.lto_bytes).sum(),
            native_bytes: libraries.iter().map(|library| library.native_bytes).sum(),
            libraries,
        }
    }

    pub fn percent(&self) -> f64 {
        100.0 * self.lto_bytes as f64 / (self.lto_bytes + self.native_bytes).max(1) as f64
    }
}

impl Library {
    fn of(name: &str, functions: &[(&str, &RecordedFunction)]) -> Self {
        let mut sizes = BTreeMap::<_, u64>::new();
        for (object, function) in functions {
            *sizes.entry((*object, function.through_lto)).or_default() += function.size;
        }
        let objects = sizes.into_iter().map(|((name, lto), bytes)| Object {
            name: name.to_owned(),
            bytes,
            lto,
        });
        let mut objects: Vec<_> = objects.collect();
        objects.sort_by_key(|object| Reverse(object.bytes));
        let bytes = |lto| {
            objects
                .iter()
                .filter(|object| object.lto == lto)
                .map(|object| object.bytes)
                .sum()
        };
        let mut native = functions
            .iter()
            .map(|(_, function)| function)
            .filter(|function| !function.through_lto)
            .peekable();
        let advice = (native.peek().is_some() && ![LINKER, OUTLINED].contains(&name))
            .then(|| advice(name, native.map(|function| &*function.name)));
        Self {
            name: name.to_owned(),
            lto_bytes: bytes(true),
            native_bytes: bytes(false),
            advice,
            objects,
        }
    }
}

/// The flag depends on the compiler, which shows in how most of the names are mangled.
fn advice<'a>(library: &str, functions: impl Iterator<Item = &'a str>) -> &'static str {
    let (mut rust, mut swift, mut other) = (0, 0, 0);
    for name in functions {
        match name {
            _ if name.starts_with("_$s") => swift += 1,
            _ if is_rust(name) => rust += 1,
            _ => other += 1,
        }
    }
    if library.ends_with(".rlib") || rust > other {
        "compile with -Clinker-plugin-lto"
    } else if swift > other {
        "compile with -lto=llvm-full"
    } else {
        "compile with -flto"
    }
}

/// Rust's older mangling is C++'s, with a hash as the last part of the path.
fn is_rust(name: &str) -> bool {
    let hash = name
        .rsplit_once("17h")
        .and_then(|(_, rest)| rest.strip_suffix('E'));
    name.starts_with("__R") || hash.is_some_and(|hash| hash.len() == 16)
}
