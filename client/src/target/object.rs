//! The target that an object file was compiled for.

use ltod_shared::{RAW_BITCODE, WRAPPED_BITCODE, platform::arch_name};
use object::{
    LittleEndian as Le, macho,
    read::macho::{LoadCommandVariant, MachHeader},
};

use super::{Platform, platform_name};

pub struct ObjectTarget {
    pub arch: String,
    pub platform: Option<Platform>,
}

impl ObjectTarget {
    pub fn of(object: &[u8]) -> Option<Self> {
        of_mach_o(object).or_else(|| of_triple(bitcode_triple(object)?))
    }
}

fn of_mach_o(object: &[u8]) -> Option<ObjectTarget> {
    let header = macho::MachHeader64::<Le>::parse(object, 0).ok()?;
    let commands = header.load_commands(Le, object, 0).ok()?;
    let mut commands = commands.map_while(|command| command.ok()?.variant().ok());
    Some(ObjectTarget {
        arch: arch_name(header.cputype(Le), header.cpusubtype(Le)).to_owned(),
        platform: commands.find_map(platform_of),
    })
}

fn platform_of(command: LoadCommandVariant<Le>) -> Option<Platform> {
    let (name, minimum, sdk) = match command {
        LoadCommandVariant::BuildVersion(build, ..) => {
            let name = platform_name(&build.platform.get(Le).0.to_string())?;
            (name, build.minos, build.sdk)
        }
        LoadCommandVariant::VersionMin(old) => match old.cmd.get(Le) {
            macho::LC_VERSION_MIN_MACOSX => ("macos", old.version, old.sdk),
            macho::LC_VERSION_MIN_IPHONEOS => ("ios", old.version, old.sdk),
            macho::LC_VERSION_MIN_TVOS => ("tvos", old.version, old.sdk),
            _ => ("watchos", old.version, old.sdk),
        },
        _ => return None,
    };
    let dotted = |packed: u32| format!("{}.{}.{}", packed >> 16, (packed >> 8) & 255, packed & 255);
    let sdk = Some(sdk.get(Le).0).filter(|&sdk| sdk != 0).map(dotted);
    Some(Platform {
        name,
        minimum: dotted(minimum.get(Le).0),
        sdk,
    })
}

/// Reads a triple such as `arm64-apple-ios15.0.0-simulator`.
fn of_triple(triple: &str) -> Option<ObjectTarget> {
    let mut fields = triple.split('-');
    let arch = fields.next()?.replace("aarch64", "arm64");
    let (system, environment) = (fields.nth(1)?, fields.next());
    let platform = system
        .find(|c: char| c.is_ascii_digit())
        .and_then(|digits| {
            let (system, minimum) = system.split_at(digits);
            let name = match environment {
                Some("macabi") => "mac-catalyst",
                Some(environment) => platform_name(&format!("{system}-{environment}"))?,
                None => platform_name(system)?,
            };
            Some(Platform {
                name,
                minimum: minimum.to_owned(),
                sdk: None,
            })
        });
    Some(ObjectTarget { arch, platform })
}

/// The triple in the symbol table that LLVM appends to a module, which is plain bytes.
fn bitcode_triple(file: &[u8]) -> Option<&str> {
    const STRING_TABLE: usize = 23;
    const SYMBOL_TABLE: usize = 25;
    const TRIPLE_FIELD: usize = 44;
    let start = if file.starts_with(&WRAPPED_BITCODE) {
        word(file, 8)?
    } else {
        0
    };
    let blocks = file.get(start..)?.strip_prefix(&RAW_BITCODE)?;
    let symbols = table(blocks, SYMBOL_TABLE)?;
    let (offset, size) = (
        word(symbols, TRIPLE_FIELD)?,
        word(symbols, TRIPLE_FIELD + 4)?,
    );
    std::str::from_utf8(table(blocks, STRING_TABLE)?.get(offset..offset + size)?).ok()
}

/// The blob in a top-level block. Such blocks start on a word, with their id and their length.
fn table(mut blocks: &[u8], id: usize) -> Option<&[u8]> {
    while (word(blocks, 0)? >> 2) & 0xff != id {
        blocks = blocks.get(8 + 4 * word(blocks, 4)?..)?;
    }
    // The blob follows its own length, which takes a second word unless it is very short.
    let is_long = word(blocks, 8)? & (1 << 29) != 0;
    blocks.get(if is_long { 16 } else { 12 }..)
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
