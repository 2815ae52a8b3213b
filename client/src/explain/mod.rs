//! `ltoctl explain`: what LTO did for an output, and why its link was not a hit.

mod changes;
mod coverage;
mod explanation;
mod history;
mod html;
mod symbols;
mod text;
mod treemap;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

pub use history::History;

use self::{explanation::Explanation, html::Page};

#[derive(clap::Args)]
pub struct Arguments {
    /// The linked file [default: that of the last link]
    output: Option<PathBuf>,
    /// One slice of a universal program [default: the one that was linked last]
    #[arg(long, requires = "output")]
    arch: Option<String>,
    /// Say only what became of this symbol, and why
    #[arg(long, value_name = "SYMBOL", group = "form")]
    why: Option<String>,
    /// Print everything as JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Write a page with a size treemap and a timeline
    #[arg(long, value_name = "FILE", group = "form")]
    html: Option<PathBuf>,
}

/// Returns what to print.
pub fn run(arguments: &Arguments, dir: &Path) -> Result<String> {
    let history = History::new(dir);
    let entry = match &arguments.output {
        Some(output) => history
            .of_output(output, arguments.arch.as_deref())
            .with_context(|| {
                format!(
                    "no link of {} is known in {}",
                    output.display(),
                    dir.display()
                )
            }),
        None => history
            .latest()
            .with_context(|| format!("no link is known in {}", dir.display())),
    }?;
    let finished_elsewhere = || {
        format!(
            "your own linker finished {}, so there is no record of it",
            entry.output
        )
    };
    let record = history.record(entry.record.with_context(finished_elsewhere)?)?;
    if let Some(symbol) = &arguments.why {
        let unknown = || {
            format!(
                "{symbol} is neither defined in the bitcode nor a function of {}",
                entry.output
            )
        };
        return Ok(symbols::why(&record, symbol).with_context(unknown)? + "\n");
    }
    let previous = entry
        .previous
        .and_then(|digest| history.record(digest).ok());
    let explanation = Explanation::new(entry, &record, previous.as_ref());
    if let Some(path) = &arguments.html {
        let page = Page(&explanation).to_string();
        fs::write(path, page).with_context(|| format!("cannot write {}", path.display()))?;
        return Ok(String::new());
    }
    Ok(match arguments.json {
        true => serde_json::to_string_pretty(&explanation)? + "\n",
        false => explanation.to_string(),
    })
}
