//! Turns the shim's arguments into options and inputs, with response files and file lists opened.

pub mod response_file;

use std::{collections::VecDeque, ffi::OsString};

use anyhow::{Context, Result, bail, ensure};
use ltod_shared::ld64::flag;
use ltod_shared::ld64::{self, Fate, InputKind, OptionSpec};

use crate::{failure::Cause, search::join, text};

const MAX_RESPONSE_DEPTH: usize = 16;
/// Depth alone would let a few files that name each other many times run for ever.
const MAX_RESPONSE_FILES: usize = 10_000;

/// An option with its values, or a plain input.
#[derive(Clone, Debug)]
pub struct Argument {
    /// `None` for a plain input, whose path is the one value.
    pub option: Option<&'static OptionSpec>,
    pub values: Vec<String>,
    /// It was given as rustc's `-plugin-opt=`.
    pub is_plugin_option: bool,
}

impl Argument {
    fn new(option: Option<&'static OptionSpec>, values: Vec<String>) -> Self {
        Self {
            option,
            values,
            is_plugin_option: false,
        }
    }

    /// The option's canonical name. It is empty for a plain input.
    pub fn name(&self) -> &'static str {
        self.option.map_or("", |option| option.name)
    }

    pub fn fate(&self) -> Fate {
        self.option.map_or(Fate::Shim, |option| option.fate)
    }

    pub fn input_kind(&self) -> Option<InputKind> {
        self.option
            .map_or(Some(InputKind::Path), |option| option.input)
    }

    /// The argument as a linker takes it.
    pub fn words(&self) -> Vec<String> {
        match self.option {
            None => self.values.clone(),
            Some(option) if option.joined => vec![format!("{}{}", option.name, self.values[0])],
            Some(option) => [&[option.name.to_owned()], &self.values[..]].concat(),
        }
    }
}

#[derive(Debug, Default)]
pub struct CommandLine {
    pub arguments: Vec<Argument>,
    /// The response files and file lists that were read.
    pub lists: Vec<String>,
    unknown_option: Option<String>,
}

impl CommandLine {
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let line = Self::parse_leniently(arguments)?;
        line.check_known().map(|()| line)
    }

    pub fn check_known(&self) -> Result<()> {
        let unknown = self.unknown_option.as_ref();
        unknown.map_or(Ok(()), |word| {
            Err(Cause::Flag.because(format!("unknown option: {word}")))
        })
    }

    /// An unknown option and its values count as inputs, so that another linker can still get them.
    pub fn parse_leniently(arguments: &[OsString]) -> Result<Self> {
        let mut line = Self::default();
        // The values of an unknown option can look like anything.
        match line.add_all(arguments) {
            Err(error) => Err(line.check_known().err().unwrap_or(error)),
            Ok(()) => Ok(line),
        }
    }

    fn add_all(&mut self, arguments: &[OsString]) -> Result<()> {
        let mut pending = arguments.iter().map(word).collect::<Result<Pending>>()?;
        // `@` opens a file only where an option could stand: `@rpath/…` is a common value.
        while let Some((word, depth)) = pending.pop_front() {
            if let Some(path) = word.strip_prefix('@') {
                for word in self.read_response_file(path, depth)?.into_iter().rev() {
                    pending.push_front((word, depth + 1));
                }
            } else if !word.starts_with('-') {
                self.arguments
                    .extend((!word.is_empty()).then(|| Argument::new(None, vec![word])));
            } else if let Some(option) = take_option(&word, &mut pending)? {
                self.add_option(option)?;
            } else {
                self.unknown_option.get_or_insert(word.clone());
                self.add_input(word);
            }
        }
        Ok(())
    }

    pub fn has(&self, name: impl AsRef<str>) -> bool {
        self.all(name).next().is_some()
    }

    /// The values of each use of an option.
    pub fn all<'a, N: AsRef<str>>(
        &'a self,
        name: N,
    ) -> impl Iterator<Item = &'a [String]> + use<'a, N> {
        let name = ld64::lookup(name.as_ref())
            .expect("the shim asks only for options in the table")
            .name;
        let uses = self
            .arguments
            .iter()
            .filter(move |argument| argument.name() == name);
        uses.map(|argument| &argument.values[..])
    }

    /// The value of each use of an option that takes one.
    pub fn each<'a, N: AsRef<str>>(
        &'a self,
        name: N,
    ) -> impl Iterator<Item = &'a str> + use<'a, N> {
        self.all(name).map(|values| values[0].as_str())
    }

    pub fn last(&self, name: impl AsRef<str>) -> Option<&str> {
        self.each(name).last()
    }

    /// Whether `on` is given, and `off` does not follow it.
    pub fn is_on(&self, on: impl AsRef<str>, off: impl AsRef<str>) -> bool {
        let (on, off) = (on.as_ref(), off.as_ref());
        let mut names = self.arguments.iter().map(Argument::name);
        names.rfind(|name| [on, off].contains(name)) == Some(on)
    }

    pub fn first_with(&self, fate: Fate) -> Option<&Argument> {
        self.arguments
            .iter()
            .find(|argument| argument.fate() == fate)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Argument> {
        self.arguments
            .iter()
            .filter(|argument| argument.input_kind().is_some())
    }

    pub fn output(&self) -> &str {
        self.last(flag::O).unwrap_or("a.out")
    }

    /// The name by which the user knows the output. A slice of a universal program has a temporary
    /// one of its own.
    pub fn final_output(&self) -> &str {
        let whole = self.last(flag::FINAL_OUTPUT).filter(|_| self.is_slice());
        whole.unwrap_or(self.output())
    }

    pub fn is_slice(&self) -> bool {
        self.has(flag::ARCH_MULTIPLE)
    }

    /// The `-mllvm` options, with `-mllvm -option -mllvm value` joined into `-option=value`.
    pub fn llvm_options(&self) -> Vec<String> {
        let mut options: Vec<String> = Vec::new();
        for word in self.each(flag::MLLVM) {
            let is_value = !word.starts_with('-') || word.parse::<i64>().is_ok();
            match options.last_mut() {
                Some(option) if is_value && !option.contains('=') => *option += &format!("={word}"),
                _ => options.push(word.to_owned()),
            }
        }
        options
    }

    fn read_response_file(&mut self, path: &str, depth: usize) -> Result<Vec<String>> {
        ensure!(
            depth < MAX_RESPONSE_DEPTH,
            "{path}: response files nest deeper than the limit of {MAX_RESPONSE_DEPTH}"
        );
        ensure!(
            self.lists.len() < MAX_RESPONSE_FILES,
            "{path}: the link reads more than the limit of {MAX_RESPONSE_FILES} response files"
        );
        self.lists.push(path.to_owned());
        response_file::split(&text::read(path)?)
            .with_context(|| format!("{path}: a quote is never closed"))
    }

    fn add_input(&mut self, path: String) {
        self.arguments.push(Argument::new(None, vec![path]));
    }

    fn add_option(&mut self, argument: Argument) -> Result<()> {
        match argument.name() {
            name if name == flag::FILELIST => self.add_file_list(&argument.values[0])?,
            name if name == flag::PLUGIN_OPT => self
                .arguments
                .push(translate_plugin_option(&argument.values[0])),
            _ => self.arguments.push(argument),
        }
        Ok(())
    }

    fn add_file_list(&mut self, value: &str) -> Result<()> {
        // A comma may also be part of the list's own name.
        let (list, folder) = match value.rsplit_once(',') {
            Some(parts) if !std::path::Path::new(value).exists() => parts,
            _ => (value, ""),
        };
        for entry in ld64::lines(text::read(list)?.as_bytes()) {
            self.add_input(join(folder, std::str::from_utf8(entry)?));
        }
        self.lists.push(list.to_owned());
        Ok(())
    }
}

/// Words still to parse, each with the depth of the response file that it came from.
type Pending = VecDeque<(String, usize)>;

fn word(argument: &OsString) -> Result<(String, usize)> {
    match argument.to_str() {
        Some(word) => Ok((word.to_owned(), 0)),
        None => Err(Cause::Flag.because(format!("the argument {argument:?} is not UTF-8"))),
    }
}

fn take_option(word: &str, pending: &mut Pending) -> Result<Option<Argument>> {
    let Some((option, joined)) = ld64::recognize(word) else {
        return Ok(None);
    };
    let values = match joined {
        Some(value) => vec![value.to_owned()],
        None if word.ends_with('=') => vec![String::new()],
        None if pending.len() < option.arity => bail!("{word} lacks a value: {}", option.usage),
        None => pending
            .drain(..option.arity)
            .map(|(value, _)| value)
            .collect(),
    };
    Ok(Some(Argument::new(Some(option), values)))
}

fn translate_plugin_option(option: &str) -> Argument {
    let (name, value) = match (option.strip_prefix('O'), option.strip_prefix("mcpu=")) {
        (Some(level), _) => (flag::LTO_O, level),
        (_, Some(cpu)) => (flag::MCPU, cpu),
        _ => (flag::MLLVM, option),
    };
    Argument {
        option: ld64::lookup(name.as_str()),
        values: vec![value.to_owned()],
        is_plugin_option: true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<CommandLine> {
        CommandLine::parse(&words.into_iter().map(Into::into).collect::<Vec<_>>())
    }

    fn canonical(line: &CommandLine) -> Vec<String> {
        line.arguments.iter().flat_map(Argument::words).collect()
    }

    #[test]
    fn spellings_become_canonical() {
        let line = "-L lib -whyload a.o -rpath @loader_path -plugin-opt=O3 -plugin-opt=mcpu=m1";
        assert_eq!(
            canonical(&parse(line.split(' ')).unwrap()).join(" "),
            "-Llib -why_load a.o -rpath @loader_path --lto-O3 -mcpu m1"
        );
    }

    #[test]
    fn a_separate_llvm_value_is_joined() {
        let line = "-mllvm -a -mllvm -b -mllvm 5 -mllvm -c=1 -mllvm -d -mllvm -7";
        let options = parse(line.split(' ')).unwrap().llvm_options();
        assert_eq!(options, ["-a", "-b=5", "-c=1", "-d=-7"]);
    }

    #[test]
    fn a_missing_value_is_named() {
        let error = parse(["-sectcreate", "__A", "__b"]).unwrap_err();
        assert!(
            error
                .to_string()
                .contains("-sectcreate <segment> <section> <file>")
        );
    }

    #[test]
    fn a_random_line_means_the_same_as_its_canonical_form() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut parsed = 0;
        for _ in 0..2000 {
            let word = |_| match random.choice(ld64::options()).unwrap().name {
                "-filelist" => "x.o".to_owned(),
                name => [name, "value", &format!("{name}x")][random.usize(..3)].to_owned(),
            };
            if let Ok(line) = parse((0..4).map(word)) {
                assert_eq!(
                    canonical(&parse(canonical(&line)).unwrap()),
                    canonical(&line)
                );
                parsed += 1;
            }
        }
        assert!(parsed > 100);
    }
}
