//! A process that is running, seen through `/proc`.

use std::fs::{self, File};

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
