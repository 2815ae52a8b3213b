//! All that differs between the systems that the server runs on.

mod libraries;
#[cfg(all(target_os = "linux", feature = "linux"))]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;

use std::{
    os::{fd::BorrowedFd, unix::process::parent_id},
    path::{Path, PathBuf},
    process::{self, Command},
    thread,
    time::Duration,
};

use anyhow::{Result, bail};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use crate::Executable;

#[cfg(all(target_os = "linux", feature = "linux"))]
pub use linux::Linux as This;
#[cfg(target_os = "macos")]
pub use macos::MacOs as This;

/// Linux with none of its own facilities. It runs what macOS runs, less the sandbox.
#[cfg(all(target_os = "linux", not(feature = "linux")))]
pub struct This;

#[cfg(all(target_os = "linux", not(feature = "linux")))]
impl Host for This {
    const EMITTERS: &[&str] = &["ld64.lld-22", "/usr/lib/llvm-22/bin/ld64.lld"];
}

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

/// The defaults work on any host, within macOS's limits.
pub trait Host {
    /// Where the host's packages put `ld64.lld` 22.
    const EMITTERS: &[&str];
    /// `PATH_MAX`, with its terminator.
    const LONGEST_PATH: usize = 1024;
    /// `OPEN_MAX`. macOS calls the hard limit infinite, but refuses a soft one above this.
    const MOST_DESCRIPTORS: u64 = 10240;

    /// Finds out whether a worker can be confined here.
    fn check_sandbox(_worker: &Executable) -> Result<()> {
        bail!("this build of ltod has no sandbox")
    }

    /// For a host that confines a worker from outside. The permissions start from `folder`.
    fn confined_command(worker: &Executable, _folder: &Path, _granted: &Permissions) -> Command {
        Command::new(&worker.path)
    }

    /// For a host where a worker confines itself, and whatever it starts, for good.
    fn confine(_granted: &Permissions) -> Result<()> {
        Ok(())
    }

    /// Makes this process end when its parent does.
    fn die_with(parent: u32) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(250);
        thread::Builder::new().spawn(move || {
            while parent_id() == parent {
                thread::sleep(PAUSE);
            }
            process::abort();
        })?;
        Ok(())
    }

    fn machine_memory() -> u64 {
        let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        System::new_with_specifics(wanted).total_memory()
    }

    /// The resident bytes to hold against a process. `None` once it is gone.
    fn memory_of(pid: u32) -> Option<u64> {
        let (mut system, pid) = (System::new(), sysinfo::Pid::from_u32(pid));
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        Some(system.process(pid)?.memory())
    }

    /// The library files that `program` would load, by the names that it would open them by.
    fn libraries_of(program: &Path) -> Result<Vec<PathBuf>> {
        libraries::needed_by(program)
    }

    /// The same for this process, a farm's worker, whose environment is not ours to clear.
    fn loaded_libraries() -> Result<Vec<PathBuf>> {
        const OVERRIDES: [&str; 2] = ["DYLD_LIBRARY_PATH", "LD_LIBRARY_PATH"];
        if let Some(name) = OVERRIDES.iter().find(|it| std::env::var_os(it).is_some()) {
            bail!("{name} is set, so this worker may have another LLVM than the server");
        }
        Self::libraries_of(&std::env::current_exe()?)
    }

    /// A stand-in for a file's digest that is quicker to get.
    fn build_id(_file: &Path) -> Option<Vec<u8>> {
        None
    }

    fn use_huge_pages(_wanted: bool) {}

    fn widen_pipe(_pipe: BorrowedFd) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Any;

    impl Host for Any {
        const EMITTERS: &[&str] = &[];
    }

    #[test]
    fn memory_is_measured_without_the_hosts_own_means() {
        const HELD: usize = 64 << 20;
        let held = std::hint::black_box(vec![1u8; HELD]);
        let measured = Any::memory_of(process::id()).unwrap();
        assert!((held.len() as u64..Any::machine_memory()).contains(&measured));
    }
}
