//! How often each cause has sent a link to the user's linker.
//!
//! A cause's file grows by one byte each time, which needs no lock.

use std::{collections::BTreeMap, fs, io, io::Write, path::Path};

use crate::{failure::Cause, private_folder};

const FOLDER: &str = "fallbacks";
const UNTOLD: &str = "untold";

pub fn add(dir: &Path, cause: Cause) -> io::Result<()> {
    add_untold(dir, cause.name())?;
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

/// Notes a cause for the configured server, which hears of it with a later link.
pub fn add_untold(dir: &Path, cause: &str) -> io::Result<()> {
    append_untold(dir, &format!("{cause}\n"))
}

fn append_untold(dir: &Path, lines: &str) -> io::Result<()> {
    const MOST_BYTES: u64 = 64 << 10;
    private_folder::make(&dir.join(FOLDER))?;
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(dir.join(FOLDER).join(UNTOLD))?;
    match file.metadata()?.len() < MOST_BYTES {
        true => file.write_all(lines.as_bytes()),
        false => Ok(()),
    }
}

/// The causes that no server has heard of, one on each line.
pub struct Untold(String);

impl Untold {
    /// Of links side by side, only one gets them.
    pub fn take(dir: &Path) -> Self {
        let shared = dir.join(FOLDER).join(UNTOLD);
        let own = shared.with_extension(std::process::id().to_string());
        let lines = fs::rename(shared, &own).and_then(|()| fs::read_to_string(&own));
        Self(
            lines
                .inspect(|_| drop(fs::remove_file(own)))
                .unwrap_or_default(),
        )
    }

    pub fn counts(&self) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        for cause in self.0.lines() {
            *counts.entry(cause.to_owned()).or_default() += 1;
        }
        counts
    }

    pub fn put_back(self, dir: &Path) {
        if !self.0.is_empty() {
            let _ = append_untold(dir, &self.0);
        }
    }
}
