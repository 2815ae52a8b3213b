//! Stand-ins for the user's files, under names that leave no trace in the outputs.
//!
//! The user's linker must load exactly the archive members that the server did, and no bitcode, so
//! it gets filtered copies. Each lies in a temporary folder, at the path that the debug map should
//! show. `-oso_prefix` then takes the folder off again, and the map leads to the user's own files.

use std::{fs, path::Path};

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Context, Result};
use ltod_shared::ld64::debug_map_name;
use tempfile::TempDir;

use crate::{
    cleanup::{Watch, scratch_folder},
    search::{folder_of, join},
};

const MAX_STEPS_UP: usize = 16;

pub struct Mirror {
    _folder: (TempDir, Watch),
    /// Deep enough that no `..` of the user's leads out of the folder.
    root: String,
    scratch: String,
    working_directory: String,
    users_prefix: Option<String>,
    /// Each stand-in's path, and the user's own.
    names: Vec<(String, String)>,
}

impl Mirror {
    pub fn new(working_directory: &str, oso_prefix: Option<&str>) -> Result<Self> {
        let folder = scratch_folder().context("cannot make a temporary folder")?;
        let scratch = folder
            .0
            .path()
            .canonicalize()?
            .to_string_lossy()
            .into_owned();
        Ok(Self {
            root: format!("{scratch}{}/", "/m".repeat(MAX_STEPS_UP)),
            _folder: folder,
            scratch,
            working_directory: working_directory.to_owned(),
            users_prefix: oso_prefix.map(String::from),
            names: Vec::new(),
        })
    }

    pub fn oso_prefix(&self) -> &str {
        &self.root
    }

    /// The path for a file that stands in for nothing.
    pub fn scratch(&self, name: &str) -> String {
        join(&self.scratch, name)
    }

    /// The path at which to create the stand-in for one of the user's files.
    pub fn place(&mut self, path: &str) -> Result<String> {
        let shown = debug_map_name(path, &self.working_directory, self.users_prefix.as_deref());
        let steps_up = shown.split('/').filter(|step| *step == "..").count();
        anyhow::ensure!(
            steps_up < MAX_STEPS_UP,
            "{path} goes up by {MAX_STEPS_UP} folders or more"
        );
        let place = format!("{}{shown}", self.root);
        fs::create_dir_all(folder_of(&place))?;
        self.names.push((place.clone(), path.to_owned()));
        Ok(place)
    }

    /// A stand-in that is the file at `contents`.
    pub fn link(&mut self, path: &str, contents: &Path) -> Result<String> {
        let place = self.place(path)?;
        if !Path::new(&place).exists() {
            std::os::unix::fs::symlink(std::path::absolute(contents)?, &place)?;
        }
        Ok(place)
    }

    /// A linker's text, with the user's paths for the stand-ins'.
    pub fn restore_names(&self, text: &[u8]) -> Result<Vec<u8>> {
        let (places, paths): (Vec<_>, Vec<_>) = self.names.iter().cloned().unzip();
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(places)?;
        Ok(finder.replace_all_bytes(text, &paths))
    }
}
