//! A process that is running, seen through `/proc`.

use std::fs::{self, File};

use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Signal, kill_process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process(pub u32);

impl Process {
    pub fn children(self) -> Vec<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0));
        let lists = threads.into_iter().flatten().flatten();
        let lists: String = lists
            .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
            .collect();
        let pids = lists.split_whitespace();
        pids.map(|pid| Self(pid.parse().unwrap())).collect()
    }

    /// A file under `/proc/PID`; empty once the process is gone.
    pub fn read(self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.0)).unwrap_or_default()
    }

    /// A figure of `/proc/PID/status` in kilobytes, such as `VmHWM`; 0 once the process is gone.
    pub fn kilobytes(self, field: &str) -> u64 {
        let status = self.read("status");
        let value = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value
            .and_then(|value| value.split_whitespace().next()?.parse().ok())
            .unwrap_or(0)
    }

    /// Of this process and all beneath it. Mapped files are mostly the one libLLVM, so they count once.
    pub fn resident_kilobytes(self) -> u64 {
        Self::resident_together(vec![self])
    }

    pub fn resident_together(mut pending: Vec<Self>) -> u64 {
        let (mut private, mut mapped) = (0, 0);
        while let Some(process) = pending.pop() {
            private += process.kilobytes("RssAnon") + process.kilobytes("RssShmem");
            mapped = mapped.max(process.kilobytes("RssFile"));
            // Until a child runs its own program, the pages that it shows are its parent's.
            let (line, children) = (process.read("cmdline"), process.children());
            pending.extend(children.into_iter().filter(|it| it.read("cmdline") != line));
        }
        private + mapped
    }

    /// Its own, and that of the children that it has waited for.
    pub fn cpu_seconds(self) -> f64 {
        self.clock_ticks().iter().sum::<f64>() / clock_ticks_per_second() as f64
    }

    pub fn cpu_seconds_of_children(self) -> f64 {
        self.clock_ticks()[2..].iter().sum::<f64>() / clock_ticks_per_second() as f64
    }

    /// In user code and in the kernel; then the same of its children.
    fn clock_ticks(self) -> Vec<f64> {
        let stat = self.read("stat");
        let fields = stat.rsplit(") ").next().unwrap().split(' ');
        fields
            .skip(11)
            .take(4)
            .map(|ticks| ticks.parse().unwrap())
            .collect()
    }

    pub fn is_alive(self) -> bool {
        let status = self.read("status");
        !status.is_empty() && !status.contains("(zombie)")
    }

    /// Whether a job waits, unread, on its standard input.
    pub fn has_unread_job(self) -> bool {
        let pipe = File::open(format!("/proc/{}/fd/0", self.0));
        pipe.is_ok_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    /// It is no error if the process has ended.
    pub fn signal(self, signal: Signal) {
        kill_process(Pid::from_raw(self.0 as i32).unwrap(), signal).ok();
    }
}
