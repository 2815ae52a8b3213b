//! An action's modules are inputs of their own, so that the farm gets each once for all actions.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
};

use anyhow::Result;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Digest, Directory, DirectoryNode, FileNode,
};
use ltod_exec::FarmJob;
use ltod_jobs::MODULE_FOLDER;
use parking_lot::Mutex;

use crate::{cas::Blob, connection::Connection};

/// Past this many, all are forgotten.
const MOST_DIGESTS: usize = 100_000;

#[derive(Default)]
pub(crate) struct Modules {
    /// The farm's digest for each of ours.
    digests: Mutex<HashMap<String, Digest>>,
    /// Held while uploading, so that actions with one module do not each send it.
    uploading: tokio::sync::Mutex<()>,
}

impl Modules {
    /// Makes sure that the farm has the jobs' modules. Returns the entry for an input root.
    pub async fn provide(&self, farm: &Connection, jobs: &[FarmJob]) -> Result<DirectoryNode> {
        let mut paths = BTreeMap::new();
        for job in jobs {
            let names = job.request.modules().into_iter();
            paths.extend(names.map(|name| (name, job.folder.join(name))));
        }
        let mut listing = Directory::default();
        for (name, path) in &paths {
            listing.files.push(FileNode {
                name: (*name).to_owned(),
                digest: Some(self.digest(name, path).await?),
                ..Default::default()
            });
        }
        let files = listing.files.iter().filter_map(|file| file.digest.clone());
        let digests: Vec<_> = files.collect();
        if !farm.missing(digests.clone()).await?.is_empty() {
            let _alone = self.uploading.lock().await;
            let missing = farm.missing(digests.clone()).await?;
            for (path, digest) in paths.values().zip(&digests) {
                if missing.contains(digest) {
                    farm.upload([&Blob::load(path).await?]).await?;
                }
            }
        }
        let folder = Blob::of(&listing);
        farm.upload([&folder]).await?;
        Ok(DirectoryNode {
            name: MODULE_FOLDER.into(),
            digest: Some(folder.digest),
        })
    }

    async fn digest(&self, name: &str, path: &Path) -> Result<Digest> {
        if let Some(known) = self.digests.lock().get(name) {
            return Ok(known.clone());
        }
        let digest = Blob::load(path).await?.digest;
        let mut digests = self.digests.lock();
        if digests.len() >= MOST_DIGESTS {
            digests.clear();
        }
        digests.insert(name.to_owned(), digest.clone());
        Ok(digest)
    }
}
