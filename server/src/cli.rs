//! The command line, and the environment and configuration file beneath it.
//!
//! A setting is declared once, as a flag. Its variable and its key in the file are derived from
//! the flag's name, and the file's values become the flags' defaults.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use clap::{Arg, CommandFactory, FromArgMatches, Parser, ValueHint};

use crate::settings::Settings;

/// Apart from the shim's variables, which a server that the shim starts would inherit.
const VARIABLE_PREFIX: &str = "LTOD_SERVE_";

/// The link server behind ld64.ltod
#[derive(Parser)]
#[command(name = "ltod", version)]
pub enum Command {
    /// Serve links
    Serve(Box<Settings>),
    /// Check a store that no server is using, and repair it
    Verify {
        /// The store's folder
        #[arg(long, value_name = "DIR", env = "LTOD_SERVE_DATA_DIR")]
        data_dir: PathBuf,
    },
    /// Run LLVM jobs for a server
    #[command(hide = true)]
    Worker(ltod_exec::WorkerArgs),
}

pub fn parse() -> anyhow::Result<Command> {
    let mut command =
        Command::command().mut_subcommand("serve", |serve| serve.mut_args(with_variable));
    let first_pass = command.clone().ignore_errors(true).get_matches();
    let serve = first_pass.subcommand_matches("serve");
    if let Some(path) = serve.and_then(|serve| serve.get_one::<PathBuf>("config")) {
        command = with_file(command, path).with_context(|| path.display().to_string())?;
    }
    Ok(Command::from_arg_matches(&command.get_matches())?)
}

fn with_variable(flag: Arg) -> Arg {
    let name = format!("{VARIABLE_PREFIX}{}", flag.get_id()).to_uppercase();
    flag.env(&*name.leak()).hide_env_values(true)
}

fn with_file(mut command: clap::Command, path: &Path) -> anyhow::Result<clap::Command> {
    let table: toml::Table = fs::read_to_string(path)?.parse()?;
    let folder = path.parent().unwrap_or(path);
    for (key, value) in table {
        let flag = (command.find_subcommand("serve").into_iter())
            .flat_map(clap::Command::get_arguments)
            .find(|flag| key != "config" && flag.get_long() == Some(&key))
            .with_context(|| format!("`{key}` is not a setting; see `ltod serve --help`"))?;
        let defaults = texts(flag, &value, folder).with_context(|| format!("`{key}`"))?;
        let id = flag.get_id().clone();
        command = command.mut_subcommand("serve", |serve| {
            serve.mut_arg(id, |flag| flag.required(false).default_values(defaults))
        });
    }
    Ok(command)
}

/// A value from the file, as it would be typed after `flag`. Paths start from the file's folder.
fn texts(flag: &Arg, value: &toml::Value, folder: &Path) -> anyhow::Result<Vec<&'static str>> {
    let repeats = matches!(flag.get_action(), clap::ArgAction::Append);
    let values = match value {
        toml::Value::Array(values) if repeats => values,
        single => std::slice::from_ref(single),
    };
    let text = |value: &toml::Value| {
        let text = match value {
            toml::Value::String(path) if flag.get_value_hint() == ValueHint::AnyPath => {
                folder.join(path).display().to_string()
            }
            toml::Value::String(text) => text.clone(),
            toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => {
                value.to_string()
            }
            other => bail!("this setting takes no {}", other.type_str()),
        };
        check(flag, &text)?;
        Ok(&*text.leak())
    };
    values.iter().map(text).collect()
}

/// Parses `text` now, while an error can still name the file.
fn check(flag: &Arg, text: &str) -> anyhow::Result<()> {
    let parser = match flag.get_action() {
        clap::ArgAction::SetTrue => clap::value_parser!(bool),
        _ => flag.get_value_parser().clone(),
    };
    let parsed = clap::Command::new("")
        .arg(Arg::new("value").value_parser(parser))
        .try_get_matches_from(["", "--", text]);
    let Err(error) = parsed else { return Ok(()) };
    match std::error::Error::source(&error) {
        Some(cause) => bail!("{text:?} is not valid: {cause}"),
        None => bail!("{text:?} is not valid; see `ltod serve --help`"),
    }
}
