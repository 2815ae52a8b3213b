//! The errors that the shim acts on. Any other error is the link's own, and ends it.

use std::fmt;

use ltod_proto::Refusal;

use crate::text;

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
    /// ltod refused a link that the user's linker accepted.
    Fault,
}

impl Cause {
    pub const ALL: [Self; 5] = [
        Self::NoBitcode,
        Self::Flag,
        Self::Input,
        Self::Server,
        Self::Fault,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::NoBitcode => "no_bitcode",
            Self::Flag => "flag",
            Self::Input => "input",
            Self::Server => "server",
            Self::Fault => "fault",
        }
    }

    pub fn because(self, reason: impl Into<String>) -> anyhow::Error {
        let reason = reason.into();
        Handover {
            cause: self,
            reason,
            is_outage: false,
        }
        .into()
    }
}

/// The server is out of reach or silent, so the next link need not wait for it.
pub fn outage(reason: String) -> anyhow::Error {
    anyhow::Error::new(Handover {
        cause: Cause::Server,
        reason,
        is_outage: true,
    })
}

/// The whole link is for the user's linker.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Handover {
    pub cause: Cause,
    pub reason: String,
    pub is_outage: bool,
}

/// A link has failed, and what it has to say is not printed yet.
#[derive(Debug, thiserror::Error)]
pub struct Refused {
    /// `None` once the user's linker has had its say.
    pub stage: Option<Refusal>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Refused {
    /// For an error in finding or reading the inputs, which another linker may not have.
    pub fn by_shim(error: anyhow::Error) -> anyhow::Error {
        if error.is::<Handover>() || error.is::<Changed>() {
            return error;
        }
        anyhow::Error::new(Self {
            stage: Some(Refusal::Unspecified),
            stdout: Vec::new(),
            stderr: text::error_line(format_args!("{error:#}")).into(),
        })
    }

    /// The user's linker fails too, and these words of its own are worth showing.
    pub fn settled(mut self, stderr: &[u8]) -> Self {
        self.stderr.extend(stderr);
        Self {
            stage: None,
            ..self
        }
    }
}

/// The first error.
impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let said = String::from_utf8_lossy(&self.stderr);
        let first = said.lines().find_map(|line| line.split_once(": error: "));
        f.write_str(first.map_or("the link failed", |(_, message)| message))
    }
}

/// The server failed in a way that another attempt may mend.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);

/// A file no longer holds what was hashed, so the link must start again.
#[derive(Debug, thiserror::Error)]
#[error("{0} changed during the link")]
pub struct Changed(pub String);
