//! A linked corpus program beside lld's link of it.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::MachO;

#[derive(Debug)]
pub struct Comparison {
    /// How much larger `__text` is than lld's, in percent.
    pub text_growth: f64,
    pub file_growth: f64,
    pub same_text: bool,
    pub same_exports: bool,
}

impl Comparison {
    pub fn of(ours: &Path, lld: &Path) -> Comparison {
        let growth = |[ours, lld]: [usize; 2]| (ours as f64 / lld as f64 - 1.0) * 100.0;
        let file_size = |path| fs::read(path).expect("the link wrote it").len();
        let programs = [ours, lld].map(MachO::open);
        let text = programs.each_ref().map(text_of);
        Comparison {
            text_growth: growth(text.each_ref().map(Vec::len)),
            file_growth: growth([ours, lld].map(file_size)),
            same_text: text[0] == text[1],
            same_exports: programs[0].exports() == programs[1].exports(),
        }
    }
}

pub fn text_of(program: &MachO) -> Vec<u8> {
    program.section("__text").expect("a program has code").data
}

/// The resolutions that `-save-temps` left beside `binary`, with inputs named without folders.
pub fn resolutions_of(binary: &Path) -> String {
    let text = fs::read_to_string(binary.with_extension("resolution.txt"));
    let folders = Regex::new(r"(?m)^(-r=)?/[^,\n]*/").expect("a valid pattern");
    let text = text.expect("the link saved its temporaries");
    folders.replace_all(&text, "$1").into_owned()
}
