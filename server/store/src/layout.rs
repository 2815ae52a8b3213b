//! Where everything lies in a store's folder.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::{
    Error, Result,
    entry::{EntryId, Kind},
};

/// Each version of the format has a folder of its own, so no version misreads another's files.
pub const FORMAT_FOLDER: &str = "v1";

const PACK_FOLDER: &str = "packs";

pub struct Layout {
    root: PathBuf,
    /// Starts the name of each temporary of this run, which tells them from a dead run's.
    run: String,
    temporaries_made: AtomicU64,
}

/// Makes the store this process's own.
pub struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a child that is just being started holds a copy of the descriptor.
    fn drop(&mut self) {
        if let Err(error) = self.0.unlock() {
            tracing::warn!(%error, "cannot unlock the store");
        }
    }
}

impl Layout {
    pub fn new(dir: &Path) -> Result<Self> {
        let root = dir.join(FORMAT_FOLDER);
        let mut owner_only = DirBuilder::new();
        let created = owner_only.recursive(true).mode(0o700).create(&root);
        created.map_err(Error::at(dir))?;
        Ok(Self {
            root: root.canonicalize().map_err(Error::at(dir))?,
            run: format!("{:08x}-", fastrand::u32(..)),
            temporaries_made: AtomicU64::new(0),
        })
    }

    pub fn lock(&self) -> Result<Lock> {
        let path = self.root.join("lock");
        let file = File::create(&path).map_err(Error::at(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(self.root.clone())),
            Err(TryLockError::Error(cause)) => Err(Error::at(&path)(cause)),
        }
    }

    /// Whether the folder is still the one that was locked, and not gone or made anew.
    pub fn is_under(&self, lock: &Lock) -> bool {
        let (held, found) = (lock.0.metadata(), fs::metadata(self.root.join("lock")));
        match (held, found) {
            (Ok(held), Ok(found)) => held.ino() == found.ino(),
            (_, Err(error)) => error.kind() != std::io::ErrorKind::NotFound,
            (Err(_), Ok(_)) => true,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn create_folders(&self) -> Result<()> {
        for folder in [self.blobs(), self.uploads(), self.temporaries()] {
            fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        }
        Ok(())
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }

    pub fn uploads(&self) -> PathBuf {
        self.root.join("uploads")
    }

    pub fn blobs(&self) -> PathBuf {
        self.root.join("blobs")
    }

    fn temporaries(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub fn blob(&self, id: &EntryId) -> PathBuf {
        let hex = id.digest.to_string();
        let folder = match id.kind {
            Kind::Pack => PACK_FOLDER,
            _ => &hex[..2],
        };
        let relative = format!("blobs/{}/{folder}/{hex}", folder_name(&id.namespace));
        self.root.join(relative)
    }

    pub fn upload(&self, id: &EntryId) -> PathBuf {
        let name = format!("{}.{}", id.digest, folder_name(&id.namespace));
        self.uploads().join(name)
    }

    /// A path that nothing else uses.
    pub fn temporary(&self) -> PathBuf {
        let number = self.temporaries_made.fetch_add(1, Ordering::Relaxed);
        self.temporaries().join(format!("{}{number}", self.run))
    }

    /// The temporaries of earlier runs.
    pub fn leftovers(&self) -> impl Iterator<Item = PathBuf> {
        children(&self.temporaries())
            .filter(|path| !file_name(path).is_some_and(|name| name.starts_with(&self.run)))
    }

    /// Every file among the blobs, with the entry that it is if it lies where one would.
    pub fn blob_files(&self) -> impl Iterator<Item = (PathBuf, Option<EntryId>)> {
        children(&self.blobs())
            .flat_map(|namespace| children(&namespace))
            .flat_map(|prefix| children(&prefix))
            .map(|path| {
                let id = blob_named(&path).filter(|id| self.blob(id) == path);
                (path, id)
            })
    }
}

pub fn blob_named(path: &Path) -> Option<EntryId> {
    Some(EntryId {
        kind: match file_name(path.parent()?)? {
            PACK_FOLDER => Kind::Pack,
            _ => Kind::Blob,
        },
        digest: file_name(path)?.parse().ok()?,
        namespace: namespace_of(file_name(path.parent()?.parent()?)?).into(),
    })
}

/// `iOS` is `i+o+s`, since a Mac's disk takes `iOS` and `ios` for one folder.
fn folder_name(namespace: &str) -> String {
    let mut name = String::with_capacity(namespace.len());
    for letter in namespace.chars() {
        name.extend(letter.is_ascii_uppercase().then_some('+'));
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn namespace_of(folder: &str) -> String {
    let mut parts = folder.split('+');
    let mut namespace = parts.next().unwrap_or_default().to_owned();
    for mut letters in parts.map(str::chars) {
        namespace.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        namespace.extend(letters);
    }
    namespace
}

pub fn file_name(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()
}

/// What can be listed of a folder.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// Removes a file or a folder. A failure costs only space, so it is logged and no more.
pub fn discard(path: &Path) {
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => return,
    };
    if let Err(error) = crate::error::if_present(removed, path) {
        tracing::warn!(%error, "cannot remove a file from the store");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_that_differ_in_case_have_folders_that_differ_in_more() {
        for (namespace, folder) in [("ios", "ios"), ("iOS", "i+o+s"), ("Ios-2", "+ios-2")] {
            assert_eq!(folder_name(namespace), folder);
            assert_eq!(namespace_of(folder), namespace);
        }
    }

    #[test]
    fn a_copy_of_the_descriptor_does_not_keep_the_lock() {
        let dir = tempfile::tempdir().unwrap();
        let layout = Layout::new(dir.path()).unwrap();
        let lock = layout.lock().unwrap();
        let _inherited = lock.0.try_clone().unwrap();
        assert!(matches!(layout.lock(), Err(Error::InUse(_))));
        drop(lock);
        layout.lock().unwrap();
    }
}
