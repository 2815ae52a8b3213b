//! One `-time-passes` report from those of many workers.

use std::{collections::BTreeMap, fmt::Write, sync::LazyLock};

use regex::Regex;

const RULE: &str =
    "===-------------------------------------------------------------------------===";

static TABLE: LazyLock<Regex> = LazyLock::new(|| {
    let head = r"===-+===\n\s*(?<title>.+)\n===-+===\n(?:.*Total Execution Time.*\n)?\n";
    let body = r"(?<columns>.*--- Name ---)\n(?<rows>(?:.+\n)*)\n?";
    Regex::new(&format!("{head}{body}")).unwrap()
});

/// A time with its share, or the dashes that stand for one in a column that sums to nothing.
static CELL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?<seconds>\d+\.\d+) \( *[\d.]+%\)|-----").unwrap());

/// A row's name, after any counts of memory and instructions, and without its run's number.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:-?\d+\s+)*(?<name>.*?)(?: #\d+)?\s*$").unwrap());

#[derive(Clone, Copy, Default)]
struct Seconds {
    processor: f64,
    wall: f64,
}

impl std::ops::AddAssign for Seconds {
    fn add_assign(&mut self, other: Self) {
        self.processor += other.processor;
        self.wall += other.wall;
    }
}

type Rows = BTreeMap<String, Seconds>;

/// Sums the rows of tables with one title. Any other text comes first, as it is.
pub fn merge(printed: &[String]) -> String {
    let mut text = String::new();
    let mut tables = BTreeMap::<&str, Rows>::new();
    for output in printed.iter().filter(|output| !output.is_empty()) {
        text += &TABLE.replace_all(output, "");
        for table in TABLE.captures_iter(output) {
            let title = table.name("title").map_or("", |title| title.as_str());
            let has_processor_time = table["columns"].contains("User+System");
            let rows = table["rows"]
                .lines()
                .filter_map(|row| parse_row(row, has_processor_time));
            for (name, seconds) in rows.filter(|(name, _)| name != "Total") {
                *tables.entry(title).or_default().entry(name).or_default() += seconds;
            }
        }
    }
    for (title, rows) in tables {
        write_table(&mut text, title, rows).expect("a string takes any text");
    }
    text
}

fn parse_row(row: &str, has_processor_time: bool) -> Option<(String, Seconds)> {
    let cells: Vec<_> = CELL.captures_iter(row).collect();
    let from_end = |index| {
        cells
            .iter()
            .nth_back(index)?
            .name("seconds")?
            .as_str()
            .parse()
            .ok()
    };
    let seconds = Seconds {
        processor: from_end(1).filter(|_| has_processor_time).unwrap_or(0.0),
        wall: from_end(0).unwrap_or(0.0),
    };
    let name = NAME.captures(&row[cells.last()?.get(0)?.end()..])?;
    Some((name["name"].to_owned(), seconds))
}

fn write_table(text: &mut String, title: &str, rows: Rows) -> std::fmt::Result {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|(_, a), (_, b)| b.wall.total_cmp(&a.wall));
    let mut total = Seconds::default();
    rows.iter().for_each(|(_, seconds)| total += *seconds);
    let Seconds { processor, wall } = total;
    writeln!(
        text,
        "{RULE}\n{}\n{RULE}",
        format!("{title:^80}").trim_end()
    )?;
    writeln!(
        text,
        "  Total Execution Time: {processor:.4} seconds ({wall:.4} wall clock)\n"
    )?;
    writeln!(text, "   --User+System--   ---Wall Time---  --- Name ---")?;
    rows.push(("Total".to_owned(), total));
    for (name, seconds) in rows {
        for (part, whole) in [(seconds.processor, processor), (seconds.wall, wall)] {
            let share = 100.0 * part / whole.max(f64::MIN_POSITIVE);
            write!(text, "  {part:7.4} ({share:5.1}%)")?;
        }
        writeln!(text, "  {name}")?;
    }
    writeln!(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(columns: &str, rows: &str) -> String {
        let total = "  Total Execution Time: 1.0 seconds (1.0 wall clock)";
        format!("{RULE}\n   Passes\n{RULE}\n{total}\n\n   {columns}  --- Name ---\n{rows}\n")
    }

    #[test]
    fn rows_are_summed_by_name_whatever_their_columns() {
        let first = table(
            "---User Time---   --User+System--   ---Wall Time---",
            "   0.1000 ( 50.0%)   0.2000 ( 50.0%)   0.3000 ( 50.0%)  GVN #2\n   \
             0.1000 (100.0%)   0.2000 (100.0%)   0.3000 (100.0%)  Total\n",
        );
        let second = table(
            "---Wall Time---  ---Mem---",
            "   0.1000 ( 50.0%)       4096  GVN\n   0.6000 ( 50.0%)          0  Inliner\n",
        );
        let merged = merge(&[format!("other text\n{first}"), second]);
        assert!(merged.starts_with("other text\n==="), "{merged}");
        assert_eq!(merged.matches("Passes").count(), 1);
        let rows: Vec<_> = merged.lines().filter(|line| line.contains('%')).collect();
        let expected = [
            "   0.0000 (  0.0%)   0.6000 ( 60.0%)  Inliner",
            "   0.2000 (100.0%)   0.4000 ( 40.0%)  GVN",
            "   0.2000 (100.0%)   1.0000 (100.0%)  Total",
        ];
        assert_eq!(rows, expected);
    }
}
