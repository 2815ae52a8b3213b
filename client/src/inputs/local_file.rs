//! Reading and hashing one file.

use std::{fs, ops::Range, os::unix::fs::FileExt, time::SystemTime};

use anyhow::{Context, Result, ensure};
use ltod_proto::Blob;
use ltod_shared::{Digest, wire};
use object::ReadCache;
use rayon::prelude::*;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{
    identity::Identity,
    layout::{Kind, Layout, Part, Span},
};
use crate::failure::Changed;

/// How much of a file is read at a time.
const STEP: u64 = 1 << 16;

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
    pub fn read(path: &str, arch: &str) -> Result<Self> {
        Self::read_checked(path, Some(arch), &|_, _| Ok(())).map(|(file, _)| file)
    }

    /// Without an `arch`, the file is one blob whatever it holds. A small file comes with its bytes.
    pub(super) fn read_checked(
        path: &str,
        arch: Option<&str>,
        check_size: &SizeCheck,
    ) -> Result<(Self, Option<Vec<u8>>)> {
        let started = SystemTime::now();
        let (file, about) = open(path)?;
        let identity = Identity::of(&about);
        let whole = Span {
            offset: 0,
            size: about.len(),
        };
        // One read then serves for the headers and for the hash.
        let small = (whole.size <= STEP)
            .then(|| whole.read(&file).ok())
            .flatten();
        let layout = match (arch, &small) {
            (None, _) => Ok(Layout::single(Kind::Other, whole)),
            (_, Some(bytes)) => Layout::of(&bytes[..], arch).with_context(|| path.to_owned()),
            (_, None) => layout_of(&file, path, arch),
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
            let digests = digests(&file, small.as_deref(), &layout)
                .with_context(|| format!("cannot read {path}"))?;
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
        Ok((hashed?, small))
    }

    pub fn is_current(&self, path: &str) -> bool {
        self.settled && fs::metadata(path).is_ok_and(|now| Identity::of(&now) == self.identity)
    }

    pub fn blobs(&self) -> impl Iterator<Item = (Digest, Span)> {
        let spans = self.layout.parts.iter().map(|part| part.span);
        self.digests.iter().copied().zip(spans)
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
    pub fn range(self) -> Range<usize> {
        self.offset as usize..(self.offset + self.size) as usize
    }

    pub fn read(self, file: &fs::File) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size as usize];
        file.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes)
    }

    fn hash(self, file: &fs::File) -> std::io::Result<Digest> {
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
    layout_of(&open(path)?.0, path, arch)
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

fn open(path: &str) -> Result<(fs::File, fs::Metadata)> {
    // Opening a pipe would block otherwise.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = rustix::fs::open(path, flags, Mode::empty()).map_err(std::io::Error::from);
    let file = fs::File::from(file.with_context(|| format!("cannot open {path}"))?);
    let about = file.metadata()?;
    ensure!(about.is_file(), "{path} is not a file");
    Ok((file, about))
}

fn layout_of(file: &fs::File, path: &str, arch: Option<&str>) -> Result<Layout> {
    Layout::of(&ReadCache::new(file), arch).with_context(|| path.to_owned())
}

/// `small` is the whole file, if that has been read.
fn digests(file: &fs::File, small: Option<&[u8]>, layout: &Layout) -> std::io::Result<Vec<Digest>> {
    let spans = layout.parts.iter().map(|part| part.span);
    match (layout.kind, small) {
        (Kind::ThinArchive, _) => Ok(Vec::new()),
        (_, Some(bytes)) => Ok(spans.map(|it| Digest::of(&bytes[it.range()])).collect()),
        (_, None) => (layout.parts.par_iter().map(|part| part.span.hash(file))).collect(),
    }
}

#[cfg(test)]
mod tests {
    use ltod_shared::archive::frame_member;

    use super::*;

    #[test]
    fn small_and_large_archives_give_the_digests_of_their_members() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lib.a");
        for size in [
            0,
            8,
            STEP as usize - 152,
            STEP as usize - 144,
            3 * STEP as usize,
        ] {
            let members = [vec![1; 16], vec![2; size]];
            let framed = |it: &Vec<u8>| [frame_member("a.o", 0, it.len()).0, it.clone()].concat();
            let archive = [
                b"!<arch>\n".to_vec(),
                framed(&members[0]),
                framed(&members[1]),
            ];
            fs::write(&path, archive.concat()).unwrap();
            let hashed = Hashed::read(path.to_str().unwrap(), "arm64").unwrap();
            assert_eq!(hashed.digests, members.map(|it| Digest::of(&it)));
        }
    }
}
