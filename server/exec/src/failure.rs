//! The ways in which a job can end without an answer.

use std::{path::PathBuf, process::ExitStatus, time::Duration};

use bytesize::ByteSize;

/// A process did not finish its job. This fails one link, and no other.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{process} crashed ({status}){}", quote(.last_words))]
    Crashed {
        process: &'static str,
        status: ExitStatus,
        /// The end of its standard error.
        last_words: String,
    },
    #[error(
        "the link hung or is too large: it passed the server's time limit of {} (--max-link-time)",
        humantime::format_duration(*.0)
    )]
    TimeLimit(Duration),
    #[error("the link passed the server's memory limit of {0} (--max-link-memory)")]
    MemoryLimit(ByteSize),
    /// New code would write its objects under the old code's keys.
    #[error("{} changed after the server started; restart the server", .0.display())]
    ToolchainChanged(PathBuf),
}

fn quote(last_words: &str) -> String {
    match last_words.trim() {
        "" => String::new(),
        text => format!(":\n{text}"),
    }
}
