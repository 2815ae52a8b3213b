//! One line on a terminal that shows how a long link is going.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use ltod_proto::Progress;

use crate::text;

const QUIET_FOR: Duration = Duration::from_secs(1);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct ProgressLine {
    /// `None` where nobody is watching.
    started: Option<Instant>,
    shown: bool,
}

impl ProgressLine {
    pub fn new() -> Self {
        let can_erase = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        let is_watched = can_erase && std::io::stderr().is_terminal();
        Self {
            started: is_watched.then(Instant::now),
            shown: false,
        }
    }

    pub fn show(&mut self, progress: &Progress) {
        if self
            .started
            .is_some_and(|started| started.elapsed() > QUIET_FOR)
        {
            let count = match progress.total {
                0 => String::new(),
                total => format!(" {}/{total}", progress.done),
            };
            let phase = progress.phase.escape_debug();
            text::print_stderr(format!("{ERASE_LINE}ld64.ltod: {phase}{count}"));
            self.shown = true;
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.shown {
            text::print_stderr(ERASE_LINE);
        }
    }
}
