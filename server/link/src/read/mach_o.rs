//! Mach-O files: objects, dynamic libraries and bundle loaders.

use anyhow::{Result, ensure};
pub use ltod_jobs::symbol_text as text;
use ltod_jobs::{ModuleSymbols, Symbol, SymbolKind};
use ltod_macho::{Object, address_of, section_of};
use ltod_shared::{
    SHARD_ALIAS_MARK,
    platform::{Platform, arch_name},
};
use object::{
    LittleEndian as LE,
    macho::{self, MachHeader64, Nlist64},
    read::macho::{LoadCommandVariant, MachHeader, Nlist, Section, Segment},
};
use rustc_hash::FxHashSet;

use super::{
    contents::{Contents, wrong_architecture, wrong_platform},
    dylib,
    particulars::Particulars,
};
use crate::options::Target;

pub type Header = MachHeader64<LE>;

pub fn parse(bytes: &[u8], target: &Target) -> Result<Contents> {
    let header = Header::parse(bytes, 0)?;
    let is_object = header.filetype(LE) == macho::MH_OBJECT;
    let arch = arch_name(header.cputype(LE), header.cpusubtype(LE));
    if header.cputype(LE) != target.cpu_type() || (is_object && arch == "arm64e") {
        return Ok(wrong_architecture(arch, target));
    }
    let platforms = platforms(header, bytes, target)?;
    if let Some(found) = platforms
        .first()
        .filter(|_| !platforms.contains(&target.platform))
    {
        return Ok(wrong_platform(found.name, target));
    }
    Ok(match header.filetype(LE) {
        macho::MH_OBJECT => {
            // The emitter reads some that cannot be rewritten.
            let particulars = Object::parse(bytes).map(|object| Particulars::of(&object));
            Contents::Native(object_symbols(bytes)?, particulars.unwrap_or_default())
        }
        macho::MH_DYLIB | macho::MH_DYLIB_STUB => Contents::Dylibs(vec![dylib::parse(bytes)?]),
        macho::MH_EXECUTE | macho::MH_BUNDLE => Contents::Executable(dylib::parse(bytes)?),
        _ => Contents::Unknown,
    })
}

fn platforms(header: &Header, bytes: &[u8], target: &Target) -> Result<Vec<&'static Platform>> {
    let mut platforms = Vec::new();
    for command in header.load_commands(LE, bytes, 0)? {
        let command = command?;
        platforms.extend(match command.cmd() {
            macho::LC_BUILD_VERSION => {
                let build = command.data::<macho::BuildVersionCommand<LE>>()?;
                Platform::numbered(build.platform.get(LE).0)
            }
            macho::LC_VERSION_MIN_MACOSX => Platform::named("macos"),
            macho::LC_VERSION_MIN_IPHONEOS => target.platform_for("ios", false),
            macho::LC_VERSION_MIN_TVOS => target.platform_for("tvos", false),
            macho::LC_VERSION_MIN_WATCHOS => target.platform_for("watchos", false),
            _ => None,
        });
    }
    Ok(platforms)
}

/// An object's external symbols and hints. Everything that it points at must lie within it.
pub fn object_symbols(bytes: &[u8]) -> Result<ModuleSymbols> {
    let (mut object, mut is_dropped) = (ModuleSymbols::default(), vec![false]);
    for command in Header::parse(bytes, 0)?.load_commands(LE, bytes, 0)? {
        let command = command?;
        match command.variant()? {
            LoadCommandVariant::Segment64(segment, sections) => {
                for section in segment.sections(LE, sections)? {
                    section.relocations(LE, bytes)?;
                    let end = u64::from(section.offset(LE))
                        .saturating_add(section.file_size(LE).unwrap_or(0));
                    ensure!(end <= bytes.len() as u64, "a section ends past the file");
                    object.has_categories |= is_category_section(section.name());
                    // Embedded bitcode, whose labels are the same in every object.
                    is_dropped.push(section.segment_name() == b"__LLVM");
                }
            }
            LoadCommandVariant::Symtab(table) => {
                object.symbols = externals(table, &is_dropped, bytes)?
            }
            LoadCommandVariant::LinkerOption(option) => {
                let words = command.raw_data()[size_of_val(option)..].split(|byte| *byte == 0);
                let words = words.take(option.count.get(LE) as usize).map(text);
                object.linker_options.push(words.collect());
            }
            _ => {}
        }
    }
    Ok(object)
}

/// The names that functions have beside their first, other than those that ltod or LLVM made up.
pub fn aliases(object: &Object) -> Vec<String> {
    let (code, mut seen) = (object.find("__TEXT", "__text"), FxHashSet::default());
    let code = (object.symbols.iter()).filter(|it| code.is_some() && section_of(it) == code);
    let names = code.map(|symbol| (text(object.name(symbol)), address_of(symbol)));
    let names =
        names.filter(|(name, _)| !name.starts_with("ltmp") && !name.contains(SHARD_ALIAS_MARK));
    let later = names.filter(|(_, address)| !seen.insert(*address));
    later.map(|(name, _)| name).collect()
}

fn is_category_section(name: &[u8]) -> bool {
    matches!(name, b"__objc_catlist" | b"__objc_catlist2") || name.starts_with(b"__swift")
}

/// `is_dropped` goes by the number of a section.
fn externals(
    table: &macho::SymtabCommand<LE>,
    is_dropped: &[bool],
    bytes: &[u8],
) -> Result<Vec<Symbol>> {
    let end = u64::from(table.stroff.get(LE)) + u64::from(table.strsize.get(LE));
    ensure!(end <= bytes.len() as u64, "the strings end past the file");
    let table = table.symbols::<Header, _>(LE, bytes)?;
    let mut symbols = Vec::new();
    for entry in table.iter() {
        if entry.is_stab()
            || !entry.n_type.is_ext()
            || is_dropped.get(usize::from(entry.n_sect)) == Some(&true)
        {
            continue;
        }
        symbols.push(symbol(entry, entry.name(LE, table.strings())?));
        if entry.n_type.typ() == macho::N_INDR {
            let target = table.strings().get(entry.n_value(LE) as u32);
            let target = target.map_err(|()| anyhow::anyhow!("an alias has no target"))?;
            symbols.push(Symbol {
                kind: SymbolKind::Undefined,
                ..symbol(entry, target)
            });
        }
    }
    Ok(symbols)
}

fn symbol(entry: &Nlist64<LE>, name: &[u8]) -> Symbol {
    let kind = match (entry.n_type.typ(), entry.n_value(LE)) {
        (macho::N_UNDF, 0) => SymbolKind::Undefined,
        (macho::N_UNDF, size) => SymbolKind::Common { size },
        _ => SymbolKind::Defined,
    };
    let has = |flag| entry.n_desc(LE).contains(flag);
    let weak_definition = kind == SymbolKind::Defined && has(macho::N_WEAK_DEF);
    let can_be_hidden = weak_definition && has(macho::N_WEAK_REF);
    Symbol {
        name: text(name),
        kind,
        weak: weak_definition || (kind == SymbolKind::Undefined && has(macho::N_WEAK_REF)),
        hidden: entry.n_type.is_pext(),
        can_be_hidden,
        one_definition_rule: can_be_hidden || (weak_definition && is_compiler_made(name)),
    }
}

/// Mach-O does not say which weak definitions are all alike. Those of C++ and Swift are, and so
/// are the helpers and Objective-C metadata that a compiler writes into each file.
fn is_compiler_made(name: &[u8]) -> bool {
    let prefixes = ["__Z", "___", "_$s", "_symbolic ", "_OBJC_", "__OBJC_", "l_"];
    (prefixes.iter()).any(|prefix| name.starts_with(prefix.as_bytes()))
}
