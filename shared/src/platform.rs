//! Apple's platforms and architectures, in each spelling that inputs use.

use object::macho;

#[derive(Debug, PartialEq)]
pub struct Platform {
    /// As `-platform_version` spells it.
    pub name: &'static str,
    /// As a `.tbd` target spells it.
    pub stub_name: &'static str,
    /// As `LC_BUILD_VERSION` and `$ld$previous` number it.
    pub number: u32,
}

const fn platform(name: &'static str, stub_name: &'static str, number: u32) -> Platform {
    Platform {
        name,
        stub_name,
        number,
    }
}

pub static PLATFORMS: [Platform; 12] = [
    platform("macos", "macos", 1),
    platform("ios", "ios", 2),
    platform("tvos", "tvos", 3),
    platform("watchos", "watchos", 4),
    platform("bridgeos", "bridgeos", 5),
    platform("mac-catalyst", "maccatalyst", 6),
    platform("ios-simulator", "ios-simulator", 7),
    platform("tvos-simulator", "tvos-simulator", 8),
    platform("watchos-simulator", "watchos-simulator", 9),
    platform("driverkit", "driverkit", 10),
    platform("xros", "xros", 11),
    platform("xros-simulator", "xros-simulator", 12),
];

impl Platform {
    pub fn numbered(number: u32) -> Option<&'static Self> {
        PLATFORMS.iter().find(|known| known.number == number)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PLATFORMS.iter().find(|known| known.name == name)
    }
}

pub fn arch_name(cpu: macho::CpuType, subtype: macho::CpuSubtype) -> &'static str {
    match (cpu, subtype.id()) {
        (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64E) => "arm64e",
        (macho::CPU_TYPE_ARM64, macho::CPU_SUBTYPE_ARM64_ALL | macho::CPU_SUBTYPE_ARM64_V8) => {
            "arm64"
        }
        (macho::CPU_TYPE_X86_64, macho::CPU_SUBTYPE_X86_64_H) => "x86_64h",
        (macho::CPU_TYPE_X86_64, _) => "x86_64",
        (macho::CPU_TYPE_ARM64_32, _) => "arm64_32",
        (macho::CPU_TYPE_ARM, _) => "arm",
        (macho::CPU_TYPE_X86, _) => "i386",
        _ => "an unknown architecture",
    }
}
