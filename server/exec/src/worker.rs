//! The server's end of one child process.

use std::{ffi::OsString, os::fd::AsFd, process::Output};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use ltod_jobs::{Reply, Request, frame};
use serde::Serialize;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStdin, ChildStdout},
};
use tokio_util::{
    codec::{FramedRead, FramedWrite, LengthDelimitedCodec},
    task::AbortOnDropHandle,
};

use crate::{Host, ThisHost, child::Role, process, watchdog::Watched};

/// The most that the emitter may print on either stream.
const MAX_PRINTED: u64 = 256 << 20;

/// Dropping it kills the process.
pub(crate) struct Worker {
    pub role: Role,
    child: Child,
    requests: FramedWrite<ChildStdin, LengthDelimitedCodec>,
    replies: FramedRead<ChildStdout, LengthDelimitedCodec>,
    stderr: AbortOnDropHandle<Vec<u8>>,
    _watched: Watched,
}

impl Worker {
    pub fn new(role: Role, mut child: Child, watched: Watched) -> Result<Self> {
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            bail!("a worker needs three pipes");
        };
        if matches!(role, Role::Optimize | Role::Compile) {
            ThisHost::widen_pipe(stdout.as_fd());
        }
        let codec = LengthDelimitedCodec::builder()
            .max_frame_length(u32::MAX as usize)
            .new_codec();
        let stderr = match role {
            Role::Emit => tokio::spawn(printed(stderr)),
            _ => tokio::spawn(process::tail(stderr)),
        };
        Ok(Self {
            role,
            child,
            requests: FramedWrite::new(stdin, codec.clone()),
            replies: FramedRead::new(stdout, codec),
            stderr: AbortOnDropHandle::new(stderr),
            _watched: watched,
        })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// For a job that streams nothing.
    pub async fn ask(&mut self, request: &Request) -> Result<Reply> {
        self.send(request).await?;
        self.receive().await
    }

    pub async fn send(&mut self, request: &impl Serialize) -> Result<()> {
        let payload = Bytes::from(frame::encode(request)?);
        match self.requests.send(payload).await {
            Ok(()) => Ok(()),
            Err(_) => self.autopsy().await,
        }
    }

    pub async fn receive(&mut self) -> Result<Reply> {
        match self.replies.next().await {
            Some(Ok(payload)) => frame::decode(&payload)
                .with_context(|| format!("{} sent nonsense", self.role.description())),
            _ => self.autopsy().await,
        }
    }

    /// Turns a [`Role::Emit`] child into the emitter, and waits for it.
    pub async fn emit(mut self, args: &[OsString]) -> Result<Output> {
        self.send(&args).await?;
        drop(self.requests);
        let output = Output {
            stdout: printed(self.replies.into_inner()).await,
            stderr: self.stderr.await?,
            status: self.child.wait().await?,
        };
        match output.status.code() {
            Some(0 | 1) => Ok(output),
            _ => bail!(process::crash(self.role, output.status, &output.stderr)),
        }
    }

    /// Says why the process has closed its pipes.
    async fn autopsy<T>(&mut self) -> Result<T> {
        let status = self.child.wait().await?;
        let stderr = (&mut self.stderr).await?;
        bail!(process::crash(self.role, status, &stderr))
    }
}

/// Closes the pipe at the limit, which ends the process.
async fn printed(pipe: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut text = Vec::new();
    pipe.take(MAX_PRINTED).read_to_end(&mut text).await.ok();
    text
}
