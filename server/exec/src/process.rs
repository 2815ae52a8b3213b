//! Starting child processes, and saying how they ended.

use std::{
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
    runtime::Handle,
    sync::oneshot,
};

use crate::{Failure, Host, ThisHost, child::Role, toolchain::Toolchain};

/// All that a child's environment holds.
const WORKER_ENVIRONMENT: [(&str, &str); 1] = [("MIMALLOC_PURGE_DELAY", "-1")];

/// How much of a crashed process's standard error is reported.
const LAST_WORDS: usize = 4096;

type Order = (Command, oneshot::Sender<io::Result<Child>>);

pub(crate) struct Spawner {
    pub toolchain: Toolchain,
    confined: bool,
    orders: mpsc::Sender<Order>,
}

impl Spawner {
    /// A child dies with the *thread* that started it, so one thread that outlives them starts all.
    pub fn new(toolchain: Toolchain, confined: bool) -> Result<Self> {
        let runtime = Handle::try_current()?;
        let (orders, inbox) = mpsc::channel::<Order>();
        let serve = move || {
            let _entered = runtime.enter();
            for (mut command, reply) in inbox {
                if !reply.is_closed() {
                    reply.send(command.spawn()).ok();
                }
            }
        };
        thread::Builder::new().name("spawner".into()).spawn(serve)?;
        Ok(Self {
            toolchain,
            confined,
            orders,
        })
    }

    /// The child has three pipes, and is killed when dropped.
    pub async fn spawn(&self, role: Role, scratch: &Path) -> Result<Child> {
        self.toolchain.check_unchanged()?;
        let (reply, child) = oneshot::channel();
        self.orders.send((self.command(role, scratch), reply))?;
        child
            .await?
            .with_context(|| format!("{} could not be started", role.description()))
    }

    fn command(&self, role: Role, scratch: &Path) -> Command {
        let Toolchain {
            worker, emitter, ..
        } = &self.toolchain;
        let granted = role.permissions(emitter.libraries.iter().chain([&emitter.path]));
        let mut command = match self.confined {
            true => ThisHost::confined_command(worker, scratch, &granted).into(),
            false => Command::new(&worker.path),
        };
        command
            .args(["worker", "--role", &role.name()])
            .args(["--server", &std::process::id().to_string()])
            .args((!self.confined).then_some("--unconfined"));
        if role == Role::Emit {
            command.arg("--program").arg(&emitter.path);
            for library in &emitter.libraries {
                command.arg("--library").arg(library);
            }
        }
        command
            .current_dir(scratch)
            .env_clear()
            .envs(WORKER_ENVIRONMENT)
            // Ctrl-C on the server's terminal drains it, which needs the workers alive.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }
}

/// Reads `pipe` to its end, and keeps only the last of it.
pub(crate) async fn tail(mut pipe: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut kept = Vec::with_capacity(2 * LAST_WORDS);
    while let Ok(1..) = pipe.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(LAST_WORDS));
    }
    kept
}

pub(crate) fn crash(role: Role, status: ExitStatus, stderr: &[u8]) -> Failure {
    let last_words = &stderr[stderr.len().saturating_sub(LAST_WORDS)..];
    Failure::Crashed {
        process: role.description(),
        status,
        last_words: String::from_utf8_lossy(last_words).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_on_standard_error_keeps_its_end() {
        let flood = format!("{}the cause", "noise\n".repeat(100_000));
        let kept = tail(flood.as_bytes()).await;
        assert_eq!(kept.len(), LAST_WORDS);
        assert!(kept.ends_with(b"noise\nthe cause"));
    }
}
