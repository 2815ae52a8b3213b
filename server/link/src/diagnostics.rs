//! What a link prints.

use std::{borrow::Cow, sync::LazyLock};

use anyhow::Result;
use bytes::Bytes;
use ltod_jobs::symbol_bytes;
use ltod_shared::ld64::flag;
use ltod_shared::{SHARD_ALIAS_MARK, demangle};
use regex::{Captures, Regex};

use crate::{error::Stop, options::Options};

pub const PROGRAM: &str = "ld64.ltod";

static MANGLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b__(Z|R)[\w$]+(\.[\w$]+|\.\.[\w$]+)*").unwrap());

static ALIAS_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("{}[0-9A-Za-z]*", regex::escape(SHARD_ALIAS_MARK))).unwrap()
});

pub fn without_aliases(text: &str) -> Cow<'_, str> {
    ALIAS_SUFFIX.replace_all(text, "")
}

#[derive(Clone, Default)]
pub struct Diagnostics {
    stdout: String,
    stderr: String,
    failed: bool,
    pub has_undefined_symbol: bool,
    demangle: bool,
    silence_warnings: bool,
    fatal_warnings: bool,
}

impl Diagnostics {
    pub fn new(options: &Options) -> Self {
        Self {
            demangle: options.flags.last_of(&[flag::DEMANGLE, flag::NO_DEMANGLE])
                == Some(flag::DEMANGLE),
            silence_warnings: options.has(flag::W),
            fatal_warnings: options.has(flag::FATAL_WARNINGS),
            ..Self::default()
        }
    }

    pub fn error(&mut self, message: &str) {
        self.failed = true;
        self.report("error", message);
    }

    pub fn warning(&mut self, message: &str) {
        if self.fatal_warnings {
            self.error(message);
        } else if !self.silence_warnings {
            self.report("warning", message);
        }
    }

    pub fn remark(&mut self, message: &str) {
        self.report("remark", message);
    }

    fn report(&mut self, severity: &str, message: &str) {
        self.eprint(&format!("{PROGRAM}: {severity}: {}\n", message.trim_end()));
    }

    pub fn print(&mut self, text: &str) {
        let text = self.readable(text);
        self.stdout.push_str(&text);
    }

    pub fn eprint(&mut self, text: &str) {
        let text = self.readable(text);
        self.stderr.push_str(&text);
    }

    /// Ends the link if there has been an error.
    pub fn check(&self) -> Result<()> {
        if self.failed {
            return Err(Stop::Reported.into());
        }
        Ok(())
    }

    pub fn into_streams(self) -> (Bytes, Bytes) {
        let bytes = |text: &str| Bytes::from(symbol_bytes(text).into_owned());
        (bytes(&self.stdout), bytes(&self.stderr))
    }

    fn readable<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if !self.demangle || text.is_empty() {
            return text.into();
        }
        MANGLED.replace_all(text, |found: &Captures| demangle(&found[0]))
    }
}
