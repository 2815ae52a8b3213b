//! The request that describes a link to the server.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use ltod_proto::{Archive, File, Flag, Input, Load, file::Contents};
use ltod_shared::ld64::flag;
use ltod_shared::ld64::{self, Fate, llvm_options};

use crate::{
    command_line::{Argument, CommandLine},
    failure::Cause,
    inputs::{Inputs, layout::Kind},
    outputs::staged,
    settings::Settings,
    target::Target,
};

/// Fails if the command line holds a flag that only the user's linker may act on.
pub fn check_flags(line: &CommandLine) -> Result<()> {
    line.check_known()?;
    if let Some(argument) = line.first_with(Fate::WholeLink) {
        return Err(Cause::Flag.because(format!("ltod cannot link with {}", argument.name())));
    }
    for option in line.llvm_options() {
        if !option.starts_with(llvm_options::REMARKS_PREFIX) {
            llvm_options::check(&option)
                .map_err(|refusal| Cause::Flag.because(refusal.to_string()))?;
        }
    }
    Ok(())
}

pub fn flags(line: &CommandLine, target: &Target, inputs: &mut Inputs) -> Result<Vec<Flag>> {
    let flag = |name: &str, values| Flag {
        name: name.to_owned(),
        values,
        file: None,
    };
    let mut flags: Vec<_> = target
        .flags()
        .map(|(name, values)| flag(name, values))
        .collect();
    flags.push(flag("-o", vec![line.final_output().to_owned()]));
    flags.extend(
        line.llvm_options()
            .into_iter()
            // From clang's `-flto-jobs`. The server shares out its own cores.
            .filter(|option| llvm_options::name_of(option) != "threads")
            .map(|option| flag("-mllvm", vec![option])),
    );
    for argument in line
        .arguments
        .iter()
        .filter(|argument| travels_as_given(argument))
    {
        let name = argument.name();
        let read = |option: &ld64::OptionSpec| {
            Some((argument.values.get(option.reads?)?, option.reads_text()))
        };
        let file = (ld64::lookup(name).and_then(read))
            .map(|(path, is_text)| inputs.offer_flag_file(path, is_text))
            .transpose()?;
        flags.push(Flag {
            file,
            ..flag(name, argument.values.clone())
        });
    }
    Ok(flags)
}

/// `paths` holds what the search found for each of the line's inputs.
pub fn inputs(line: &CommandLine, paths: &[String], inputs: &mut Inputs) -> Result<Vec<Input>> {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = paths
        .iter()
        .filter(|path| seen.insert(*path))
        .cloned()
        .collect();
    let opened = distinct.iter().zip(inputs.open(&distinct)?);
    let offered = opened.map(|(path, input)| (path, (input.kind, inputs.offer(input))));
    let mut files: HashMap<_, _> = offered.collect();
    let (mut paths, mut described, mut is_lazy) = (paths.iter(), Vec::new(), false);
    for argument in &line.arguments {
        let name = argument.name();
        is_lazy = name == flag::START_LIB || (is_lazy && name != flag::END_LIB);
        let Some(path) = argument.input_kind().and_then(|_| paths.next()) else {
            continue;
        };
        let (kind, file) = files.get_mut(path).expect("each path was opened");
        let is_object = matches!(kind, Kind::Bitcode | Kind::Object);
        // A library counts once, even if it is one object. A plain object is then a duplicate.
        if is_object && !seen.remove(path) && argument.option.is_some() {
            continue;
        }
        let load = if is_lazy && is_object && name.is_empty() {
            Load::Lazy
        } else {
            load(name)
        };
        described.push(Input {
            file: Some(next_mention(file)),
            load: load.into(),
        });
    }
    Ok(described)
}

/// The server takes an archive's members from its first mention alone.
fn next_mention(file: &mut File) -> File {
    let contents = match &mut file.contents {
        Some(Contents::Archive(archive)) => Some(Contents::Archive(Archive {
            members: std::mem::take(&mut archive.members),
        })),
        other => other.clone(),
    };
    File {
        contents,
        path: file.path.clone(),
        modified: file.modified,
    }
}

/// Where generated code with debug info is kept if the line does not say.
pub fn default_lto_path(line: &CommandLine, settings: &Settings) -> Option<String> {
    let output = line.final_output();
    let is_wanted = settings.keep_lto_object && !line.has(flag::OBJECT_PATH_LTO);
    (is_wanted && !staged::is_device(output)).then(|| format!("{output}.lto.o"))
}

/// Like lld, the shim leaves times out of the debug map unless they are asked for.
pub fn wants_real_times(line: &CommandLine) -> bool {
    std::env::var_os("ZERO_AR_DATE").is_some_and(|value| value == "0")
        && !line.has(flag::REPRODUCIBLE)
}

fn travels_as_given(argument: &Argument) -> bool {
    matches!(
        argument.fate(),
        Fate::Server | Fate::Emitter | Fate::LocalFinish
    ) && argument.input_kind().is_none()
        && !flag::is_among(argument.name(), &[flag::O, flag::MLLVM])
        && !Target::replaces(argument.name())
}

fn load(option: &str) -> Load {
    const BY_WORD: [(&str, Load); 7] = [
        ("force", Load::Force),
        ("hidden", Load::Hidden),
        ("weak", Load::Weak),
        ("reexport", Load::Reexport),
        ("needed", Load::Needed),
        ("upward", Load::Upward),
        ("bundle", Load::BundleLoader),
    ];
    let found = BY_WORD.into_iter().find(|(word, _)| option.contains(word));
    found.map_or(Load::Normal, |(_, load)| load)
}
