//! Memory, pipes, and the lifetime of child processes.

use std::{
    fs::{self, File},
    os::{fd::AsFd, unix::process::parent_id},
};

use anyhow::{Result, ensure};
use rustix::{
    fs::MemfdFlags,
    process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit},
};

/// The machine's memory, or the container's if that is less.
pub fn machine_memory() -> u64 {
    let info = rustix::system::sysinfo();
    let physical = info.totalram * u64::from(info.mem_unit);
    container_memory().map_or(physical, |limit| limit.min(physical))
}

fn container_memory() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let group = groups.lines().find_map(|line| line.strip_prefix("0::"))?;
    let limit = fs::read_to_string(format!("/sys/fs/cgroup{group}/memory.max")).ok()?;
    limit.trim().parse().ok()
}

/// Resident bytes, without mapped files, which all workers share. `None` once the process is gone.
pub fn private_memory(pid: u32) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let mut pages = counts.split(' ').skip(1).map(str::parse::<u64>);
    let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
}

/// Makes this process die with its parent, and before it when the machine runs out of memory.
pub fn subordinate_to(server: u32) -> Result<()> {
    set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(parent_id() == server, "the server has gone");

    // A core dump would hold a team's code, outside the store and its limits.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    setrlimit(Resource::Core, none)?;
    // Only a hint, and some containers forbid it.
    fs::write("/proc/self/oom_score_adj", "1000").ok();
    Ok(())
}

/// Huge pages speed up LLVM, but cost each of the server's many threads megabytes. A worker
/// inherits the server's choice, so it must make its own.
pub fn use_huge_pages(wanted: bool) {
    // A kernel that refuses has no huge pages to choose about.
    let _ = rustix::thread::disable_transparent_huge_pages(!wanted);
}

/// A file without a name, for a process that may create none.
pub fn file_in_memory() -> Result<File> {
    Ok(rustix::fs::memfd_create("ltod", MemfdFlags::CLOEXEC)?.into())
}

/// With room for several shards, the splitter need not wait for the server to read each.
pub fn widen_pipe(pipe: impl AsFd) {
    // A narrow pipe works too.
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}
