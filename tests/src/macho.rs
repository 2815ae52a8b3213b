//! What is in a Mach-O file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use object::read::macho::{LoadCommandData, LoadCommandVariant, MachOFile64, Nlist, Segment};
use object::{Architecture, ExportTarget, LittleEndian as LE, NameOrOrdinal, macho};
use object::{Object, ObjectSection, ObjectSymbol};

use crate::{Arch, Run, toolchain};

const WELL_FORMED: &str = "a well-formed Mach-O file";

pub struct MachO {
    path: PathBuf,
    bytes: Vec<u8>,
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
    #[track_caller]
    pub fn open(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        match fs::read(&path) {
            Ok(bytes) => Self { path, bytes },
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn arch(&self) -> Arch {
        match self.file().architecture() {
            Architecture::Aarch64 => Arch::Arm64,
            Architecture::X86_64 => Arch::X86_64,
            other => panic!("{} is for {other:?}", self.path.display()),
        }
    }

    /// The symbols that are defined in a section, in address order.
    pub fn symbols(&self) -> Vec<Symbol> {
        let file = self.file();
        let defined = file.symbols().filter_map(|symbol| {
            let section = file.section_by_index(symbol.section_index()?);
            Some(Symbol {
                name: text(symbol.name_bytes()),
                address: symbol.address(),
                section: full_name(&section.expect(WELL_FORMED)),
                external: symbol.is_global(),
            })
        });
        let mut symbols: Vec<_> = defined.collect();
        symbols.sort_by_key(|symbol| symbol.address);
        symbols
    }

    #[track_caller]
    pub fn address_of(&self, name: &str) -> u64 {
        match self.symbols().iter().find(|symbol| symbol.name == name) {
            Some(symbol) => symbol.address,
            None => panic!("no {name} in {}", self.path.display()),
        }
    }

    /// The names of the functions in `__text`, sorted. A name appears once for each definition.
    pub fn functions(&self) -> Vec<String> {
        let mut names: Vec<_> = self.function_symbols().map(|s| s.name).collect();
        names.sort();
        names
    }

    /// The export trie's names, each with what is special about it, as in `_f [weak_def]`.
    pub fn exports(&self) -> BTreeSet<String> {
        let describe = |export: object::Export| {
            let NameOrOrdinal::Name(name) = export.name() else {
                unreachable!("Mach-O exports by name");
            };
            let weak = if export.is_weak() { " [weak_def]" } else { "" };
            let kind = match export.target() {
                ExportTarget::TlvDescriptor { .. } => " [per-thread]",
                ExportTarget::Absolute { .. } => " [absolute]",
                ExportTarget::Reexport { .. } => " [re-export]",
                _ => "",
            };
            format!("{}{weak}{kind}", text(Ok(name)))
        };
        let file = self.file();
        let exports = file.exports().expect(WELL_FORMED);
        exports.map(|e| describe(e.expect(WELL_FORMED))).collect()
    }

    /// Undefined symbols and where they come from: `libSystem` or `dynamic`, then ` weak` if so.
    pub fn imports(&self) -> BTreeMap<String, String> {
        let commands = self.load_commands();
        let dylibs = commands.iter().filter_map(|c| c.split_once("_DYLIB "));
        let dylibs = dylibs.filter(|(kind, _)| *kind != "LC_ID");
        let dylibs: Vec<_> = dylibs.map(|(_, path)| short_name(path)).collect();
        let file = self.file();
        let undefined = file.symbols().filter(|symbol| symbol.is_undefined());
        undefined
            .map(|symbol| {
                let ordinal = symbol.macho_symbol().library_ordinal(LE).0;
                let from = dylibs.get(usize::from(ordinal).wrapping_sub(1));
                let from = from.unwrap_or(&"dynamic");
                let weak = if symbol.is_weak() { " weak" } else { "" };
                (text(symbol.name_bytes()), format!("{from}{weak}"))
            })
            .collect()
    }

    /// The load commands in order, each with the name or path it holds: `LC_RPATH @loader_path`.
    pub fn load_commands(&self) -> Vec<String> {
        let commands = self.file().macho_load_commands().expect(WELL_FORMED);
        commands.map(|c| describe(c.expect(WELL_FORMED))).collect()
    }

    pub fn sections(&self) -> Vec<Section> {
        let file = self.file();
        file.sections()
            .map(|section| Section {
                name: full_name(&section),
                address: section.address(),
                size: section.size(),
                data: section.data().expect(WELL_FORMED).to_vec(),
            })
            .collect()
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
        let encodings: BTreeMap<_, _> = listing.lines().filter_map(unwind_entry).collect();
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
        let file = self.file();
        let table = file.macho_symbol_table();
        let objects = table
            .iter()
            .filter(|stab| stab.n_type().0 == macho::N_OSO.0);
        objects
            .map(|stab| DebugMapEntry {
                path: text(stab.name(LE, table.strings())),
                timestamp: stab.n_value(LE),
            })
            .collect()
    }

    /// The output of `llvm-objdump --macho` with one more option.
    pub fn objdump(&self, option: &str) -> String {
        let mut objdump = Command::new(toolchain::llvm("llvm-objdump"));
        objdump.args(["--macho", option]).arg(&self.path);
        objdump.succeeds().stdout
    }

    fn file(&self) -> MachOFile64<'_, LE> {
        let file = MachOFile64::parse(&*self.bytes);
        file.unwrap_or_else(|error| panic!("{}: {error}", self.path.display()))
    }

    fn function_symbols(&self) -> impl Iterator<Item = Symbol> {
        self.symbols().into_iter().filter(|symbol| {
            let is_marker = symbol.name.starts_with("__mh_") || symbol.name.starts_with("ltmp");
            symbol.section == "__TEXT,__text" && !is_marker
        })
    }
}

fn describe(command: LoadCommandData<LE>) -> String {
    let detail = match command.variant().expect(WELL_FORMED) {
        LoadCommandVariant::Segment64(segment, _) => text(Ok(segment.name())),
        LoadCommandVariant::Dylib(dylib) | LoadCommandVariant::IdDylib(dylib) => {
            text(command.string(LE, dylib.dylib.name))
        }
        LoadCommandVariant::LoadDylinker(dyld) => text(command.string(LE, dyld.name)),
        LoadCommandVariant::Rpath(rpath) => text(command.string(LE, rpath.path)),
        LoadCommandVariant::BuildVersion(build, ..) => {
            let (platform, version) = (build.platform.get(LE).0, build.minos.get(LE).0);
            format!("platform {platform} from {version:#x}")
        }
        _ => return command_name(command.cmd()),
    };
    format!("{} {detail}", command_name(command.cmd()))
}

fn command_name(kind: macho::LoadCommandType) -> String {
    macro_rules! name_among {
        ($($name:ident)*) => {
            match kind {
                $(macho::$name => stringify!($name).to_owned(),)*
                other => format!("{:#x}", other.0),
            }
        };
    }
    name_among!(
        LC_SEGMENT_64 LC_SYMTAB LC_DYSYMTAB LC_UUID LC_MAIN LC_RPATH LC_LOAD_DYLINKER
        LC_ID_DYLIB LC_LOAD_DYLIB LC_LOAD_WEAK_DYLIB LC_REEXPORT_DYLIB LC_LOAD_UPWARD_DYLIB
        LC_DYLD_INFO_ONLY LC_DYLD_CHAINED_FIXUPS LC_DYLD_EXPORTS_TRIE LC_FUNCTION_STARTS
        LC_DATA_IN_CODE LC_CODE_SIGNATURE LC_BUILD_VERSION LC_SOURCE_VERSION LC_LINKER_OPTION
        LC_VERSION_MIN_MACOSX LC_VERSION_MIN_IPHONEOS LC_ENCRYPTION_INFO_64 LC_ROUTINES_64
        LC_SUB_FRAMEWORK LC_SUB_CLIENT
    )
}

fn full_name<'data>(section: &impl ObjectSection<'data>) -> String {
    let segment = section.segment_name_bytes().map(Option::unwrap_or_default);
    format!("{},{}", text(segment), text(section.name_bytes()))
}

/// `libSystem` for `/usr/lib/libSystem.B.dylib`.
fn short_name(install_name: &str) -> &str {
    let file = install_name.rsplit('/').next().unwrap_or(install_name);
    file.split('.').next().unwrap_or(file)
}

/// Reads `[0]: function offset=0x4a0, encoding[1]=0x04000000`.
fn unwind_entry(line: &str) -> Option<(u64, u64)> {
    let (_, rest) = line.split_once("function offset=0x")?;
    let (offset, rest) = rest.split_once(", encoding")?;
    let (_, encoding) = rest.split_once("=0x")?;
    let hex = |digits| u64::from_str_radix(digits, 16).expect("a hexadecimal number");
    Some((hex(offset), hex(encoding)))
}

fn text(bytes: object::Result<&[u8]>) -> String {
    String::from_utf8_lossy(bytes.expect(WELL_FORMED)).into_owned()
}
