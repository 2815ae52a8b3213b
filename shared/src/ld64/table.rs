//! The option table, read from `options.txt`.

use std::{collections::HashMap, sync::LazyLock};

use super::flag;

/// Who acts on an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The shim settles it, and never sends it.
    Shim,
    /// The server handles it by name.
    Server,
    /// `ld64.lld` gets it as it is. It names no path to open, other than the one it `reads`.
    Emitter,
    /// The server does the LTO, and the user's linker finishes. It is sent, as it may add roots.
    LocalFinish,
    /// Only the user's linker can do such a link.
    WholeLink,
    /// It has no bearing on the output, and is never sent.
    Ignored,
}

/// How an option's value leads to a linker input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    Path,
    Library,
    Framework,
}

#[derive(Debug)]
pub struct OptionSpec {
    /// The canonical spelling, without values.
    pub name: &'static str,
    /// The name with placeholders for the values.
    pub usage: &'static str,
    pub aliases: Vec<&'static str>,
    /// The number of values.
    pub arity: usize,
    /// Whether the one value follows the name in the same argument, as in `--icf=all`.
    pub joined: bool,
    /// Which value names a file that the link reads.
    pub reads: Option<usize>,
    /// Set where the option names an input. It then travels as that input, never as a flag.
    pub input: Option<InputKind>,
    pub fate: Fate,
    pub help: &'static str,
}

impl OptionSpec {
    /// Whether the file that it reads is text, and not bytes to be taken as they are.
    pub fn reads_text(&self) -> bool {
        !flag::is_among(self.name, &[flag::SECTCREATE, flag::IRPGO_PROFILE])
    }
}

/// Every option, in the table's order.
pub fn options() -> &'static [OptionSpec] {
    &TABLE.options
}

/// The option with this canonical name.
pub fn lookup(name: &str) -> Option<&'static OptionSpec> {
    spelled(name).filter(|option| option.name == name)
}

/// The option that an argument spells, in any spelling, and the value that is joined to it.
pub fn recognize(argument: &str) -> Option<(&'static OptionSpec, Option<&str>)> {
    if let Some(option) = spelled(argument) {
        return Some((option, None));
    }
    let (spelling, option) = TABLE
        .joined
        .iter()
        .filter(|(spelling, _)| argument.starts_with(spelling))
        .max_by_key(|(spelling, _)| spelling.len())?;
    Some((&options()[*option], Some(&argument[spelling.len()..])))
}

fn spelled(spelling: &str) -> Option<&'static OptionSpec> {
    TABLE.by_spelling.get(spelling).map(|&at| &options()[at])
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("options.txt")));

#[derive(Default)]
struct Table {
    options: Vec<OptionSpec>,
    by_spelling: HashMap<&'static str, usize>,
    joined: Vec<(&'static str, usize)>,
}

impl Table {
    fn parse(text: &'static str) -> Self {
        let mut table = Self::default();
        let mut fate = Fate::Shim;
        for row in text.lines() {
            if row.starts_with('[') {
                fate = parse_heading(row);
            } else if !row.starts_with('-') {
                continue;
            } else if let Some((usage, help)) = row.split_once("  ") {
                let option = parse_option(usage, help.trim_start(), fate);
                let name = option.name;
                table.options.push(option);
                table.add_spelling(name, table.options.len() - 1);
            } else {
                let (alias, name) = row
                    .split_once(" = ")
                    .expect("a row has help or is an alias");
                let at = table.by_spelling[name];
                table.options[at].aliases.push(alias);
                table.add_spelling(alias, at);
            }
        }
        table
    }

    fn add_spelling(&mut self, spelling: &'static str, at: usize) {
        let earlier = self.by_spelling.insert(spelling, at);
        assert!(earlier.is_none(), "{spelling} is in the table twice");
        if self.options[at].joined {
            self.joined.push((spelling, at));
        }
    }
}

fn parse_heading(heading: &str) -> Fate {
    match heading {
        "[shim]" => Fate::Shim,
        "[server]" => Fate::Server,
        "[emitter]" => Fate::Emitter,
        "[local finish]" => Fate::LocalFinish,
        "[whole link]" => Fate::WholeLink,
        "[ignored]" => Fate::Ignored,
        _ => panic!("{heading} is no fate"),
    }
}

fn parse_option(usage: &'static str, help: &'static str, fate: Fate) -> OptionSpec {
    let (name, values) = usage.split_at(usage.find('<').unwrap_or(usage.len()));
    OptionSpec {
        name: name.trim_end(),
        usage,
        aliases: Vec::new(),
        arity: values.split_whitespace().count(),
        joined: !values.is_empty() && !name.ends_with(' '),
        reads: values.split(' ').position(|value| value == "<file>"),
        input: match values {
            "<input>" => Some(InputKind::Path),
            "<library>" => Some(InputKind::Library),
            "<framework>" => Some(InputKind::Framework),
            _ => None,
        },
        fate,
        help,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(argument: &str) -> Option<(&str, Option<&str>)> {
        recognize(argument).map(|(option, value)| (option.name, value))
    }

    #[test]
    fn a_whole_name_wins_over_a_joined_value() {
        assert_eq!(read("-ld_classic"), Some(("-ld_classic", None)));
        assert_eq!(read("-lto_library"), Some(("-lto_library", None)));
        assert_eq!(read("-ldl"), Some(("-l", Some("dl"))));
        assert_eq!(read("-lazy-lz"), Some(("-l", Some("z"))));
        assert_eq!(read("--icf=safe"), Some(("--icf=", Some("safe"))));
        assert_eq!(read("-no_such_option"), None);
    }

    #[test]
    fn only_canonical_names_are_looked_up() {
        assert_eq!(read("-segcreate"), Some(("-sectcreate", None)));
        assert!(lookup("-segcreate").is_none());
        let option = lookup("-sectcreate").unwrap();
        assert_eq!((option.arity, option.reads), (3, Some(2)));
    }
}
