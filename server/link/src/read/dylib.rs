//! A dynamic library's interface, from the library itself.

use anyhow::{Result, ensure};
use ltod_jobs::symbol_text as text;
use ltod_shared::ld64::flag;
use object::{
    LittleEndian as LE, macho,
    read::macho::{ExportsTrieIterator, LoadCommandVariant, MachHeader},
};
use serde::{Deserialize, Serialize};

use crate::options::Options;

/// A trie whose nodes share children can spell far more names than it has bytes.
const MOST_EXPORT_BYTES: usize = 1 << 29;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub install_name: String,
    pub current_version: u32,
    pub compatibility_version: u32,
    pub safe_for_extensions: bool,
    /// It needs no load command unless it is used.
    pub dead_strippable: bool,
    pub allowable_clients: Vec<String>,
    pub parent_umbrella: Option<String>,
}

impl Identity {
    /// Whether the output may depend on it directly, by the rules of Apple's linker.
    pub fn admits(&self, options: &Options) -> bool {
        let flags = &options.flags;
        let path = flags
            .last(flag::INSTALL_NAME)
            .or(flags.last(flag::FINAL_OUTPUT));
        let file = path
            .unwrap_or(&options.output)
            .rsplit('/')
            .next()
            .unwrap_or_default();
        let own = file
            .strip_prefix("lib")
            .unwrap_or(file)
            .split(['.', '_'])
            .next();
        let client = flags.last(flag::CLIENT_NAME).or(own).unwrap_or_default();
        let umbrella = self.parent_umbrella.as_deref();
        self.allowable_clients.is_empty()
            || self
                .allowable_clients
                .iter()
                .any(|it| it.starts_with(client))
            || (umbrella.is_some() && [own, flags.last(flag::UMBRELLA)].contains(&umbrella))
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Dylib {
    pub identity: Identity,
    pub exports: Vec<Export>,
    /// Install names.
    pub reexports: Vec<String>,
    /// The install names of the others that it loads. A stub does not tell.
    pub dependencies: Vec<String>,
    pub rpaths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    pub name: String,
    pub kind: ExportKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExportKind {
    Plain,
    Weak,
    ThreadLocal,
}

pub fn parse(bytes: &[u8]) -> Result<Dylib> {
    let header = macho::MachHeader64::<LE>::parse(bytes, 0)?;
    let mut dylib = Dylib::default();
    let identity = &mut dylib.identity;
    identity.safe_for_extensions = header.flags(LE).contains(macho::MH_APP_EXTENSION_SAFE);
    identity.dead_strippable = header.flags(LE).contains(macho::MH_DEAD_STRIPPABLE_DYLIB);
    for command in header.load_commands(LE, bytes, 0)? {
        let command = command?;
        let string = |at| command.string(LE, at).map(text);
        match command.variant()? {
            LoadCommandVariant::IdDylib(id) => {
                identity.install_name = string(id.dylib.name)?;
                identity.current_version = id.dylib.current_version.get(LE).0;
                identity.compatibility_version = id.dylib.compatibility_version.get(LE).0;
            }
            LoadCommandVariant::Dylib(other) if command.cmd() == macho::LC_REEXPORT_DYLIB => {
                dylib.reexports.push(string(other.dylib.name)?);
            }
            LoadCommandVariant::Dylib(other) => dylib.dependencies.push(string(other.dylib.name)?),
            LoadCommandVariant::SubFramework(sub) => {
                identity.parent_umbrella = Some(string(sub.umbrella)?);
            }
            LoadCommandVariant::SubClient(sub) => {
                identity.allowable_clients.push(string(sub.client)?);
            }
            LoadCommandVariant::Rpath(rpath) => dylib.rpaths.push(string(rpath.path)?),
            LoadCommandVariant::DyldInfo(info) => {
                dylib
                    .exports
                    .extend(exports(info.exports_trie(LE, bytes)?)?);
            }
            LoadCommandVariant::LinkeditData(trie)
                if command.cmd() == macho::LC_DYLD_EXPORTS_TRIE =>
            {
                dylib
                    .exports
                    .extend(exports(trie.exports_trie(LE, bytes)?)?);
            }
            _ => {}
        }
    }
    let is_program = matches!(header.filetype(LE), macho::MH_EXECUTE | macho::MH_BUNDLE);
    let is_named = !dylib.identity.install_name.is_empty();
    ensure!(is_program || is_named, "it has no install name");
    Ok(dylib)
}

fn exports(trie: ExportsTrieIterator) -> Result<Vec<Export>> {
    let (mut exports, mut total) = (Vec::new(), 0);
    for symbol in trie {
        let symbol = symbol?;
        total += symbol.name().len() + size_of::<Export>();
        ensure!(total <= MOST_EXPORT_BYTES, "its exports exceed 512 MiB");
        let flags = symbol.flags();
        let kind = if flags.kind() == macho::EXPORT_SYMBOL_FLAGS_KIND_THREAD_LOCAL {
            ExportKind::ThreadLocal
        } else if flags.contains(macho::EXPORT_SYMBOL_FLAGS_WEAK_DEFINITION) {
            ExportKind::Weak
        } else {
            ExportKind::Plain
        };
        let name = text(symbol.name());
        exports.push(Export { name, kind });
    }
    Ok(exports)
}
