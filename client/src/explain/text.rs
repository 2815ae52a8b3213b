//! An explanation for a terminal.

use std::fmt::{Display, Formatter, Result};

use super::explanation::Explanation;
use crate::table::printable;

/// Longer lists are cut short. `--json` has them whole.
const MOST_ITEMS: usize = 10;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter) -> Result {
        writeln!(f, "{}", self.output)?;
        self.write_coverage(f)?;
        list(f, "  ", self.savings.sentences.iter())?;
        let [kept, internalized, removed] = self.symbols.by_fate().map(|(_, list)| list.len());
        writeln!(
            f,
            "\nSymbols: LTO removed {removed}, internalized {internalized} and kept {kept}."
        )?;
        let kept = self.symbols.kept.iter();
        list(
            f,
            "  ",
            kept.map(|symbol| format!("{}: {}", symbol.source_name, symbol.reason)),
        )?;
        writeln!(f, "\nCache: {}", self.cache.verdict())?;
        for (heading, items) in self
            .cache
            .changes
            .iter()
            .flat_map(|changes| changes.by_heading())
        {
            writeln!(f, "  {heading}")?;
            list(f, "    ", items.iter())?;
        }
        writeln!(f, "\nTime:")?;
        list(f, "  ", self.slower_paths.iter())?;
        let mut phases = self.time.longest_first().into_iter();
        phases.try_for_each(|(name, took)| writeln!(f, "  {took:9.1} ms  {name}"))
    }
}

impl Explanation {
    fn write_coverage(&self, f: &mut Formatter) -> Result {
        let coverage = &self.coverage;
        writeln!(
            f,
            "\nCoverage: {:.0}% of the code went through LTO.",
            coverage.percent()
        )?;
        writeln!(f, "  {:>12} {:>12}  library", "native bytes", "LTO bytes")?;
        let rows = coverage.libraries.iter().map(|library| {
            let advice = library.advice.map(|advice| format!(" ({advice})"));
            let (native, lto) = (library.native_bytes, library.lto_bytes);
            format!(
                "{native:12} {lto:12}  {}{}",
                library.name,
                advice.unwrap_or_default()
            )
        });
        list(f, "  ", rows)
    }
}

fn list(
    f: &mut Formatter,
    indent: &str,
    items: impl ExactSizeIterator<Item = impl Display>,
) -> Result {
    let more = items.len().saturating_sub(MOST_ITEMS);
    for item in items.take(MOST_ITEMS) {
        writeln!(f, "{indent}{}", printable(&item.to_string()))?;
    }
    if more > 0 {
        writeln!(f, "{indent}and {more} more")?;
    }
    Ok(())
}
