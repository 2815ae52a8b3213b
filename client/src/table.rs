//! Rows in columns, for a terminal.

/// The cells may be other users' text, so control characters are spelled out.
pub fn format<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = [heads.map(String::from)].into_iter().chain(rows);
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<_> = (0..N).filter_map(width).collect();
    let line = |row: &[String; N]| {
        let cells =
            row.iter()
                .zip(&widths)
                .zip(heads)
                .map(|((cell, width), head)| match is_numeric(head) {
                    true => format!("{cell:>width$}  "),
                    false => format!("{cell:<width$}  "),
                });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn is_numeric(head: &str) -> bool {
    matches!(
        head,
        "BYTES" | "CHANGE" | "SHARE" | "SIZE" | "ENTRIES" | "SECONDS"
    )
}

pub fn printable(cell: &str) -> String {
    let spelled = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    match cell {
        "" => "-".into(),
        _ => cell.chars().map(spelled).collect(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_and_escapes_stay_text() {
        let rows = [["\x1b[2J\n", "1"], ["", "22"]].map(|row| row.map(String::from));
        let expected = "NAME         N\n\\u{1b}[2J\\n  1\n-            22\n";
        assert_eq!(super::format(["NAME", "N"], rows.into_iter()), expected);
    }
}
