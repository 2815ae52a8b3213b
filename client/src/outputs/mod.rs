//! Builds the output files from pieces that were downloaded, or that the last outputs hold.

pub mod dependency_info;
pub mod paths;
pub mod staged;
mod universal;

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Write,
};

use anyhow::{Result, bail};
use bytes::Bytes;
use ltod_proto::{Output, OutputKind, piece::Contents};
use ltod_shared::{Digest, wire};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    failure::Cause,
    inputs::{self, Source, identity::Identity, layout::Span},
};
use staged::Staged;

/// An output as the last link left it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Written {
    path: String,
    identity: Identity,
    /// The digest of its list of pieces.
    recipe: Digest,
    pieces: Vec<Source>,
}

/// The last link's outputs that nothing has touched since.
pub struct Held {
    outputs: Vec<Written>,
    pieces: HashMap<Digest, Source>,
}

impl Held {
    pub fn new(mut outputs: Vec<Written>) -> Self {
        outputs.retain(|old| {
            fs::metadata(&old.path).is_ok_and(|now| Identity::of(&now) == old.identity)
        });
        let pieces = outputs.iter().flat_map(|output| &output.pieces);
        let pieces = pieces.map(|piece| (piece.digest, piece.clone())).collect();
        Self { outputs, pieces }
    }

    pub fn digests(&self) -> Vec<Bytes> {
        self.pieces.keys().map(|digest| digest.to_wire()).collect()
    }

    /// Checked again now, as the link may have taken minutes.
    fn is_in_place(&self, path: &str, recipe: Digest) -> bool {
        let now = fs::metadata(path).ok().map(|now| Identity::of(&now));
        let mut outputs = self.outputs.iter();
        outputs.any(|old| old.path == path && old.recipe == recipe && Some(old.identity) == now)
    }
}

/// Every piece that an outcome may name.
pub struct Pieces<'a> {
    pub downloaded: &'a HashMap<Digest, inputs::Contents>,
    pub held: &'a Held,
    /// The architecture, where the link is one slice of a universal program.
    pub slice: Option<&'a str>,
}

/// An output that is ready to take its place.
pub struct Prepared {
    pub path: String,
    recipe: Digest,
    pieces: Vec<Source>,
    /// `None` where the file there is right already.
    staged: Option<Staged>,
}

impl Pieces<'_> {
    /// Writes nothing where the same output is in place already.
    pub fn prepare(&self, output: &Output, path: String) -> Result<Prepared> {
        if self.slice_of(output).is_none() && self.held.is_in_place(&path, recipe(output)) {
            return Prepared::new(output, path, 0, None);
        }
        self.prepare_anew(output, path)
    }

    pub fn prepare_anew(&self, output: &Output, path: String) -> Result<Prepared> {
        let mut mode = staged::DATA_MODE;
        match output.kind() {
            OutputKind::Binary => mode = staged::PROGRAM_MODE,
            OutputKind::LtoObject => paths::clear_stale_folder(&path)?,
            _ => {}
        }
        let mut start = 0;
        let staged = Staged::new(&path, mode, |file| {
            let Some(arch) = self.slice_of(output) else {
                return self.write(output, file);
            };
            let slice = (
                arch,
                contents_of(output)
                    .map(size_of)
                    .fold(0, u64::saturating_add),
            );
            start = universal::write_with_others(&path, slice, file, |it| self.write(output, it))?;
            Ok(())
        })?;
        Prepared::new(output, path, start, Some(staged))
    }

    fn slice_of(&self, output: &Output) -> Option<&str> {
        self.slice
            .filter(|_| output.kind() == OutputKind::LtoObject)
    }

    fn write(&self, output: &Output, file: &mut File) -> Result<()> {
        for contents in contents_of(output) {
            match contents {
                Contents::Literal(bytes) => file.write_all(bytes)?,
                Contents::Stored(blob) => self.find(wire::digest_of(blob)?)?.copy_to(file)?,
            }
        }
        Ok(())
    }

    fn find(&self, digest: Digest) -> Result<inputs::Contents> {
        match (self.downloaded.get(&digest), self.held.pieces.get(&digest)) {
            (Some(contents), _) => Ok(contents.clone()),
            (None, Some(source)) => Ok(inputs::Contents::File(source.clone())),
            (None, None) => bail!(Cause::Server.because("it left out a piece of an output")),
        }
    }
}

impl Prepared {
    fn new(output: &Output, path: String, mut offset: u64, staged: Option<Staged>) -> Result<Self> {
        let mut pieces = Vec::new();
        for contents in contents_of(output) {
            let size = size_of(contents);
            if let Contents::Stored(blob) = contents {
                pieces.push(Source {
                    path: path.clone(),
                    span: Span { offset, size },
                    digest: wire::digest_of(blob)?,
                });
            }
            offset = offset.saturating_add(size);
        }
        Ok(Self {
            path,
            recipe: recipe(output),
            pieces,
            staged,
        })
    }

    /// Where the contents can be read before they are in place.
    pub fn readable_at(&self) -> &std::path::Path {
        self.staged
            .as_ref()
            .map_or(self.path.as_ref(), Staged::temporary_path)
    }

    pub fn commit(self) -> Result<Option<Written>> {
        let Self {
            path,
            recipe,
            pieces,
            staged,
        } = self;
        let identity = staged.map_or_else(|| staged::touch(&path), Staged::commit)?;
        Ok(identity.map(|identity| Written {
            path,
            identity,
            recipe,
            pieces,
        }))
    }
}

fn recipe(output: &Output) -> Digest {
    Digest::of(&output.encode_to_vec())
}

fn size_of(contents: &Contents) -> u64 {
    match contents {
        Contents::Literal(bytes) => bytes.len() as u64,
        Contents::Stored(blob) => blob.size,
    }
}

fn contents_of(output: &Output) -> impl Iterator<Item = &Contents> {
    output
        .pieces
        .iter()
        .filter_map(|piece| piece.contents.as_ref())
}
