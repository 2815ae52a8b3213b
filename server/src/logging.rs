use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start(format: LogFormat, level: Level) {
    // Libraries stay at warnings whatever is asked: their traces show headers, and so tokens.
    let filter = Targets::new()
        .with_default(Level::WARN.min(level))
        .with_target("ltod", level);
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    // By default a failure to log panics, and the log may share a full disk with the store.
    let lines = lines.log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => {
            let json = lines.json().flatten_event(true);
            json.with_span_list(false).boxed()
        }
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(filter))
        .init();
}
