//! `ltoctl size`: whose bytes an output is made of, and what made it grow.

mod budget;
mod diff;
mod moves;
mod sizes;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::{budget::Budget, text::Style};
pub use self::{
    diff::Diff,
    sizes::{LINKERS_CODE, OUTLINED, Sizes, owner},
    text::signed,
};
use crate::{
    explain::Explanation,
    history::{Choice, History},
    page,
    text::{print_stderr, print_stdout},
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    choice: Choice,
    /// Show what differs from the previous link, or from what --json saved in this file
    #[arg(long, value_name = "FILE")]
    diff: Option<Option<PathBuf>>,
    /// Fail past a limit: total=5MB, LIBRARY=1MB, growth=50kB or growth=2%; may be repeated
    #[arg(long, value_name = "WHAT=LIMIT")]
    budget: Vec<Budget>,
    /// How many rows each table shows
    #[arg(long, value_name = "N", default_value_t = 15)]
    rows: usize,
    /// Print everything as JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print Markdown, as for a pull request
    #[arg(long, group = "form")]
    markdown: bool,
    /// Write a page with a treemap that zooms, and tables that sort
    #[arg(long, value_name = "FILE", group = "form")]
    html: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, dir: &Path) -> Result<()> {
    let (mut choice, mut saved) = (arguments.choice.clone(), arguments.diff.clone().flatten());
    // As in `ltoctl size --diff app`.
    if choice.output.is_none() {
        choice.output = saved.take_if(|path| History::new(dir).of_output(path, None).is_some());
    }
    let chosen = choice.open(dir)?;
    let output = &chosen.entry.output;
    let sizes = Sizes::of(output, &chosen.account)?;
    if std::fs::metadata(output).is_ok_and(|file| file.len() != sizes.total_bytes) {
        print_stderr(format!(
            "ltoctl: note: these are the sizes as linked, and {output} has since been changed\n"
        ));
    }
    let before = match &saved {
        Some(path) => Some(Sizes::read(path)?.at_paths_of(&sizes)),
        None => sizes.of_link_before(&chosen),
    };
    let diff = || {
        let unknown = || {
            format!("no earlier link of {output} is known; give --diff a file that --json saved")
        };
        anyhow::Ok(Diff::between(
            before.as_ref().with_context(unknown)?,
            &sizes,
        ))
    };
    let mut excesses = Vec::new();
    for budget in &arguments.budget {
        excesses.extend(budget.excess(&sizes, diff)?);
    }
    let style = if arguments.markdown {
        Style::Markdown
    } else {
        Style::Plain
    };
    match (
        &arguments.html,
        arguments.diff.as_ref().map(|_| diff()).transpose()?,
    ) {
        (Some(path), _) => page::write(path, &sizes, before.as_ref(), &Explanation::new(&chosen))?,
        (None, Some(diff)) if arguments.json => {
            print_stdout(serde_json::to_string_pretty(&diff)? + "\n")
        }
        (None, None) if arguments.json => {
            print_stdout(serde_json::to_string_pretty(&sizes)? + "\n")
        }
        (None, Some(diff)) => print_stdout(style.diff(&diff, &excesses, arguments.rows)),
        (None, None) => print_stdout(style.sizes(&sizes, &excesses, arguments.rows)),
    }
    ensure!(excesses.is_empty(), "over budget: {}", excesses.join("; "));
    Ok(())
}
