//! `@file` arguments.

/// Splits at white space. Quotes group, and a backslash takes the next character as it is.
/// `None` if a quote is left open.
pub fn split(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word
                .get_or_insert_default()
                .push(characters.next().unwrap_or('\\')),
            (_, Some(open)) if character == open => quote = None,
            ('"' | '\'', None) => {
                word.get_or_insert_default();
                quote = Some(character);
            }
            (_, None) if character.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// The text that [`split`] turns back into these words.
pub fn join(words: &[String]) -> String {
    let escaped = |word: &String| word.replace('\\', "\\\\").replace('"', "\\\"");
    words
        .iter()
        .map(|word| format!("\"{}\"\n", escaped(word)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_group_words() {
        let words = split("a 'b c'\r\n\"d'\"e f\\ g ''").unwrap();
        assert_eq!(words, ["a", "b c", "d'e", "f g", ""]);
        assert_eq!(split("a 'b"), None);
    }

    #[test]
    fn any_words_survive_joining() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = ['a', 'é', ' ', '\n', '\r', '"', '\'', '\\', '@'];
        for _ in 0..500 {
            let mut word = |_| {
                (0..random.usize(..6))
                    .map(|_| random.choice(alphabet).unwrap())
                    .collect()
            };
            let words: Vec<String> = (0..4).map(&mut word).collect();
            assert_eq!(split(&join(&words)).unwrap(), words);
        }
    }
}
