//! The shim's settings, checked and typed.

pub mod sources;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use ltod_proto::{Mode, Tuning};
use tonic::transport::Uri;

use sources::{Sources, Value};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// Not `Debug`, as it holds the token.
#[derive(Clone)]
pub struct Settings {
    /// `None` is the per-user server.
    pub server: Option<Uri>,
    pub dir: PathBuf,
    pub report: Option<PathBuf>,
    pub record: Option<PathBuf>,
    pub linker: Option<PathBuf>,
    pub emit_locally: bool,
    pub fallback: bool,
    /// Whether the per-user server may stand in for `server`.
    pub local_server: bool,
    /// Whether there is somewhere else to link, so that the server gets only seconds to answer.
    pub is_impatient: bool,
    pub namespace: Option<String>,
    /// Whether a file's size and times never vouch for its contents.
    pub always_hash: bool,
    /// Beside the output, where no flag gives it a place.
    pub keep_lto_object: bool,
    /// How long the server may stay silent.
    pub timeout: Duration,
    pub tuning: Tuning,
    pub token: Option<String>,
    pub tls_ca: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub credentials_withheld: bool,
}

impl Settings {
    pub fn new(sources: &Sources) -> Result<Self> {
        let path = |key| sources.get(key).map(Value::path);
        let timeout = |text: &str| humantime::parse_duration(text).ok();
        Ok(Self {
            server: parse(
                sources,
                "server",
                "http://HOST:PORT or https://HOST:PORT",
                server,
            )?,
            dir: std::path::absolute(path("dir").unwrap_or_else(default_dir))?,
            report: path("report"),
            record: path("record"),
            linker: sources.get("linker").map(program).or_else(default_linker),
            emit_locally: is_second(sources, "emit", ["server", "local"])?,
            fallback: switch(sources, "fallback")?.unwrap_or(true),
            local_server: switch(sources, "local_server")?.unwrap_or(true),
            is_impatient: false,
            namespace: parse(sources, "namespace", "printable ASCII", printable)?,
            always_hash: switch(sources, "always_hash")?.unwrap_or(false),
            keep_lto_object: switch(sources, "lto_object")?.unwrap_or(true),
            timeout: parse(sources, "timeout", "a time such as 90s", timeout)?
                .unwrap_or(DEFAULT_TIMEOUT),
            tuning: tuning(sources)?,
            token: parse(sources, "token", "printable ASCII", printable)?,
            tls_ca: path("tls_ca"),
            tls_cert: path("tls_cert"),
            tls_key: path("tls_key"),
            credentials_withheld: sources.credentials_withheld,
        })
    }

    pub fn for_per_user_server(&self) -> Self {
        Self {
            server: None,
            is_impatient: false,
            ..self.clone()
        }
    }

    pub fn impatient(&self) -> Self {
        Self {
            is_impatient: self.server.is_some(),
            ..self.clone()
        }
    }

    /// The server, as messages name it.
    pub fn server_name(&self) -> String {
        match &self.server {
            Some(uri) => format!("the server at {}", uri.to_string().trim_end_matches('/')),
            None => "the per-user server".to_owned(),
        }
    }
}

fn tuning(sources: &Sources) -> Result<Tuning> {
    let mode = parse(
        sources,
        "mode",
        "sharded, merged or exact",
        |text| match text {
            "sharded" => Some(Mode::Sharded),
            "merged" => Some(Mode::Merged),
            "exact" => Some(Mode::Exact),
            _ => None,
        },
    )?;
    let shard_size = parse(sources, "shard_size", "a whole number", |text| {
        text.parse().ok()
    })?;
    Ok(Tuning {
        mode: mode.unwrap_or_default().into(),
        shard_size: shard_size.unwrap_or(0),
        shard_minsize: is_second(sources, "minsize", ["size", "speed"])?,
        real_lines: switch(sources, "real_lines")?.unwrap_or(false),
    })
}

/// The error leaves out the value, which may be a secret.
fn parse<T>(
    sources: &Sources,
    key: &str,
    expected: &str,
    parser: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let parse = |value: &Value| {
        let (variable, origin) = (sources::variable(key), &value.origin);
        parser(value.text.trim())
            .with_context(|| format!("{variable} (`{key}`), set in {origin}, must be {expected}"))
    };
    sources.get(key).map(parse).transpose()
}

/// Whether a setting with two choices has left the first, which is its default.
fn is_second(sources: &Sources, key: &str, choices: [&str; 2]) -> Result<bool> {
    let position = |text: &str| choices.iter().position(|choice| *choice == text);
    Ok(parse(sources, key, &choices.join(" or "), position)? == Some(1))
}

fn switch(sources: &Sources, key: &str) -> Result<Option<bool>> {
    parse(sources, key, "on or off", |text| match text {
        "on" | "true" | "1" => Some(true),
        "off" | "false" | "0" => Some(false),
        _ => None,
    })
}

fn server(text: &str) -> Option<Uri> {
    let uri: Uri = text.parse().ok()?;
    (matches!(uri.scheme_str()?, "http" | "https") && !text.contains('@')).then_some(uri)
}

pub fn printable(text: &str) -> Option<String> {
    text.bytes()
        .all(|byte| byte.is_ascii_graphic())
        .then(|| text.to_owned())
}

/// A bare name is left for `PATH` to find.
fn program(value: &Value) -> PathBuf {
    if value.text.contains('/') {
        value.path()
    } else {
        PathBuf::from(&value.text)
    }
}

/// On a Mac, `/usr/bin/ld` leads to the selected Xcode's linker.
fn default_linker() -> Option<PathBuf> {
    cfg!(target_os = "macos").then(|| "/usr/bin/ld".into())
}

fn default_dir() -> PathBuf {
    let caches = if cfg!(target_os = "macos") {
        "Library/Caches"
    } else {
        ".cache"
    };
    let folder = sources::user_folder("XDG_CACHE_HOME", caches);
    folder.unwrap_or_else(|| caches.into()).join("ltod")
}
