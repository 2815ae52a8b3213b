//! What is in a linked Mach-O file, as LLVM's tools and the `object` crate read it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use object::{Object, ObjectSection};
use regex::Regex;

use crate::{Run, toolchain};

pub struct MachO {
    path: PathBuf,
}

/// A defined symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    /// As in `__TEXT,__text`.
    pub section: String,
    pub external: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// As in `__TEXT,__text`.
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// Empty for zero-filled sections.
    pub data: Vec<u8>,
}

/// What `__unwind_info` offers for a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    Nothing,
    Frame,
    /// The function also has a table of landing pads.
    FrameAndHandlers,
}

/// An `N_OSO` entry: where a debugger finds an object's DWARF.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugMapEntry {
    pub path: String,
    pub timestamp: u64,
}

impl MachO {
    pub fn open(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The defined symbols, in address order.
    pub fn symbols(&self) -> Vec<Symbol> {
        let listing = self.dump("llvm-nm", &["-m", "-n", "--defined-only"]);
        let pattern = r"(?m)^(\w+) \((\S+)\) (.*?external(?: automatically hidden)?)(?: \(was a private external\))?(?: \[[^\]]*\])* (.*)$";
        captures(pattern, &listing)
            .into_iter()
            .map(|[address, section, scope, name]| Symbol {
                name: name.to_owned(),
                address: hex(address),
                section: section.to_owned(),
                external: !scope.contains("non-external"),
            })
            .collect()
    }

    #[track_caller]
    pub fn address_of(&self, name: &str) -> u64 {
        let symbol = self.symbols().into_iter().find(|s| s.name == name);
        let symbol = symbol.unwrap_or_else(|| panic!("no {name} in {}", self.path.display()));
        symbol.address
    }

    /// The names of the functions in `__text`, sorted. A name appears once for each definition.
    pub fn functions(&self) -> Vec<String> {
        let mut names: Vec<_> = self.function_symbols().map(|s| s.name).collect();
        names.sort();
        names
    }

    /// The export trie's names, each followed by its flags if any, as in `_f [weak_def]`.
    pub fn exports(&self) -> BTreeSet<String> {
        let listing = self.objdump("--exports-trie");
        let entries = captures(r"(?m)^(?:0x\w+ +|\[re-export\] )(.*)$", &listing);
        entries.into_iter().map(|[e]| e.to_owned()).collect()
    }

    /// Undefined symbols and where they come from: `libSystem` or `dynamic`, then ` weak` if so.
    pub fn imports(&self) -> BTreeMap<String, String> {
        let listing = self.dump("llvm-nm", &["-m", "-u"]);
        let pattern = r"(?m)\(undefined\) (weak |)external (\S+)(?: \((?:from )?|)([^\s)]*)";
        captures(pattern, &listing)
            .into_iter()
            .map(|[weak, name, from]| {
                let from = if from == "dynamically" {
                    "dynamic"
                } else {
                    from
                };
                (name.to_owned(), format!("{from} {weak}").trim().to_owned())
            })
            .collect()
    }

    /// The load commands in order, each with the name or path it holds: `LC_RPATH @loader_path`.
    pub fn load_commands(&self) -> Vec<String> {
        let listing = self.objdump("--private-headers");
        let detail =
            Regex::new(r"(?m)^ *(?:segname|name|path|platform) (.*?)(?: \(offset \d+\))?$");
        let detail = detail.expect("a valid pattern");
        let describe = |command: &str| {
            let kind = command.split_whitespace().nth(2).expect("N cmd KIND");
            match detail.captures(command) {
                Some(found) => format!("{kind} {}", &found[1]),
                None => kind.to_owned(),
            }
        };
        let commands = listing.split("\nLoad command ").skip(1);
        commands.map(describe).collect()
    }

    pub fn sections(&self) -> Vec<Section> {
        let bytes = fs::read(&self.path).expect("the Mach-O file exists");
        let file = object::File::parse(&*bytes).expect("a Mach-O file");
        let read = |section: object::Section| -> object::Result<Section> {
            let segment = section.segment_name()?.unwrap_or_default();
            Ok(Section {
                name: format!("{segment},{}", section.name()?),
                address: section.address(),
                size: section.size(),
                data: section.data()?.to_vec(),
            })
        };
        let sections: object::Result<_> = file.sections().map(read).collect();
        sections.expect("well-formed sections")
    }

    /// The section called `name`, with or without its segment: `__text` or `__TEXT,__text`.
    pub fn section(&self, name: &str) -> Option<Section> {
        let suffix = format!(",{name}");
        let mut sections = self.sections().into_iter();
        sections.find(|section| section.name == name || section.name.ends_with(&suffix))
    }

    /// Each function's entry in `__unwind_info`.
    pub fn unwind_coverage(&self) -> BTreeMap<String, Unwind> {
        const HAS_LSDA: u64 = 0x4000_0000;
        let listing = self.objdump("--unwind-info");
        let pattern = r"function offset=0x(\w+), encoding(?:\[\d+\])?=0x(\w+)";
        let encodings: BTreeMap<_, _> = captures(pattern, &listing)
            .into_iter()
            .map(|[offset, encoding]| (hex(offset), hex(encoding)))
            .collect();
        let entry = |function: Symbol| {
            // Offsets are from the header, which an executable has at 4 GiB.
            let offset = function.address & 0xffff_ffff;
            let unwind = match encodings.range(..=offset).next_back() {
                None | Some((_, 0)) => Unwind::Nothing,
                Some((_, encoding)) if encoding & HAS_LSDA != 0 => Unwind::FrameAndHandlers,
                Some(_) => Unwind::Frame,
            };
            (function.name, unwind)
        };
        self.function_symbols().map(entry).collect()
    }

    /// The debug map's objects, in order.
    pub fn debug_map(&self) -> Vec<DebugMapEntry> {
        let listing = self.dump("llvm-nm", &["-a", "-p"]);
        captures(r"(?m)^(\w+) - \w+ \w+ +OSO (.*)$", &listing)
            .into_iter()
            .map(|[timestamp, path]| DebugMapEntry {
                path: path.to_owned(),
                timestamp: hex(timestamp),
            })
            .collect()
    }

    /// The output of `llvm-objdump --macho` with one more option.
    pub fn objdump(&self, option: &str) -> String {
        self.dump("llvm-objdump", &["--macho", option])
    }

    fn function_symbols(&self) -> impl Iterator<Item = Symbol> {
        self.symbols().into_iter().filter(|symbol| {
            let is_marker = symbol.name.starts_with("__mh_") || symbol.name.starts_with("ltmp");
            symbol.section == "__TEXT,__text" && !is_marker
        })
    }

    fn dump(&self, tool: &str, options: &[&str]) -> String {
        let mut command = Command::new(toolchain::llvm(tool));
        command.args(options).arg(&self.path).succeeds().stdout
    }
}

fn captures<'a, const N: usize>(pattern: &str, text: &'a str) -> Vec<[&'a str; N]> {
    let regex = Regex::new(pattern).expect("a valid pattern");
    regex.captures_iter(text).map(|c| c.extract().1).collect()
}

fn hex(digits: &str) -> u64 {
    u64::from_str_radix(digits, 16).expect("a hexadecimal number")
}
