//! Links saved with all their inputs, to run again on any server from any machine.
//!
//! A recording is a folder of `links/*.link`, one for each output, and of `blobs/DIGEST`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use ltod_proto::{Answer, Job, Lookup};
use ltod_shared::{Digest, Key, ld64::flag, wire};
use prost::Message;

use crate::{
    inputs::{Contents, Source, layout::Span},
    outputs::staged::{DATA_MODE, Staged},
    remote::Supplier,
};

#[derive(Clone, PartialEq, Message)]
pub struct Exchange {
    #[prost(message, required, tag = "1")]
    pub lookup: Lookup,
    #[prost(message, required, tag = "2")]
    pub answer: Answer,
}

#[derive(Clone, PartialEq, Message)]
pub struct RecordedLink {
    #[prost(message, required, tag = "1")]
    pub job: Job,
    #[prost(message, repeated, tag = "2")]
    pub exchanges: Vec<Exchange>,
}

impl RecordedLink {
    /// The last value of a flag.
    pub fn value(&self, name: impl AsRef<str>) -> Option<&str> {
        self.job.value(name)
    }

    /// Replaces the recording of the same output, if there is one.
    pub fn save(&self, folder: &Path, supplier: &dyn Supplier) -> Result<()> {
        for part in ["blobs", "links"] {
            fs::create_dir_all(folder.join(part))?;
        }
        let answers = self
            .exchanges
            .iter()
            .filter_map(|exchange| exchange.answer.file.as_ref());
        for blob in wire::job_blobs(&self.job).chain(answers.flat_map(wire::file_blobs)) {
            let digest = wire::digest_of(blob)?;
            let path = blob_path(folder, &digest);
            if !Path::new(&path).exists() {
                let contents = supplier.contents(&digest).context("an input is gone")?;
                Staged::new(&path, DATA_MODE, |file| contents.copy_to(file))?.commit()?;
            }
        }
        let path = folder.join("links").join(self.file_name());
        Staged::holding(&path.to_string_lossy(), &self.encode_to_vec())?.commit()?;
        Ok(())
    }

    fn file_name(&self) -> String {
        let [output, arch] = [flag::O, flag::ARCH].map(|name| self.value(name).unwrap_or_default());
        let key = Key::builder("recorded link")
            .field(&self.job.working_directory)
            .field(output);
        let name = Path::new(output).file_name().unwrap_or_default().display();
        format!("{:.64}-{arch}-{:.12}.link", name.to_string(), key.finish())
    }
}

/// A recorded link, and the folder that holds its inputs.
pub struct Playback {
    pub path: PathBuf,
    pub link: RecordedLink,
}

impl Playback {
    /// Every link of a recording, or the one in a `.link` file.
    pub fn open_all(path: &Path) -> Result<Vec<Self>> {
        if path.is_file() {
            return Ok(vec![Self::open(std::path::absolute(path)?)?]);
        }
        let entries = fs::read_dir(path.join("links")).into_iter().flatten();
        let mut paths = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.retain(|path| {
            path.extension()
                .is_some_and(|extension| extension == "link")
        });
        ensure!(
            !paths.is_empty(),
            "{} holds no links; record some with LTOD_RECORD",
            path.display()
        );
        paths.sort();
        paths.into_iter().map(Self::open).collect()
    }

    fn open(path: PathBuf) -> Result<Self> {
        let read = || anyhow::Ok(RecordedLink::decode(&fs::read(&path)?[..])?);
        let link = read().with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, link })
    }
}

impl Supplier for Playback {
    fn answer(&mut self, lookup: &Lookup) -> Result<Answer> {
        let exchange = self
            .link
            .exchanges
            .iter()
            .find(|exchange| exchange.lookup == *lookup);
        Ok(exchange
            .map(|exchange| exchange.answer.clone())
            .unwrap_or_default())
    }

    fn contents(&self, digest: &Digest) -> Option<Contents> {
        let path = blob_path(self.path.parent()?.parent()?, digest);
        // A blob that is gone fails when it is read, by name.
        let size = fs::metadata(&path).map_or(0, |file| file.len());
        Some(Contents::File(Source {
            path,
            span: Span { offset: 0, size },
            digest: *digest,
        }))
    }
}

fn blob_path(folder: &Path, digest: &Digest) -> String {
    format!("{}/blobs/{digest}", folder.display())
}
