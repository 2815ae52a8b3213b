//! The worker's standard streams. LLVM prints to both, which must not get among the replies.

use std::{
    fs::File,
    io::{self, Read, Seek},
    os::fd::{AsFd, AsRawFd, OwnedFd, RawFd},
    process,
    sync::OnceLock,
};

use ltod_jobs::{Reply, frame};

static REPLIES: OnceLock<File> = OnceLock::new();

/// Sends a reply to the daemon. Without a daemon there is no point in going on.
pub fn send(reply: &Reply) {
    let sent = REPLIES.get().map(|mut pipe| frame::write(&mut pipe, reply));
    if !matches!(sent, Some(Ok(()))) {
        process::exit(1);
    }
}

/// Collects what LLVM prints during a job.
pub struct Capture {
    printed: File,
    stderr: OwnedFd,
}

impl Capture {
    /// Moves the replies off standard output, which goes to `printed` from then on.
    pub fn install(printed: File) -> io::Result<Self> {
        let replies = io::stdout().as_fd().try_clone_to_owned()?;
        REPLIES.get_or_init(|| replies.into());
        redirect(libc::STDOUT_FILENO, &printed)?;
        let stderr = io::stderr().as_fd().try_clone_to_owned()?;
        Ok(Self { printed, stderr })
    }

    pub fn during(&mut self, job: impl FnOnce()) -> io::Result<String> {
        redirect(libc::STDERR_FILENO, &self.printed)?;
        let start = self.printed.stream_position()?;
        job();
        redirect(libc::STDERR_FILENO, &self.stderr)?;

        let mut printed = Vec::new();
        self.printed.seek(io::SeekFrom::Start(start))?;
        self.printed.read_to_end(&mut printed)?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}

fn redirect(stream: RawFd, to: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: `stream` is a standard stream, which stays open.
    match unsafe { libc::dup2(to.as_raw_fd(), stream) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
