//! Does to textual IR what the splitter does to a shard.

use ltod_jobs::{DebugSubstitutions, SourceFile};
use regex::{Captures, Regex};

pub fn rank(ir: &str) -> (String, DebugSubstitutions) {
    let mut taken = DebugSubstitutions::default();
    let ir = replace(
        ir,
        r"(!DIMacro.*)|\b(line|scopeLine): ([1-9]\d*)",
        |found| {
            if found.get(1).is_some() {
                return found[0].to_owned();
            }
            let rank = intern(&mut taken.lines, found[3].parse().unwrap());
            let rank = DebugSubstitutions::FIRST_RANK as usize + rank;
            format!("{}: {rank}", &found[2])
        },
    );
    let file = r#"DIFile\(filename: "(.*?)", directory: "(.*?)"(.*checksum: "(\w+)")?"#;
    let ir = replace(&ir, file, |found| {
        let md5 = found.get(4).map(|it| u128::from_str_radix(it.as_str(), 16));
        let index = taken.files.len();
        taken.files.push(SourceFile {
            name: unescape(&found[1]),
            directory: unescape(&found[2]),
            md5: md5.map(|md5| md5.unwrap().to_be_bytes()),
        });
        let checksum = match found.get(4) {
            Some(_) => format!(r#", checksumkind: CSK_MD5, checksum: "{:032}""#, 0),
            None => String::new(),
        };
        format!(r#"DIFile(filename: "<ltod:f{index}>", directory: "<ltod:d{index}>"{checksum}"#)
    });
    let string = r#"(sysroot): "(.*?)"|(name): "([^"]*lambda at [^"]*)""#;
    let ir = replace(&ir, string, |found| {
        let (_, [field, text]) = found.extract();
        let index = intern(&mut taken.strings, unescape(text));
        format!(r#"{field}: "<ltod:s{index}>""#)
    });
    (ir, taken)
}

fn replace(text: &str, pattern: &str, with: impl FnMut(&Captures) -> String) -> String {
    let pattern = Regex::new(pattern).unwrap();
    pattern.replace_all(text, with).into_owned()
}

fn intern<T: PartialEq>(table: &mut Vec<T>, value: T) -> usize {
    table.iter().position(|it| *it == value).unwrap_or_else(|| {
        table.push(value);
        table.len() - 1
    })
}

/// IR spells unprintable bytes as `\C3`.
fn unescape(text: &str) -> Vec<u8> {
    let mut parts = text.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap());
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes
}
