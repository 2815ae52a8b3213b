//! Finishing a link with the user's linker, from native objects only.

use std::{fs, path::Path};

use anyhow::{Result, bail};
use ltod_proto::{LoadedObject, LocalFinish};
use ltod_shared::ld64::flag::{self, Name};
use ltod_shared::{SHARD_ALIAS_MARK, archive::ArchiveWriter, ld64::Fate};

use super::{Dialect, aliases, mirror::Mirror};
use crate::{
    command_line::{Argument, CommandLine, response_file},
    failure::{Cause, Refused},
    inputs::{self, Input, Inputs, layout::Kind},
    outputs::staged::Staged,
    target::Target,
    text,
};

const EXPORT_LIST: Name = flag::EXPORTED_SYMBOLS_LIST;
const KEPT_LOCALS: Name = flag::NON_GLOBAL_SYMBOLS_NO_STRIP_LIST;

pub struct Finish<'a> {
    pub linker: &'a Path,
    pub line: &'a CommandLine,
    /// What the search found for each of the line's inputs.
    pub paths: &'a [String],
    pub target: &'a Target,
    pub inputs: &'a Inputs,
    pub working_directory: &'a str,
    pub plan: &'a LocalFinish,
    /// Nothing that it writes or says is kept.
    pub is_trial: bool,
}

impl Finish<'_> {
    /// `lto_object` is that file's final path, and where its contents are now.
    pub fn run(&self, lto_object: Option<(&str, &Path)>) -> Result<()> {
        let mut mirror = Mirror::new(self.working_directory, self.line.last(flag::OSO_PREFIX))?;
        let mut words = self.objects(lto_object, &mut mirror)?;
        words.extend(self.original_words());
        words.extend(
            self.plan
                .autolinked_dylibs
                .iter()
                .filter(|path| self.is_dylib(path))
                .cloned(),
        );
        words.extend(self.added_flags(&mirror)?);
        let arguments = mirror.scratch("arguments");
        fs::write(&arguments, response_file::join(&words))?;

        let ran = super::command(self.linker)
            .arg(format!("@{arguments}"))
            .output();
        let ran = ran.map_err(|error| super::cannot_run(self.linker, error))?;
        let (stdout, mut stderr) = (
            mirror.restore_names(&ran.stdout)?,
            mirror.restore_names(&ran.stderr)?,
        );
        if !ran.status.success() {
            let linker = self.linker.display();
            stderr
                .extend(text::error_line(format_args!("{linker} failed ({})", ran.status)).bytes());
            bail!(Refused {
                stage: None,
                stdout,
                stderr
            });
        }
        if self.is_trial {
            return Ok(());
        }
        text::print_stdout(stdout);
        text::print_stderr(stderr);
        if self.keeps_aliases_for_debug_map() {
            aliases::remove(self.line.output())?;
        }
        if let Some(path) = self.line.last(flag::MAP) {
            let map = mirror.restore_names(&fs::read(mirror.scratch("map"))?)?;
            Staged::holding(path, &map)?.commit()?;
        }
        Ok(())
    }

    /// The loaded objects in order. An archive's members stand together, as ld64 places them.
    fn objects(
        &self,
        lto_object: Option<(&str, &Path)>,
        mirror: &mut Mirror,
    ) -> Result<Vec<String>> {
        let mut lto_words = Vec::new();
        if let Some((path, contents)) = lto_object {
            let place = mirror.link(path, contents)?;
            if inputs::read_layout(&place, None)?.kind == Kind::Archive {
                lto_words.push("-force_load".to_owned());
            }
            lto_words.push(place);
        }
        let mut words = Vec::new();
        for (position, object) in self.plan.objects.iter().enumerate() {
            if position == self.plan.lto_position as usize {
                words.append(&mut lto_words);
            }
            let input = self
                .inputs
                .offered(&object.path)
                .ok_or_else(unknown_object)?;
            if !input.is_archive() {
                words.push(mirror.link(&input.path, input.path.as_ref())?);
                continue;
            }
            let place = mirror.place(&input.path)?;
            if !Path::new(&place).exists() {
                self.write_loaded_members(input, &place)?;
                words.extend(["-force_load".to_owned(), place]);
            }
        }
        words.append(&mut lto_words);
        Ok(words)
    }

    fn write_loaded_members(&self, archive: &Input, place: &str) -> Result<()> {
        let mut writer = ArchiveWriter::new(fs::File::create(place)?)?;
        let is_same_file = |path: &str| path == archive.path || same_file(path, &archive.path);
        let objects = self
            .plan
            .objects
            .iter()
            .filter(|object| object.member.is_some());
        for LoadedObject { member, .. } in objects.filter(|object| is_same_file(&object.path)) {
            let found = member.and_then(|member| archive.parts.get(member as usize));
            let (part, source) = found.ok_or_else(unknown_object)?;
            writer.add(&part.name, part.modified, &source.read()?)?;
        }
        Ok(())
    }

    /// The user's arguments, less the objects and archives and all that the LTO has dealt with.
    fn original_words(&self) -> Vec<String> {
        let mut paths = self.paths.iter();
        let kept = self
            .line
            .arguments
            .iter()
            .filter(|argument| match argument.input_kind() {
                Some(_) => paths.next().is_some_and(|path| self.is_dylib(path)),
                None => is_still_needed(argument) && !self.is_replaced(argument.name()),
            });
        let dialect = Dialect::of(self.linker);
        kept.flat_map(|argument| dialect.words(argument)).collect()
    }

    fn is_replaced(&self, option: &str) -> bool {
        let is_export = flag::is_among(option, &[flag::EXPORTED_SYMBOL, EXPORT_LIST]);
        (option == flag::O && self.is_trial)
            || (is_export && self.plan.export_list.is_some())
            || (option == KEPT_LOCALS && self.plan.kept_locals_list.is_some())
    }

    /// A bundle's loader counts as one.
    fn is_dylib(&self, path: &str) -> bool {
        let input = self.inputs.offered(path);
        input.is_some_and(|input| matches!(input.kind, Kind::Dylib | Kind::Other))
    }

    fn keeps_aliases_for_debug_map(&self) -> bool {
        Dialect::of(self.linker) == Dialect::Apple && !self.line.has(flag::CAPITAL_S)
    }

    fn added_flags(&self, mirror: &Mirror) -> Result<Vec<String>> {
        let has_any = |names: &[Name]| names.iter().any(|name| self.line.has(name));
        let file = |name: &str, contents: &[u8]| {
            let path = mirror.scratch(name);
            fs::write(&path, contents).map(|()| vec![path])
        };
        let list = |name: &str, lines: &[String]| file(name, (lines.join("\n") + "\n").as_bytes());
        let mut flags: Vec<_> = self.target.flags().collect();
        flags.push(("-oso_prefix", vec![mirror.oso_prefix().to_owned()]));
        if self.line.has(flag::MAP) {
            flags.push(("-map", vec![mirror.scratch("map")]));
        }
        // It would take them for an error, since the members reach it as if forced.
        if self.plan.has_overruled_duplicates && Dialect::of(self.linker) == Dialect::Apple {
            flags.push(("-allow_dead_duplicates", Vec::new()));
        }
        if self.is_trial {
            flags.push(("-o", vec![mirror.scratch("trial")]));
        }
        for (flag, list) in [
            (EXPORT_LIST.as_str(), &self.plan.export_list),
            (KEPT_LOCALS.as_str(), &self.plan.kept_locals_list),
        ] {
            if let Some(list) = list {
                flags.push((flag, file(&flag[1..], list)?));
            }
        }
        // The hints were followed already, except in an object file, which passes them on.
        if !self.line.has(flag::R) || self.line.has(flag::IGNORE_AUTO_LINK) {
            flags.push(("-ignore_auto_link", Vec::new()));
        }
        if !has_any(&[flag::X, KEPT_LOCALS]) {
            let first = match self.keeps_aliases_for_debug_map() {
                true => "[0-9a-f]",
                false => "[0-9a-g]",
            };
            let aliases = list("aliases", &[format!("*{SHARD_ALIAS_MARK}{first}*")])?;
            flags.push(("-non_global_symbols_strip_list", aliases));
        }
        let lists_exports = has_any(&[
            flag::EXPORTED_SYMBOL,
            EXPORT_LIST,
            flag::NO_EXPORTED_SYMBOLS,
        ]);
        if !lists_exports && !self.plan.hidden_symbols.is_empty() {
            flags.push((
                "-unexported_symbols_list",
                list("hidden", &self.plan.hidden_symbols)?,
            ));
        }
        let words = |(name, values): (&str, _)| [vec![name.to_owned()], values].concat();
        Ok(flags.into_iter().flat_map(words).collect())
    }
}

fn is_still_needed(argument: &Argument) -> bool {
    let name = argument.name();
    match argument.fate() {
        _ if Target::replaces(name) => false,
        Fate::Server => flag::is_among(name, &[flag::O, flag::ALIAS_LIST, flag::DEMANGLE]),
        Fate::Shim => !flag::is_among(
            name,
            &[flag::V, flag::DEPENDENCY_INFO, flag::PRINT_STATISTICS],
        ),
        // Those that choose among Apple's linkers.
        Fate::Ignored => name.starts_with("-ld"),
        Fate::Emitter | Fate::LocalFinish | Fate::WholeLink => true,
    }
}

fn same_file(one: &str, other: &str) -> bool {
    Path::new(one).file_name() == Path::new(other).file_name()
        && fs::canonicalize(one).ok() == fs::canonicalize(other).ok()
}

fn unknown_object() -> anyhow::Error {
    Cause::Server.because("it named an object that is no part of this link")
}
