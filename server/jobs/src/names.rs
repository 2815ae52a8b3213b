//! A symbol's name is bytes, and nearly always UTF-8. As text it must still tell any two apart.

use std::borrow::Cow;

/// Each byte that is no UTF-8 becomes a character from here on, at the end of a private plane.
const FIRST_ESCAPE: u32 = 0x10_ff00;

fn escape(byte: &u8) -> Option<char> {
    char::from_u32(FIRST_ESCAPE + u32::from(*byte))
}

fn escaped(character: char) -> Option<u8> {
    u32::from(character)
        .checked_sub(FIRST_ESCAPE)
        .map(|it| it as u8)
}

pub fn symbol_text(bytes: &[u8]) -> String {
    if bytes.is_ascii() {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().flat_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().flat_map(escape));
    }
    text
}

/// The inverse of [`symbol_text`].
pub fn symbol_bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::new();
    for character in text.chars() {
        match escaped(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back() {
        let like_an_escape = "_\u{10ffe9}".as_bytes();
        for name in [
            b"_main",
            "_é".as_bytes(),
            b"_\xe9",
            b"\xff\xfe",
            like_an_escape,
        ] {
            assert_eq!(symbol_bytes(&symbol_text(name)), name);
        }
        assert_eq!(symbol_text("_é".as_bytes()), "_é");
    }
}
