//! `ltoctl explain`: what LTO did for an output, and why its link was not a hit.

mod causes;
mod changes;
mod coverage;
mod explanation;
mod symbols;
mod text;
mod why;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::explanation::{Bar, Explanation};
use crate::{history::Choice, page, size::Sizes};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Say only what became of this symbol, and what keeps it; mangled, or as in the source
    #[arg(
        long,
        value_name = "SYMBOL",
        group = "form",
        allow_hyphen_values = true
    )]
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
    let chosen = arguments.choice.open(dir)?;
    if let Some(symbol) = &arguments.why {
        let unknown = || {
            format!(
                "{symbol} is neither defined in the bitcode nor a symbol of {}",
                chosen.entry.output
            )
        };
        return why::answer(&chosen.account, symbol).with_context(unknown);
    }
    let explanation = Explanation::new(&chosen);
    if let Some(path) = &arguments.html {
        let sizes = Sizes::of(&chosen.entry.output, &chosen.account)?;
        let before = sizes.of_link_before(&chosen);
        return page::write(path, &sizes, before.as_ref(), &explanation).map(|()| String::new());
    }
    Ok(match arguments.json {
        true => serde_json::to_string_pretty(&explanation)? + "\n",
        false => explanation.to_string(),
    })
}
