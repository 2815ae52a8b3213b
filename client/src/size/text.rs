//! Sizes and their changes, for a terminal or a pull request.

use super::{Diff, Sizes, diff::Change, moves::file_name};
use crate::{
    statistics::with_commas,
    table::{self, printable},
};

/// Of a name in a table. `--json` has them whole.
const MOST_CHARACTERS: usize = 160;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Markdown,
}

impl Style {
    pub fn sizes(self, sizes: &Sizes, excesses: &[String], most: usize) -> String {
        let row = |bytes: u64, name: &str| {
            let share = 100.0 * bytes as f64 / sizes.total_bytes.max(1) as f64;
            [with_commas(bytes), format!("{share:.1}%"), self.name(name)]
        };
        let mut objects: Vec<_> = sizes.libraries.iter().flat_map(|it| &it.objects).collect();
        objects.sort_by_key(|object| std::cmp::Reverse(object.bytes));
        let symbols = sizes.symbols.iter().map(|it| {
            [
                with_commas(it.bytes),
                self.name(file_name(&it.object)),
                self.name(&it.name),
            ]
        });
        let zeros = sizes
            .zero_fill
            .iter()
            .map(|it| [with_commas(it.bytes), self.name(&it.name)]);
        [
            self.heading(
                &sizes.output,
                &format!("{} bytes", with_commas(sizes.total_bytes)),
                excesses,
            ),
            self.table(
                ["BYTES", "SHARE", "SECTION"],
                sizes.sections.iter().map(|it| row(it.bytes, &it.name)),
                most,
            ),
            self.table(["BYTES", "IN MEMORY ONLY"], zeros, most),
            self.table(
                ["BYTES", "SHARE", "LIBRARY"],
                sizes.libraries.iter().map(|it| row(it.bytes, &it.name)),
                most,
            ),
            self.table(
                ["BYTES", "SHARE", "OBJECT"],
                objects.iter().map(|it| row(it.bytes, &it.name)),
                most,
            ),
            self.table(["BYTES", "OBJECT", "SYMBOL"], symbols, most),
        ]
        .concat()
    }

    pub fn diff(self, diff: &Diff, excesses: &[String], most: usize) -> String {
        let summary = format!(
            "{} bytes, from {}; without padding, {}",
            with_commas(diff.total_bytes),
            with_commas(diff.before_bytes),
            signed(diff.growth_bytes)
        );
        let row = |it: &Change| {
            [
                signed(it.delta_bytes),
                with_commas(it.bytes),
                it.change.into(),
                self.name(&it.name),
            ]
        };
        let table = |kind, changes: &[Change]| {
            self.table(
                ["CHANGE", "BYTES", "IT", kind],
                changes.iter().map(row),
                most,
            )
        };
        let symbols = diff.symbols.iter().map(|it| {
            let [delta, bytes, change, name] = row(it);
            [
                delta,
                bytes,
                change,
                self.name(file_name(&it.library)),
                name,
            ]
        });
        [
            self.heading(&diff.output, &summary, excesses),
            table("LIBRARY", &diff.libraries),
            table("OBJECT", &diff.objects),
            self.table(
                ["CHANGE", "BYTES", "IT", "LIBRARY", "SYMBOL"],
                symbols,
                most,
            ),
            table("SECTION", &diff.sections),
        ]
        .concat()
    }

    fn heading(self, output: &str, summary: &str, excesses: &[String]) -> String {
        if self == Self::Plain {
            return format!("{}: {summary}\n", printable(output));
        }
        let excesses = excesses
            .iter()
            .map(|it| format!("\n**Over budget:** {}\n", code_span(it)));
        format!(
            "### {}: {summary}\n{}",
            code_span(file_name(output)),
            excesses.collect::<String>()
        )
    }

    fn table<const N: usize>(
        self,
        heads: [&str; N],
        rows: impl ExactSizeIterator<Item = [String; N]>,
        most: usize,
    ) -> String {
        let more = match rows.len() {
            0 => return String::new(),
            all if all > most => format!(
                "{}and {} more\n",
                if self == Self::Plain { "" } else { "\n" },
                all - most
            ),
            _ => String::new(),
        };
        if self == Self::Plain {
            return format!("\n{}{more}", table::format(heads, rows.take(most)));
        }
        let line = |cells: [String; N]| {
            format!(
                "| {} |\n",
                cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
            )
        };
        let rule = heads.map(|head| {
            if table::is_numeric(head) {
                "--:"
            } else {
                "---"
            }
            .to_owned()
        });
        let heads = heads.map(|head| head[..1].to_owned() + &head[1..].to_lowercase());
        let lines: String = [heads, rule]
            .into_iter()
            .chain(rows.take(most))
            .map(line)
            .collect();
        format!("\n{lines}{more}")
    }

    fn name(self, name: &str) -> String {
        let mut short: String = name.chars().take(MOST_CHARACTERS).collect();
        short.extend((short.len() < name.len()).then_some('…'));
        match self {
            Self::Plain => short,
            Self::Markdown => code_span(&short),
        }
    }
}

pub fn signed(bytes: i64) -> String {
    format!(
        "{}{}",
        if bytes < 0 { "-" } else { "+" },
        with_commas(bytes.unsigned_abs())
    )
}

/// Nothing in it is markup, a mention or a link. A backslash before a bar would undo the bar's
/// escape in a table, so a space comes between them.
fn code_span(text: &str) -> String {
    let text = printable(text).replace("\\|", "\\ |");
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    format!("{fence} {text} {fence}")
}
