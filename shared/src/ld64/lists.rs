//! Files that hold one entry on each line.

/// A text file's contents without the byte order mark that some editors write.
pub fn without_bom(contents: &[u8]) -> &[u8] {
    contents.strip_prefix(b"\xef\xbb\xbf").unwrap_or(contents)
}

/// The lines that are not blank, trimmed. Comments stay: each kind of list has its own.
pub fn lines(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    without_bom(contents)
        .split(|byte| matches!(byte, b'\n' | b'\r'))
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn lines_are_the_same_however_the_file_was_saved() {
        for saved in ["a b\né\n", "\u{feff}a b\r\n\r\n é", "a b \ré\r"] {
            let lines: Vec<_> = super::lines(saved.as_bytes()).collect();
            assert_eq!(lines, ["a b".as_bytes(), "é".as_bytes()], "{saved:?}");
        }
    }
}
