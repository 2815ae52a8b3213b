//! How an action gets its compiler: among its inputs, or from the worker's image.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Digest, Directory, DirectoryNode, FileNode,
};
use ltod_exec::Executable;
use ltod_shared::Key;
use tokio::sync::{Mutex, OnceCell};

use crate::{Options, cas::Blob, connection::Connection};

/// The input folder that holds a travelling compiler.
const FOLDER: &str = "compiler";
const PROGRAM: &str = "ltod";

pub(crate) struct Compiler {
    /// Starts a worker that refuses to work with any other ltod or LLVM than the server's.
    pub command: Vec<String>,
    /// By name. Empty if the image has the compiler.
    files: BTreeMap<String, PathBuf>,
    listing: OnceCell<Directory>,
    /// Held by the one action that uploads the files for all.
    uploading: Mutex<()>,
}

impl Compiler {
    pub fn new(
        worker_program: &Path,
        code_identity: Key,
        llvm_identity: Option<&str>,
        options: &Options,
    ) -> Result<Self> {
        let program = Executable::at(worker_program)?;
        let (mut command, files) = match &options.remote_program {
            Some(path) => (vec![path.clone()], BTreeMap::new()),
            None => travelling(&program)?,
        };
        let identity = program.identity(code_identity, llvm_identity)?.to_string();
        command.extend(["worker", "--role", "compile", "--identity", &identity].map(String::from));
        command.extend(llvm_identity.map(|name| format!("--llvm-identity={name}")));
        command.extend(options.remote_unsandboxed.then(|| "--unconfined".into()));
        Ok(Self {
            command,
            files,
            listing: OnceCell::new(),
            uploading: Mutex::new(()),
        })
    }

    /// Makes sure that the farm has the compiler, which it may have evicted since the last action.
    /// Returns the entry for an action's input root.
    pub async fn provide(&self, farm: &Connection) -> Result<Option<DirectoryNode>> {
        if self.files.is_empty() {
            return Ok(None);
        }
        let listing = self.listing.get_or_try_init(|| self.list()).await?;
        let folder = Blob::of(listing);
        let files = listing.files.iter().filter_map(|file| file.digest.clone());
        let digests: Vec<Digest> = files.chain([folder.digest.clone()]).collect();

        if !farm.missing(digests.clone()).await?.is_empty() {
            let _alone = self.uploading.lock().await;
            let missing = farm.missing(digests.clone()).await?;
            for (path, digest) in self.files.values().zip(&digests) {
                if missing.contains(digest) {
                    farm.upload([&Blob::load(path).await?]).await?;
                }
            }
            farm.upload([&folder]).await?;
        }
        Ok(Some(DirectoryNode {
            name: FOLDER.into(),
            digest: Some(folder.digest),
        }))
    }

    async fn list(&self) -> Result<Directory> {
        let mut listing = Directory::default();
        for (name, path) in &self.files {
            listing.files.push(FileNode {
                name: name.clone(),
                digest: Some(Blob::load(path).await?.digest),
                is_executable: true,
                node_properties: None,
            });
        }
        Ok(listing)
    }
}

/// With its own loader and libc, the program runs on any Linux of the server's architecture.
fn travelling(program: &Executable) -> Result<(Vec<String>, BTreeMap<String, PathBuf>)> {
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
    let libraries = program.libraries.iter();
    let mut files: BTreeMap<_, _> = libraries.map(|path| (name(path), path.clone())).collect();
    files.insert(PROGRAM.into(), program.path.clone());

    let loader = program.loader().context(
        "only a Linux server can send its own compiler: name the farm's with --remote-program",
    )?;
    let command = vec![
        format!("{FOLDER}/{}", name(loader)),
        "--library-path".into(),
        FOLDER.into(),
        format!("{FOLDER}/{PROGRAM}"),
    ];
    Ok((command, files))
}
