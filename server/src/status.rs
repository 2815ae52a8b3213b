//! Failures as the gRPC codes that tell a shim whether to retry, fall back or give up.

use std::io;

use ltod_exec::Failure;
use tonic::{Code, Status};

use crate::{admission::Overloaded, limits::brief};

/// Why the server did not see a link or another request through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Access,
    Overload,
    Limit,
    DiskFull,
    Upgrade,
    Client,
    Internal,
}

impl Cause {
    pub const ALL: [Self; 7] = [
        Self::Access,
        Self::Overload,
        Self::Limit,
        Self::DiskFull,
        Self::Upgrade,
        Self::Client,
        Self::Internal,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Access => "access",
            Self::Overload => "overload",
            Self::Limit => "limit",
            Self::DiskFull => "disk_full",
            Self::Upgrade => "upgrade",
            Self::Client => "client",
            Self::Internal => "internal",
        }
    }
}

/// Goes by the error's type alone: its text may be a user's.
pub fn of(error: &anyhow::Error) -> (Cause, Status) {
    if let Some(status) = error.downcast_ref::<Status>() {
        let cause = match status.code() {
            Code::Unauthenticated | Code::PermissionDenied => Cause::Access,
            Code::ResourceExhausted => Cause::Limit,
            Code::Internal | Code::Aborted => Cause::Internal,
            _ => Cause::Client,
        };
        return (cause, status.clone());
    }
    if error.chain().any(is_full_disk) {
        let said = ltod_store::Error::Full.to_string();
        return (Cause::DiskFull, Status::resource_exhausted(said));
    }
    let (cause, code) = match (error.downcast_ref(), error.downcast_ref()) {
        _ if error.is::<Overloaded>() => (Cause::Overload, Code::ResourceExhausted),
        (Some(ltod_store::Error::Mismatch(_)), _) => (Cause::Client, Code::DataLoss),
        (Some(ltod_store::Error::Index(_)), _) => (Cause::Internal, Code::Aborted),
        (_, Some(Failure::TimeLimit(_) | Failure::MemoryLimit(_))) => {
            (Cause::Limit, Code::ResourceExhausted)
        }
        (_, Some(Failure::ToolchainChanged(_))) => (Cause::Upgrade, Code::Unavailable),
        _ => (Cause::Internal, Code::Internal),
    };
    (cause, Status::new(code, brief(format!("{error:#}"))))
}

/// Each of these is the file system's own word.
fn is_full_disk(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = cause.downcast_ref().map(io::Error::kind);
    matches!(cause.downcast_ref(), Some(ltod_store::Error::Full))
        || matches!(
            kind,
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        )
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

    use super::*;

    #[test]
    fn only_the_file_system_can_say_that_the_disk_is_full() {
        let crash = Failure::Crashed {
            process: "a worker",
            status: ExitStatus::from_raw(rustix::process::Signal::BUS.as_raw()),
            last_words: "x: No space left on device".into(),
        };
        assert_eq!(of(&crash.into()).0, Cause::Internal);
        let refusal = anyhow::Error::new(io::Error::from(io::ErrorKind::StorageFull));
        assert_eq!(of(&refusal.context("writing")).0, Cause::DiskFull);
    }
}
