//! Why a link ends early. Any other error is the service's own failure.

use ltod_shared::Digest;

/// An input turned out to be damaged in the store. Once it is uploaded again, the link can rerun.
#[derive(Debug, thiserror::Error)]
#[error("blob {0} is missing from the store, or damaged")]
pub struct BlobLost(pub Digest);

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// A genuine link error.
    #[error("{0}")]
    Failed(String),
    /// Genuine link errors, which are in the diagnostics already.
    #[error("the link failed")]
    Reported,
    /// Another linker may manage it.
    #[error("{0}")]
    Unsupported(String),
}

pub fn failed(message: impl Into<String>) -> anyhow::Error {
    Stop::Failed(message.into()).into()
}

pub fn unsupported(what: impl Into<String>) -> anyhow::Error {
    Stop::Unsupported(what.into()).into()
}
