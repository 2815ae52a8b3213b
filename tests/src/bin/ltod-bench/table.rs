//! The figures as Markdown.

use std::fs;

use anyhow::{Context, Result};
use ltod_tests::toolchain;

use crate::results::Results;
use crate::{chart, growth, listings, rows, swift};

const BEGIN: &str = "<!-- Written by `make bench`. -->\n";
const END: &str = "<!-- End of what `make bench` writes. -->";

#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Figure {
    value: f64,
    detail: String,
    /// Some of what the figure stands for was not measured.
    pub partial: bool,
}

impl Figure {
    pub fn new(value: f64, detail: String) -> Figure {
        Figure {
            value,
            detail,
            partial: false,
        }
    }

    pub fn plain(value: f64) -> Figure {
        Figure::new(value, String::new())
    }
}

pub struct Row {
    what: String,
    unit: &'static str,
    goal: Goal,
    figure: Option<Figure>,
}

impl Row {
    pub fn new(
        what: impl Into<String>,
        unit: &'static str,
        goal: Goal,
        figure: Option<Figure>,
    ) -> Row {
        Row {
            what: what.into(),
            unit,
            goal,
            figure,
        }
    }

    fn markdown(&self) -> String {
        let Row { what, unit, .. } = self;
        let goal = match self.goal {
            Goal::AtLeast(bound) => format!("≥ {bound}{unit}"),
            Goal::AtMost(bound) => format!("≤ {bound}{unit}"),
        };
        let Some(Figure {
            value,
            detail,
            partial,
        }) = &self.figure
        else {
            return format!("| {what} | | {goal} | not measured | |\n");
        };
        let is_met = match self.goal {
            Goal::AtLeast(bound) => *value >= bound,
            Goal::AtMost(bound) => *value <= bound,
        };
        let verdict = match (is_met, partial) {
            (false, _) => "**not met**",
            (true, true) => "met where measured",
            (true, false) => "met",
        };
        let digits = if unit.is_empty() || *value >= 100.0 {
            0
        } else {
            2
        };
        format!("| {what} | {value:.digits$}{unit} | {goal} | {verdict} | {detail} |\n")
    }
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 1.0 {
        format!("{:.0} ms", seconds * 1e3)
    } else {
        format!("{seconds:.1} s")
    }
}

pub fn markdown(results: &Results) -> String {
    let mut text = times(results);
    for (title, rows) in [
        (
            "Speed, against the faster full-LTO peer",
            rows::speed(results),
        ),
        ("Serial part, memory and growth", rows::cost(results)),
        ("Many of one thing", growth::rows(results)),
        ("At `-Oz`", rows::minsize(results)),
        (
            "Swift, beside Apple's ld64 with the fork's libLTO",
            swift::rows(results),
        ),
        ("Reuse", rows::reuse(results)),
        ("What comes out", rows::output(results)),
        ("`ltoctl explain`, on libgit2", rows::explaining(results)),
    ] {
        text += &format!(
            "\n### {title}\n\n| | Measured | Target | Verdict | Detail |\n|---|--:|--:|---|---|\n"
        );
        text.extend(rows.iter().map(Row::markdown));
    }
    text + &listings::sizes(results)
        + &listings::cxx_edits(results)
        + &listings::projection(results)
}

fn times(results: &Results) -> String {
    let Some(machine) = &results.machine else {
        return "No times have been measured.\n".into();
    };
    let linkers = chart::LINKERS.join(" | ");
    let mut text = format!(
        "### Times\n\nOn {machine}.\n\n| | {linkers} | ltod samples |\n|---|--:|--:|--:|--:|--:|\n"
    );
    for case in chart::cases(results) {
        let times = case
            .seconds
            .map(|time| time.map(seconds).unwrap_or_default());
        text += &format!(
            "| {} | {} | {} |\n",
            case.title,
            times.join(" | "),
            case.samples
        );
    }
    text
}

/// Replaces the tables in docs/performance.md.
pub fn publish(tables: &str) -> Result<()> {
    let path = toolchain::repository().join("docs/performance.md");
    let page = fs::read_to_string(&path)?;
    let parts = page.split_once(BEGIN).zip(page.split_once(END));
    let ((before, _), (_, after)) = parts.context("docs/performance.md has lost its markers")?;
    Ok(fs::write(
        path,
        format!("{before}{BEGIN}\n{tables}\n{END}{after}"),
    )?)
}
