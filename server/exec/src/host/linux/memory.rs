//! Memory, as cgroups and `/proc` count it.

use std::fs;

/// The machine's memory, or the container's if that is less.
pub fn of_machine() -> u64 {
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
pub fn private_to(pid: u32) -> Option<u64> {
    let counts = fs::read_to_string(format!("/proc/{pid}/statm")).ok()?;
    let mut pages = counts.split(' ').skip(1).map(str::parse::<u64>);
    let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
}
