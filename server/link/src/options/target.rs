//! The architecture and platform of a link.

use anyhow::Result;
use ltod_shared::platform::Platform;
use object::macho;

use crate::error::{failed, unsupported};

/// `major.minor.update`, packed as in a load command.
pub fn parse_version(text: &str) -> Option<u32> {
    let mut parts = text.split('.').map(str::parse::<u32>);
    let mut next = |limit: u32| Some(parts.next().unwrap_or(Ok(0)).ok()?.min(limit));
    Some(next(0xffff)? << 16 | next(0xff)? << 8 | next(0xff)?)
}

#[derive(Debug)]
pub struct Target {
    pub arch: String,
    pub platform: &'static Platform,
    /// The oldest system that the output runs on, packed.
    pub minimum: u32,
}

impl Target {
    pub fn new(arch: &str, platform: &str, minimum: &str) -> Result<Self> {
        if !matches!(arch, "arm64" | "x86_64" | "x86_64h") {
            return Err(unsupported(format!("-arch {arch} is not supported")));
        }
        let malformed = || failed(format!("malformed -platform_version {platform} {minimum}"));
        Ok(Self {
            arch: arch.to_owned(),
            platform: Platform::named(platform).ok_or_else(malformed)?,
            minimum: parse_version(minimum).ok_or_else(malformed)?,
        })
    }

    pub fn cpu_type(&self) -> macho::CpuType {
        match self.arch.as_str() {
            "arm64" => macho::CPU_TYPE_ARM64,
            _ => macho::CPU_TYPE_X86_64,
        }
    }

    /// The compact unwind encoding that leaves a function to `__eh_frame`.
    pub fn dwarf_unwind_mode(&self) -> u32 {
        match self.cpu_type() {
            macho::CPU_TYPE_ARM64 => 0x0300_0000,
            _ => 0x0400_0000,
        }
    }

    /// As in `arm64-macos`.
    pub fn stub_name(&self) -> String {
        format!("{}-{}", self.arch, self.platform.stub_name)
    }

    /// Whether a library for `arch`, as a stub or a triple spells it, has this link's ABI.
    pub fn shares_abi_with(&self, arch: &str) -> bool {
        match self.arch.as_str() {
            "arm64" => matches!(arch, "arm64" | "arm64e" | "aarch64"),
            _ => matches!(arch, "x86_64" | "x86_64h"),
        }
    }

    /// The platform that a bitcode triple or an old load command means by `system`. Before
    /// simulators had names of their own, an Intel processor implied one.
    pub fn platform_for(&self, system: &str, simulator: bool) -> Option<&'static Platform> {
        let simulator = simulator || self.arch != "arm64";
        let simulated = Platform::named(&format!("{system}-simulator"));
        simulated
            .filter(|_| simulator)
            .or_else(|| Platform::named(system))
    }
}
