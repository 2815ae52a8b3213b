//! `ltoctl config`.

use anyhow::Result;

use crate::settings::{
    Settings,
    sources::{KEYS, Sources},
};

pub fn show(sources: &Sources) -> Result<String> {
    let settings = Settings::new(sources)?;
    let row = |key: &str| {
        let (value, origin) = match sources.get(key) {
            Some(value) if key == "token" => ("(hidden)".to_owned(), value.origin.to_string()),
            Some(value) => (value.text.clone(), value.origin.to_string()),
            None => (default(key, &settings), "default".to_owned()),
        };
        format!("{key:<12} {value:<30} {origin}\n")
    };
    let mut text = KEYS.map(row).concat();
    if sources.credentials_withheld {
        text += "Your credentials are not sent, because the project's file chose the server or its CA.\n";
    }
    Ok(text)
}

fn default(key: &str, settings: &Settings) -> String {
    match (key, &settings.linker) {
        ("dir", _) => settings.dir.display().to_string(),
        ("linker", Some(linker)) => linker.display().to_string(),
        ("timeout", _) => humantime::format_duration(settings.timeout).to_string(),
        ("server", _) => "(the per-user server)".to_owned(),
        ("shard_size", _) => "(the server's)".to_owned(),
        ("mode", _) => "sharded".to_owned(),
        ("emit", _) => "server".to_owned(),
        ("fallback" | "lto_object" | "local_server", _) => "on".to_owned(),
        ("minsize", _) => "size".to_owned(),
        ("namespace", _) => "(the token's)".to_owned(),
        ("real_lines" | "always_hash", _) => "off".to_owned(),
        _ => "(none)".to_owned(),
    }
}
