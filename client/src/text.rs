//! Text from the user's files, and to the user's terminal.

use std::{fmt::Display, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use ltod_shared::ld64;

pub fn read(path: impl AsRef<Path>) -> Result<String> {
    let text = String::from_utf8(read_bytes(&path)?);
    text.with_context(|| format!("{} is not UTF-8 text", path.as_ref().display()))
}

/// For a list of symbols, whose names may be in any encoding that has no zeros.
pub fn read_bytes(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    let path = path.as_ref();
    let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!text.contains(&0), "{} is not UTF-8 text", path.display());
    Ok(ld64::without_bom(&text).into())
}

pub fn warning(message: impl Display) {
    print_stderr(format!("ld64.ltod: warning: {message}\n"));
}

pub fn error(message: impl Display) {
    print_stderr(error_line(message));
}

pub fn error_line(message: impl Display) -> String {
    format!("ld64.ltod: error: {message}\n")
}

/// A closed pipe is no reason to fail a link, so errors are dropped.
pub fn print_stderr(text: impl AsRef<[u8]>) {
    let _ = std::io::stderr().write_all(text.as_ref());
}

pub fn print_stdout(text: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout();
    let _ = stdout
        .write_all(text.as_ref())
        .and_then(|()| stdout.flush());
}
