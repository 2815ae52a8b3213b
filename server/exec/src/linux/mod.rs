//! Everything in the server that only Linux can do.

mod files;
mod loader;
mod resources;
mod syscalls;

use std::{fs::File, os::unix::net::UnixDatagram, path::PathBuf, thread};

use anyhow::{Result, anyhow, ensure};

pub use loader::{build_id, libraries_of, mapped_files};
pub use resources::{
    file_in_memory, machine_memory, private_memory, subordinate_to, use_huge_pages, widen_pipe,
};

/// What a confined process may do with files. It has no network, and cannot fork.
#[derive(Debug, Default)]
pub struct Permissions {
    /// Folders to read.
    pub read: Vec<PathBuf>,
    /// Folders in which to create, change and remove files.
    pub write: Vec<PathBuf>,
    /// A program that the process may turn into, and that program's libraries.
    pub run: Vec<PathBuf>,
}

/// Confines the calling thread and whatever it starts, for good.
pub fn confine(permissions: &Permissions) -> Result<()> {
    files::restrict(permissions)?;
    syscalls::restrict(permissions)
}

/// Finds out whether [`confine`] works on this host, by spending a thread on it.
pub fn probe() -> Result<()> {
    let attempt = thread::spawn(|| {
        confine(&Permissions::default())?;
        ensure!(File::open("/").is_err(), "Landlock has no effect");
        ensure!(UnixDatagram::unbound().is_err(), "seccomp has no effect");
        Ok(())
    });
    attempt.join().map_err(|_| anyhow!("the probe panicked"))?
}

#[cfg(test)]
mod tests;
