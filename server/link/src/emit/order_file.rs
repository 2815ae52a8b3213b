//! An order file for the emitter, which knows each object by a token.

use ltod_shared::ld64;
use rustc_hash::FxHashMap;

use super::objects::Staged;

const ARCHITECTURES: [&str; 6] = ["arm64:", "x86_64:", "arm:", "i386:", "ppc:", "ppc64:"];

/// A line is `[architecture:][file:]symbol`, where the file is a base name.
pub fn translate(contents: &[u8], objects: &[Staged]) -> Vec<u8> {
    let mut tokens = FxHashMap::<_, Vec<_>>::default();
    for object in objects {
        let file = tokens.entry(base_name(&object.name).as_bytes());
        file.or_default().push(base_name(&object.token).as_bytes());
    }
    let mut translated = Vec::new();
    for line in ld64::lines(contents) {
        let mut prefixes = ARCHITECTURES.iter().map(|it| it.as_bytes());
        let architecture = prefixes.find(|it| line.starts_with(it)).unwrap_or_default();
        let Some((file, symbol)) = split_file(&line[architecture.len()..]) else {
            translated.extend([line, b"\n"].concat());
            continue;
        };
        for token in tokens.get(file).into_iter().flatten() {
            translated.extend([architecture, token, symbol, b"\n"].concat());
        }
    }
    translated
}

/// The symbol keeps the colon before it.
fn split_file(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let ends_file = |at: &usize| {
        [&b".o"[..], b".o)"]
            .iter()
            .any(|end| line[..*at].ends_with(end))
    };
    let colons = (0..line.len()).filter(|at| line[*at] == b':');
    colons
        .into_iter()
        .find(ends_file)
        .map(|at| line.split_at(at))
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_stands_for_every_object_of_that_name() {
        let objects = [
            ("x/a.o", ".//1.o"),
            ("y/a.o", "./2.o"),
            ("x/lib.a(b.o)", "./3.o"),
        ];
        let objects = objects.map(|(name, token)| Staged {
            name: name.into(),
            token: token.into(),
        });
        let given = "a.o:_f\r\narm64:lib.a(b.o):_g\n\nc.o:_h\n-[C with:]\n";
        let expected = "1.o:_f\n2.o:_f\narm64:3.o:_g\n-[C with:]\n";
        assert_eq!(translate(given.as_bytes(), &objects), expected.as_bytes());
    }
}
