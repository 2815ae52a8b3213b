//! The files that a link reads: their digests, and the way back from a digest to its bytes.

mod contents;
pub mod identity;
pub mod layout;
mod local_file;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result};
use bytes::Bytes;
use ltod_proto::{Archive, Blob, File, Member, file};
use ltod_shared::{Digest, wire};
use rayon::prelude::*;

use crate::{search, text};
pub use contents::Contents;
use layout::{Kind, Part};
pub use local_file::{Hashed, SizeCheck, Source, holds_bitcode, read_layout};

/// From this many files on, the small ones stay in memory for the upload, to be opened only once.
const MANY_FILES: usize = 1000;
const KEPT_BYTES: usize = 64 << 20;

/// A linker input, or a library that resolution asked for.
#[derive(Clone)]
pub struct Input {
    pub path: String,
    pub kind: Kind,
    /// The members of an archive, or else the file itself.
    pub parts: Vec<(Part, Source)>,
}

impl Input {
    pub fn is_archive(&self) -> bool {
        matches!(self.kind, Kind::Archive | Kind::ThinArchive)
    }
}

/// All that a link has offered to the server. Nothing else is ever uploaded.
pub struct Inputs {
    arch: String,
    real_times: bool,
    remembered: BTreeMap<String, Hashed>,
    /// What the next link of this output may take on trust.
    pub hashed: BTreeMap<String, Hashed>,
    /// Every file that was read, for `-dependency_info`.
    pub paths: BTreeSet<String>,
    pub files_hashed: usize,
    pub check_size: Box<SizeCheck>,
    offered: HashMap<String, Input>,
    blobs: HashMap<Digest, Contents>,
}

impl Inputs {
    pub fn new(arch: &str, real_times: bool, remembered: BTreeMap<String, Hashed>) -> Self {
        Self {
            arch: arch.to_owned(),
            real_times,
            remembered,
            hashed: BTreeMap::new(),
            paths: BTreeSet::new(),
            files_hashed: 0,
            check_size: Box::new(|_, _| Ok(())),
            offered: HashMap::new(),
            blobs: HashMap::new(),
        }
    }

    /// Describes files, on every core, without offering them yet.
    pub fn open(&mut self, paths: &[String]) -> Result<Vec<Input>> {
        self.hash(paths)?;
        self.offered.reserve(paths.len());
        let mut inputs = Vec::with_capacity(paths.len());
        for path in paths {
            let file = &self.hashed[path];
            let kind = file.layout.kind;
            let parts = match kind {
                Kind::ThinArchive => self.open_thin_members(path, &file.layout.parts.clone()),
                _ => Ok(file.sources(path)),
            };
            let parts = parts.with_context(|| path.clone())?;
            inputs.push(Input {
                path: path.clone(),
                kind,
                parts,
            });
        }
        Ok(inputs)
    }

    /// Makes an input's blobs available for upload, and describes it to the server.
    pub fn offer(&mut self, input: Input) -> File {
        let time = |part: &Part| if self.real_times { part.modified } else { 0 };
        let member = |(part, source): &(Part, Source)| Member {
            name: part.name.clone(),
            blob: Some(source.blob()),
            modified: time(part),
        };
        let (contents, modified) = if input.is_archive() {
            let members = input.parts.iter().map(member).collect();
            (file::Contents::Archive(Archive { members }), 0)
        } else {
            let (part, source) = &input.parts[0];
            (file::Contents::Blob(source.blob()), time(part))
        };
        for (_, source) in &input.parts {
            let known = self.blobs.entry(source.digest);
            known.or_insert_with(|| Contents::File(source.clone()));
        }
        let path = input.path.clone();
        self.offered.insert(path.clone(), input);
        File {
            path,
            contents: Some(contents),
            modified,
        }
    }

    /// Offers the file that a flag reads. Text, and what may be a pipe, is read only once.
    pub fn offer_flag_file(&mut self, path: &str, is_text: bool) -> Result<Blob> {
        self.paths.insert(path.to_owned());
        if !is_text && std::fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0) {
            return self.offer_whole(path);
        }
        let contents = if is_text {
            text::read_bytes(path)?
        } else {
            std::fs::read(path).with_context(|| format!("cannot read {path}"))?
        };
        let digest = Digest::of(&contents);
        let blob = wire::blob(digest, contents.len() as u64);
        self.blobs.insert(digest, Contents::Memory(contents.into()));
        Ok(blob)
    }

    fn offer_whole(&mut self, path: &str) -> Result<Blob> {
        // Apart from what the same file is as an input, such as an archive of members.
        let key = format!("{path}\0whole");
        let known = self
            .remembered
            .get(&key)
            .filter(|known| known.is_current(path));
        self.files_hashed += usize::from(known.is_none());
        let file = known.cloned().map_or_else(
            || Hashed::read_checked(path, None, &self.check_size).map(|it| it.0),
            Ok,
        )?;
        let (_, source) = file.sources(path).remove(0);
        self.hashed.insert(key, file);
        self.blobs
            .insert(source.digest, Contents::File(source.clone()));
        Ok(source.blob())
    }

    pub fn offered(&self, path: &str) -> Option<&Input> {
        self.offered.get(path)
    }

    pub fn contents(&self, digest: &Digest) -> Option<&Contents> {
        self.blobs.get(digest)
    }

    /// Fills in [`Self::hashed`].
    fn hash(&mut self, paths: &[String]) -> Result<()> {
        let largest_kept = match paths.len() {
            ..MANY_FILES => 0,
            count => KEPT_BYTES / count,
        };
        let hash = |path: &String| match self.remembered.get(path) {
            Some(known) if known.is_current(path) => anyhow::Ok((known.clone(), false, None)),
            _ => {
                let (file, bytes) = Hashed::read_checked(path, Some(&self.arch), &self.check_size)?;
                Ok((file, true, bytes.filter(|it| it.len() < largest_kept)))
            }
        };
        // Collected in order first, so that the same error wins on any number of cores.
        let results: Vec<_> = paths.par_iter().map(hash).collect();
        self.blobs.reserve(paths.len());
        for (path, result) in paths.iter().zip(results) {
            let (file, was_read, bytes) = result?;
            if let Some(bytes) = bytes.map(Bytes::from) {
                let kept = file
                    .blobs()
                    .map(|(digest, span)| (digest, Contents::Memory(bytes.slice(span.range()))));
                self.blobs.extend(kept);
            }
            self.files_hashed += usize::from(was_read);
            self.paths.insert(path.clone());
            self.hashed.insert(path.clone(), file);
        }
        Ok(())
    }

    fn open_thin_members(
        &mut self,
        archive: &str,
        members: &[Part],
    ) -> Result<Vec<(Part, Source)>> {
        let paths: Vec<_> = members
            .iter()
            .map(|part| thin_member_path(archive, part))
            .collect();
        self.hash(&paths)?;
        let mut parts = Vec::new();
        for (member, path) in members.iter().zip(&paths) {
            let file = &self.hashed[path];
            // A name in an archive must not lead to any file but an object.
            let is_object = matches!(file.layout.kind, Kind::Bitcode | Kind::Object);
            anyhow::ensure!(is_object, "its member {path} is not an object file");
            let name = member.name.clone();
            let (part, source) = file.sources(path).remove(0);
            parts.push((Part { name, ..part }, source));
        }
        Ok(parts)
    }
}

fn thin_member_path(archive: &str, member: &Part) -> String {
    search::join(search::folder_of(archive), &member.name)
}
