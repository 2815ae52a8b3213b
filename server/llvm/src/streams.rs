//! The worker's standard streams. LLVM prints to both, which must not get among the replies.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, AsRawFd, OwnedFd},
    process,
    sync::OnceLock,
    thread,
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
    stderr: OwnedFd,
}

impl Capture {
    /// Moves the replies off standard output.
    pub fn install() -> io::Result<Self> {
        let replies = io::stdout().as_fd().try_clone_to_owned()?;
        REPLIES.get_or_init(|| replies.into());
        let stderr = io::stderr().as_fd().try_clone_to_owned()?;
        print_to(&stderr)?;
        Ok(Self { stderr })
    }

    /// Through a pipe, since a worker may create no file.
    pub fn during(&self, job: impl FnOnce()) -> io::Result<String> {
        let (mut reader, writer) = io::pipe()?;
        print_to(&writer)?;
        drop(writer);
        let reading = thread::Builder::new().spawn(move || {
            let mut printed = Vec::new();
            reader.read_to_end(&mut printed).map(|_| printed)
        })?;
        job();
        print_to(&self.stderr)?;
        let printed = reading.join().expect("reading does not panic")?;
        Ok(String::from_utf8_lossy(&printed).into_owned())
    }
}

fn print_to(target: &impl AsRawFd) -> io::Result<()> {
    for stream in [libc::STDOUT_FILENO, libc::STDERR_FILENO] {
        // SAFETY: `stream` is a standard stream, which stays open.
        if unsafe { libc::dup2(target.as_raw_fd(), stream) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
