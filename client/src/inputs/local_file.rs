//! Reading and hashing one file.

use std::{fs, os::unix::fs::FileExt, time::SystemTime};

use anyhow::{Context, Result, ensure};
use ltod_proto::Blob;
use ltod_shared::{Digest, wire};
use object::ReadCache;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    identity::Identity,
    layout::{Kind, Layout, Part, Span},
};
use crate::failure::Changed;

/// A file as it was when it was hashed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashed {
    identity: Identity,
    /// Whether the identity can vouch for the digests.
    settled: bool,
    pub layout: Layout,
    digests: Vec<Digest>,
}

/// Has its say on the largest blob in a file, from its size, before any is read.
pub type SizeCheck = dyn Fn(&str, u64) -> Result<()> + Sync;

impl Hashed {
    /// Without an `arch`, the file is one blob whatever it holds.
    pub fn read(path: &str, arch: Option<&str>, check_size: &SizeCheck) -> Result<Self> {
        let started = SystemTime::now();
        let file = open(path)?;
        let about = file.metadata()?;
        let identity = Identity::of(&about);
        let layout = match arch {
            Some(_) => layout_of(&file, path, arch),
            None => Ok(Layout::single(
                Kind::Other,
                Span {
                    offset: 0,
                    size: about.len(),
                },
            )),
        };
        let hashed = layout.and_then(|layout| {
            check_size(
                path,
                layout
                    .parts
                    .iter()
                    .map(|part| part.span.size)
                    .max()
                    .unwrap_or(0),
            )?;
            let digests = digests(&file, &layout).with_context(|| format!("cannot read {path}"))?;
            let settled = identity.is_settled_at(started);
            Ok(Self {
                identity,
                settled,
                layout,
                digests,
            })
        });
        ensure!(
            Identity::of(&file.metadata()?) == identity,
            Changed(path.to_owned())
        );
        hashed
    }

    pub fn is_current(&self, path: &str) -> bool {
        self.settled && fs::metadata(path).is_ok_and(|now| Identity::of(&now) == self.identity)
    }

    pub fn sources(&self, path: &str) -> Vec<(Part, Source)> {
        let source = |(part, &digest): (&Part, _)| {
            let mut part = part.clone();
            if self.layout.kind != Kind::Archive {
                part.modified = self.identity.modified();
            }
            let source = Source {
                path: path.to_owned(),
                span: part.span,
                digest,
            };
            (part, source)
        };
        self.layout
            .parts
            .iter()
            .zip(&self.digests)
            .map(source)
            .collect()
    }
}

/// Bytes in a file, with the digest that they had.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub path: String,
    pub span: Span,
    pub digest: Digest,
}

impl Source {
    pub fn blob(&self) -> Blob {
        wire::blob(self.digest, self.span.size)
    }

    /// The bytes, only if they still have their digest.
    pub fn read(&self) -> Result<Vec<u8>, Changed> {
        let bytes = fs::File::open(&self.path)
            .and_then(|file| self.span.read(&file))
            .ok();
        let bytes = bytes.filter(|bytes| Digest::of(bytes) == self.digest);
        bytes.ok_or_else(|| Changed(self.path.clone()))
    }
}

impl Span {
    pub fn read(self, file: &fs::File) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size as usize];
        file.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes)
    }

    fn hash(self, file: &fs::File) -> std::io::Result<Digest> {
        const STEP: u64 = 1 << 16;
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; self.size.min(STEP) as usize];
        for done in (0..self.size).step_by(STEP as usize) {
            let step = &mut buffer[..STEP.min(self.size - done) as usize];
            file.read_exact_at(step, self.offset + done)?;
            hasher.update(step);
        }
        Ok(hasher.finalize().into())
    }
}

pub fn read_layout(path: &str, arch: Option<&str>) -> Result<Layout> {
    layout_of(&open(path)?, path, arch)
}

/// Looks at headers only, so that a link without bitcode pays for no hashing.
pub fn holds_bitcode(path: &str) -> bool {
    let is_bitcode = |path: &str| read_layout(path, None).is_ok_and(|it| it.kind == Kind::Bitcode);
    read_layout(path, None).is_ok_and(|layout| {
        layout.parts.iter().any(|part| match layout.kind {
            Kind::ThinArchive => is_bitcode(&super::thin_member_path(path, part)),
            _ => part.kind == Kind::Bitcode,
        })
    })
}

fn open(path: &str) -> Result<fs::File> {
    let cannot_open = || format!("cannot open {path}");
    // Checked first, because opening a pipe would block.
    ensure!(
        fs::metadata(path).with_context(cannot_open)?.is_file(),
        "{path} is not a file"
    );
    fs::File::open(path).with_context(cannot_open)
}

fn layout_of(file: &fs::File, path: &str, arch: Option<&str>) -> Result<Layout> {
    Layout::of(&ReadCache::new(file), arch).with_context(|| path.to_owned())
}

fn digests(file: &fs::File, layout: &Layout) -> std::io::Result<Vec<Digest>> {
    match layout.kind {
        Kind::ThinArchive => Ok(Vec::new()),
        _ => layout
            .parts
            .par_iter()
            .map(|part| part.span.hash(file))
            .collect(),
    }
}
