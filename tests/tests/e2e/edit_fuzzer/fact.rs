//! The templates in `facts/`. Each holds something that is true of a whole program, and the edit
//! that makes it false. `NAME.c` is both C and C++, and defines `unsigned NAME(unsigned)`.
//!
//! | In a template | Meaning |
//! |---|---|
//! | `//---` | What follows is for another module |
//! | `//--- NAME.h` | What follows is that header |
//! | A line that starts with `+` or `-` | The edit adds or removes it |
//! | `$K` | A random constant |
//! | `$WORK`, `$BULK` | A few, or many, random statements that change only `x` |
//! | `$CALL` | Perhaps a call to another fact's function |
//! | `$APART` | Perhaps `noinline` |
//! | `$LIBC` | C linkage |

use std::fs;

use fastrand::Rng;
use ltod_tests::toolchain;

pub struct Fact {
    pub name: String,
    pub needs_cxx: bool,
    pub pieces: Vec<Piece>,
}

pub struct Piece {
    pub header: Option<String>,
    template: String,
}

/// What one program makes of a piece's choices.
pub struct Filling<'a> {
    pub seed: u64,
    pub is_edited: bool,
    pub callee: Option<&'a str>,
}

impl Fact {
    pub fn all() -> Vec<Fact> {
        let folder = toolchain::repository().join("tests/tests/e2e/edit_fuzzer/facts");
        let files = toolchain::entries_of(&folder).into_iter();
        let read = |path: std::path::PathBuf| {
            let text = fs::read_to_string(&path).unwrap();
            Fact {
                name: path.file_stem().unwrap().to_string_lossy().into(),
                needs_cxx: path.extension().unwrap() == "cpp",
                pieces: text.split("//---").map(Piece::parse).collect(),
            }
        };
        files.map(read).collect()
    }
}

impl Piece {
    fn parse(text: &str) -> Piece {
        let (first_line, template) = text.split_once('\n').unwrap();
        let name = first_line.trim();
        Piece {
            header: name.ends_with(".h").then(|| name.into()),
            template: template.into(),
        }
    }

    pub fn render(&self, filling: &Filling) -> String {
        let mut seeds = Rng::with_seed(filling.seed);
        let mut text = String::new();
        for line in self.template.lines() {
            // Drawn for absent lines too, so that an edit leaves the other lines as they were.
            let mut rng = seeds.fork();
            if line.starts_with(if filling.is_edited { '-' } else { '+' }) {
                continue;
            }
            let mut parts = line.trim_start_matches(['+', '-']).split('$');
            text.extend(parts.next());
            for part in parts {
                let rest = part.trim_start_matches(|c: char| c.is_ascii_uppercase());
                text += &expand(&part[..part.len() - rest.len()], filling.callee, &mut rng);
                text += rest;
            }
            text += "\n";
        }
        text
    }
}

fn expand(placeholder: &str, callee: Option<&str>, rng: &mut Rng) -> String {
    match placeholder {
        "K" => format!("{}u", rng.u32(2..5000)),
        "WORK" => statements(rng.usize(1..4), rng),
        "BULK" => statements(rng.usize(6..30), rng),
        "CALL" => callee.map_or(String::new(), |name| {
            format!("unsigned {name}(unsigned);\n    x += {name}(x);")
        }),
        "APART" if rng.u32(..3) > 0 => "__attribute__((noinline))".into(),
        "APART" => String::new(),
        "LIBC" => "\n#ifdef __cplusplus\nextern \"C\"\n#endif\n".into(),
        _ => panic!("${placeholder} is not a placeholder"),
    }
}

fn statements(count: usize, rng: &mut Rng) -> String {
    let statement = |_| {
        let (odd, shift) = (rng.u32(1..5000) * 2 + 1, rng.u32(3..20));
        match rng.u32(..8) {
            0 => format!("for (unsigned n = x % 4; n; n--)\n        x = x * {odd} + n;"),
            1 | 2 => format!("if (x >> {shift} & 1)\n        x += x / {odd};"),
            3..6 => format!("x ^= (x >> {shift}) + {odd};"),
            _ => format!("x = x * {odd} + {shift};"),
        }
    };
    (0..count).map(statement).collect::<Vec<_>>().join("\n    ")
}
