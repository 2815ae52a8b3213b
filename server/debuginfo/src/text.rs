//! Real lines and paths in free text.

use ltod_jobs::DebugSubstitutions;

use crate::placeholder::{Placeholder, real_line, strip_number};

/// Returns a diagnostic with its placeholders replaced, and the line in each `<ltod:f3>:65540:7`.
pub fn restore_text(message: &str, substitutions: &DebugSubstitutions) -> String {
    let mut text = message.as_bytes();
    let mut restored = Vec::with_capacity(text.len());
    while let Some((&first, rest)) = text.split_first() {
        text = replace_placeholder(text, substitutions, &mut restored).unwrap_or_else(|| {
            restored.push(first);
            rest
        });
    }
    String::from_utf8_lossy(&restored).into_owned()
}

/// Writes what the start of `text` stands for, if anything, and returns the rest.
fn replace_placeholder<'a>(
    text: &'a [u8],
    substitutions: &DebugSubstitutions,
    out: &mut Vec<u8>,
) -> Option<&'a [u8]> {
    let (placeholder, rest) = Placeholder::strip(text)?;
    let real = placeholder.real(substitutions).ok()?;
    if let Placeholder::Directory(_) = placeholder
        && let Some(name) = rest.strip_prefix(b"/")
        && (real.is_empty() || is_absolute(name, substitutions))
    {
        // LLVM joined the two because a placeholder is a relative path.
        return Some(name);
    }
    out.extend_from_slice(real);
    if let Placeholder::File(_) = placeholder
        && let Some((rank, rest)) = rest.strip_prefix(b":").and_then(strip_number)
        && let Ok(line) = real_line(rank, substitutions)
    {
        out.extend_from_slice(format!(":{line}").as_bytes());
        return Some(rest);
    }
    Some(rest)
}

fn is_absolute(text: &[u8], substitutions: &DebugSubstitutions) -> bool {
    Placeholder::strip(text)
        .and_then(|(placeholder, _)| placeholder.file(substitutions))
        .is_some_and(|file| file.name.starts_with(b"/"))
}

#[cfg(test)]
mod tests {
    use ltod_jobs::SourceFile;

    use super::*;

    #[test]
    fn diagnostics_show_real_places() {
        let file = |name: &str| SourceFile {
            name: name.into(),
            directory: "/home/é".into(),
            md5: None,
        };
        let substitutions = DebugSubstitutions {
            lines: vec![7, 70_000],
            strings: vec!["call<(lambda at <ltod:f0>:1:2)>".into()],
            files: vec![file("src/a.c"), file("/usr/b.h")],
        };
        for (message, expected) in [
            ("<ltod:f0>:65536:3: big frame", "src/a.c:7:3: big frame"),
            ("at <ltod:f1>:65537", "at /usr/b.h:70000"),
            ("<ltod:f0>:0:0 of 65536", "src/a.c:0:0 of 65536"),
            ("<ltod:d0>/<ltod:f0>:65536", "/home/é/src/a.c:7"),
            ("<ltod:d1>/<ltod:f1>", "/usr/b.h"),
            ("<ltod:s0>:65536", "call<(lambda at <ltod:f0>:1:2)>:65536"),
            ("<ltod:f2>:65536 <ltod:f", "<ltod:f2>:65536 <ltod:f"),
            ("<ltod:f0>:65538", "src/a.c:65538"),
        ] {
            assert_eq!(restore_text(message, &substitutions), expected);
        }
    }
}
