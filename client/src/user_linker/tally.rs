//! How often each cause has sent a link to the user's linker. The server never hears of most.
//!
//! A cause's file grows by one byte each time, which needs no lock.

use std::{fs, io, io::Write, path::Path};

use crate::{failure::Cause, private_folder};

const FOLDER: &str = "fallbacks";

pub fn add(dir: &Path, cause: Cause) -> io::Result<()> {
    private_folder::make(&dir.join(FOLDER))?;
    let path = dir.join(FOLDER).join(cause.name());
    fs::File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(b".")
}

pub fn count(dir: &Path, cause: Cause) -> u64 {
    fs::metadata(dir.join(FOLDER).join(cause.name())).map_or(0, |file| file.len())
}
