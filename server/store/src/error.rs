use std::{
    io,
    path::{Path, PathBuf},
};

use ltod_shared::Digest;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the server's disk is full")]
    Full,
    #[error("another ltod is using {}", .0.display())]
    InUse(PathBuf),
    #[error("the contents sent as {0} have another digest")]
    Mismatch(Digest),
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the store's index failed: {0}")]
    Index(String),
    #[error("a record cannot be encoded: {0}")]
    Encoding(#[from] postcard::Error),
}

impl Error {
    /// For `map_err`: names the file that an operation failed on.
    pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Io {
                path: path.into(),
                cause,
            },
        }
    }
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(Error::at(path)),
    }
}
