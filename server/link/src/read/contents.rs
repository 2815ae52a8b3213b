//! What one blob holds, as far as resolution cares.

use ltod_jobs::ModuleSymbols;
use serde::{Deserialize, Serialize};

use super::{dylib::Dylib, particulars::Particulars};
use crate::options::Target;

#[derive(Serialize, Deserialize)]
pub enum Contents {
    Native(ModuleSymbols, Particulars),
    Bitcode(ModuleSymbols),
    /// A dynamic library, then any that its stub inlines.
    Dylibs(Vec<Dylib>),
    /// An executable or a bundle, which can only be a bundle's loader.
    Executable(Dylib),
    /// In no format that a linker reads.
    Unknown,
    /// A linker passes over such a file, with these words.
    OtherArchitecture(String),
    /// Why no linker could use it in this link.
    Invalid(String),
    /// Why we cannot, although another linker may.
    Unsupported(String),
}

impl Contents {
    pub fn symbols(&self) -> Option<&ModuleSymbols> {
        match self {
            Self::Native(symbols, _) | Self::Bitcode(symbols) => Some(symbols),
            _ => None,
        }
    }

    pub fn dylibs(&self) -> &[Dylib] {
        match self {
            Self::Dylibs(dylibs) => dylibs,
            Self::Executable(program) => std::slice::from_ref(program),
            _ => &[],
        }
    }
}

pub fn wrong_architecture(found: &str, target: &Target) -> Contents {
    let wanted = &target.arch;
    Contents::OtherArchitecture(format!(
        "is built for {found}, but the link is for the architecture {wanted}"
    ))
}

pub fn wrong_platform(found: &str, target: &Target) -> Contents {
    let wanted = target.platform.name;
    Contents::Invalid(format!(
        "is built for {found}, but the link is for the platform {wanted}"
    ))
}
