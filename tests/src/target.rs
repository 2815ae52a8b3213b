//! What a project is built for, as compiler and linker arguments.

use std::fmt;

use crate::toolchain::{self, LLVM_PREFIX};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    Arm64,
    X86_64,
}

impl Arch {
    pub const ALL: [Arch; 2] = [Arch::Arm64, Arch::X86_64];

    /// The name that ld64 and clang know it by.
    pub fn name(self) -> &'static str {
        match self {
            Arch::Arm64 => "arm64",
            Arch::X86_64 => "x86_64",
        }
    }

    fn glibc_includes(self) -> &'static [&'static str] {
        match self {
            Arch::Arm64 => &["/usr/aarch64-linux-gnu/include"],
            Arch::X86_64 => &["/usr/include/x86_64-linux-gnu", "/usr/include"],
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    MacOs,
    Ios,
    IosSimulator,
}

/// Whose C library the sources are compiled against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Headers {
    /// Apple's, as in a real build.
    Sdk,
    /// The host's, so that the test loader can bind every import to glibc.
    Glibc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub arch: Arch,
    pub platform: Platform,
    /// The deployment target. From macOS 13 linkers default to chained fixups.
    pub version: &'static str,
    pub headers: Headers,
}

impl Target {
    /// macOS 11 with Apple's headers.
    pub fn sdk(arch: Arch) -> Self {
        Self {
            arch,
            platform: Platform::MacOs,
            version: "11.0",
            headers: Headers::Sdk,
        }
    }

    /// macOS 11 with glibc's headers: what it builds runs under the test loader.
    pub fn runnable(arch: Arch) -> Self {
        Self {
            headers: Headers::Glibc,
            ..Self::sdk(arch)
        }
    }

    /// The version for which Swift's modules are built.
    pub fn swift(arch: Arch) -> Self {
        Self {
            version: "15.0",
            ..Self::runnable(arch)
        }
    }

    pub fn triple(&self) -> String {
        let Self { arch, version, .. } = self;
        match self.platform {
            Platform::MacOs => format!("{arch}-apple-macosx{version}.0"),
            Platform::Ios => format!("{arch}-apple-ios{version}.0"),
            Platform::IosSimulator => format!("{arch}-apple-ios{version}.0-simulator"),
        }
    }

    /// Clang's target and header search arguments for C, Objective-C and assembly.
    pub fn c_flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--target={}", self.triple())];
        match self.headers {
            Headers::Sdk => flags.extend(["-isysroot".into(), sdk()]),
            Headers::Glibc => {
                // glibc defines `__nonnull` itself, and headers that see `__APPLE__` want the SDK.
                flags.extend(["-nostdlibinc", "-U__APPLE__", "-U__nonnull"].map(String::from));
                let includes = self.arch.glibc_includes().iter();
                flags.extend(includes.map(|folder| format!("-idirafter{folder}")));
            }
        }
        flags
    }

    /// As [`Target::c_flags`], with libc++'s headers.
    pub fn cxx_flags(&self) -> Vec<String> {
        let mut flags = self.c_flags();
        if self.headers == Headers::Glibc {
            flags.push(format!("-isystem{LLVM_PREFIX}/include/c++/v1"));
            flags.extend(["-D__linux__", "-D_GNU_SOURCE"].map(String::from));
            if self.arch == Arch::Arm64 {
                // What libc++ picks on seeing `__APPLE__`: each image may have its own type_info.
                flags.push("-D_LIBCPP_TYPEINFO_COMPARISON_IMPLEMENTATION=3".into());
            }
        }
        flags
    }

    /// What every link for this target starts with: architecture, platform, SDK and libSystem.
    pub fn link_flags(&self) -> Vec<String> {
        let platform = match self.platform {
            Platform::MacOs => "macos",
            Platform::Ios => "ios",
            Platform::IosSimulator => "ios-simulator",
        };
        let Self { arch, version, .. } = self;
        let mut flags = vec!["-arch", arch.name()];
        flags.extend(["-platform_version", platform, version, version]);
        let sdk = sdk();
        flags.extend(["-syslibroot", &sdk]);
        // The SDK's libSystem is for macOS alone.
        if self.platform == Platform::MacOs {
            flags.push("-lSystem");
        }
        if self.headers == Headers::Glibc {
            flags.extend(["-undefined", "dynamic_lookup"]);
        }
        flags.into_iter().map(String::from).collect()
    }
}

fn sdk() -> String {
    toolchain::sdk().display().to_string()
}
