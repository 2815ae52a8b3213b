//! Linux: Landlock and seccomp, `/proc`, and what makes it quicker.

mod files;
mod loader;
mod memory;
mod syscalls;

use std::{
    fs::{self, File},
    os::{
        fd::BorrowedFd,
        unix::{net::UnixDatagram, process::parent_id},
    },
    path::{Path, PathBuf},
    thread,
};

use anyhow::{Result, anyhow, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::{Host, Permissions};
use crate::Executable;

pub struct Linux;

impl Host for Linux {
    const EMITTERS: &[&str] = &["ld64.lld-22", "/usr/lib/llvm-22/bin/ld64.lld"];
    const LONGEST_PATH: usize = 4096;
    /// The default of `fs.nr_open`.
    const MOST_DESCRIPTORS: u64 = 1 << 20;

    fn check_sandbox(_worker: &Executable) -> Result<()> {
        probe()
    }

    /// Only the calling thread, so it must be the only one.
    fn confine(granted: &Permissions) -> Result<()> {
        files::restrict(granted)?;
        syscalls::restrict(granted)
    }

    /// And before it, when the machine runs out of memory.
    fn die_with(parent: u32) -> Result<()> {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        ensure!(parent_id() == parent, "the server has gone");
        // Only a hint, and some containers forbid it.
        fs::write("/proc/self/oom_score_adj", "1000").ok();
        Ok(())
    }

    fn machine_memory() -> u64 {
        memory::of_machine()
    }

    fn memory_of(pid: u32) -> Option<u64> {
        memory::private_to(pid)
    }

    fn libraries_of(program: &Path) -> Result<Vec<PathBuf>> {
        loader::libraries_of(program)
    }

    fn loaded_libraries() -> Result<Vec<PathBuf>> {
        loader::mapped_files()
    }

    fn build_id(file: &Path) -> Option<Vec<u8>> {
        loader::build_id(file)
    }

    /// Huge pages speed up LLVM, but cost each of the server's many threads megabytes. A worker
    /// inherits the server's choice, so it must make its own.
    fn use_huge_pages(wanted: bool) {
        // A kernel that refuses has no huge pages to choose about.
        let _ = rustix::thread::disable_transparent_huge_pages(!wanted);
    }

    /// With room for a whole object, a worker need not wait for the server to read it.
    fn widen_pipe(pipe: BorrowedFd) {
        // A narrow pipe works too.
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
    }
}

/// Spends a thread on it.
fn probe() -> Result<()> {
    let attempt = thread::spawn(|| {
        Linux::confine(&Permissions::default())?;
        ensure!(File::open("/").is_err(), "Landlock has no effect");
        ensure!(UnixDatagram::unbound().is_err(), "seccomp has no effect");
        Ok(())
    });
    attempt.join().map_err(|_| anyhow!("the probe panicked"))?
}

#[cfg(test)]
mod tests;
