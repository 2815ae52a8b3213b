//! The errors that the shim acts on. Any other error is the link's own, and ends it.

/// Why the user's linker is called on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoBitcode,
    /// A flag that the server cannot honour.
    Flag,
    /// An architecture or a file that the server cannot link.
    Input,
    /// The server is down, hung, full, too old or refuses us.
    Server,
}

impl Cause {
    pub const ALL: [Self; 4] = [Self::NoBitcode, Self::Flag, Self::Input, Self::Server];

    pub fn name(self) -> &'static str {
        match self {
            Self::NoBitcode => "no_bitcode",
            Self::Flag => "flag",
            Self::Input => "input",
            Self::Server => "server",
        }
    }

    pub fn because(self, reason: impl Into<String>) -> anyhow::Error {
        let reason = reason.into();
        Handover {
            cause: self,
            reason,
        }
        .into()
    }
}

/// The whole link is for the user's linker.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Handover {
    pub cause: Cause,
    pub reason: String,
}

/// The server failed in a way that another attempt may mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// A file no longer holds what was hashed, so the link must start again.
#[derive(Debug, thiserror::Error)]
#[error("{0} changed during the link")]
pub struct Changed(pub String);
