//! The file behind `-dependency_info`, from which Xcode learns when to link again.

use std::collections::BTreeSet;

const VERSION: u8 = 0x00;
const INPUT: u8 = 0x10;
const NOT_FOUND: u8 = 0x11;
const OUTPUT: u8 = 0x40;

pub fn encode<'a>(
    inputs: impl Iterator<Item = &'a String>,
    not_found: impl Iterator<Item = &'a String>,
    outputs: impl Iterator<Item = &'a String>,
) -> Vec<u8> {
    let version = format!("ltod {}", crate::VERSION);
    let mut records = BTreeSet::from([(VERSION, &version)]);
    records.extend(inputs.map(|path| (INPUT, path)));
    records.extend(not_found.map(|path| (NOT_FOUND, path)));
    records.extend(outputs.map(|path| (OUTPUT, path)));
    let encode = |(code, text): (u8, &String)| [&[code], text.as_bytes(), &[0]].concat();
    records.into_iter().flat_map(encode).collect()
}
