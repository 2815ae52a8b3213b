//! Failures as the gRPC codes that tell a shim whether to retry, fall back or give up.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus};

use ltod_exec::Failure;
use ltod_proto::Outcome;
use rustix::process::Signal;
use tonic::{Code, Status};

use crate::{limits::brief, state::State};

/// Also mends what the server can: it frees space on a full disk, and stops after an upgrade.
pub fn of(error: &anyhow::Error, state: &State) -> Status {
    if let Some(status) = error.downcast_ref::<Status>() {
        return status.clone();
    }
    if error.chain().any(is_full_disk) {
        state.store.make_room();
        return Status::resource_exhausted(ltod_store::Error::Full.to_string());
    }
    let code = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ltod_store::Error::Mismatch(_)), _) => Code::DataLoss,
        (Some(ltod_store::Error::Index(_)), _) => Code::Aborted,
        (_, Some(Failure::TimeLimit(_) | Failure::MemoryLimit(_))) => Code::ResourceExhausted,
        (_, Some(Failure::ToolchainChanged(_))) => {
            state.stopping.cancel();
            Code::Unavailable
        }
        _ => Code::Internal,
    };
    Status::new(code, brief(format!("{error:#}")))
}

/// The emitter reports a failed write like any error in the link, which no shim would fall back from.
pub fn blames_full_disk(outcome: &Outcome) -> bool {
    outcome.status() == ltod_proto::Status::Failed
        && String::from_utf8_lossy(&outcome.stderr).contains(": No space left on device")
}

fn is_full_disk(cause: &(dyn std::error::Error + 'static)) -> bool {
    let kind = cause.downcast_ref().map(io::Error::kind);
    // The emitter maps its output, and a page that the disk has no room for is a bus error.
    let is_bus_error = |status: &ExitStatus| status.signal() == Some(Signal::BUS.as_raw());
    matches!(cause.downcast_ref(), Some(ltod_store::Error::Full))
        || matches!(cause.downcast_ref(), Some(Failure::Crashed { status, .. }) if is_bus_error(status))
        || matches!(
            kind,
            Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        )
}
