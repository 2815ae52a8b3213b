//! The emitter's flags.

use anyhow::Result;
use ltod_shared::{
    SHARD_ALIAS_MARK,
    ld64::{self, Fate},
};

use super::{
    Program, exports,
    stage::{Named, Stage},
};
use crate::{
    error::unsupported,
    options::{Exports, Flag},
};

/// No search, and no fact of the server in the output. The root is a folder that does not exist.
const ISOLATION: [&str; 7] = [
    "-Z",
    "-ignore_auto_link",
    "-syslibroot",
    "no-sdk",
    "-reproducible",
    "-oso_prefix",
    ".",
];

/// The emitter could honour these, but the pipeline has acted on them already.
const SETTLED: [&str; 8] = [
    "-alias",
    "-exported_symbol",
    "-exported_symbols_list",
    "-final_output",
    "-sub_library",
    "-sub_umbrella",
    "-w",
    "-fatal_warnings",
];

pub fn flags(program: &Program, stage: &mut Stage) -> Result<Vec<String>> {
    let options = program.options;
    let mut arguments: Vec<String> = ISOLATION.map(Into::into).into();
    // The emitter refuses both kinds of list at once. This kind strips the aliases as well.
    if !options.has("-non_global_symbols_no_strip_list") {
        let aliases = format!("*{SHARD_ALIAS_MARK}*\n");
        let list = stage.bytes(Named::shown("the shards' aliases"), aliases.as_bytes())?;
        arguments.extend(["-non_global_symbols_strip_list".to_owned(), list]);
    }
    if let Exports::Only(patterns) = &options.exports {
        let list = exports::list(program, patterns);
        let list = stage.bytes(Named::shown("the export list"), list.as_bytes())?;
        arguments.extend(["-exported_symbols_list".to_owned(), list]);
    }
    // The default install name and the UUID come from this.
    let final_output = options
        .flags
        .last("-final_output")
        .unwrap_or(&options.output);
    arguments.extend(["-final_output", final_output].map(Into::into));
    for alias in &options.aliases {
        arguments.extend(["-alias", &alias.target, &alias.name].map(Into::into));
    }
    for flag in options.flags.iter() {
        if flag.spec.fate == Fate::Emitter && !SETTLED.contains(&flag.spec.name) {
            arguments.extend(spell(flag, stage)?);
        }
    }
    match arguments.iter().find(|argument| is_response_file(argument)) {
        Some(value) => Err(unsupported(format!("the value '{value}' starts with @"))),
        None => Ok(arguments),
    }
}

fn spell(flag: &Flag, stage: &mut Stage) -> Result<Vec<String>> {
    let name = flag.spec.name;
    let mut values = flag.values.clone();
    if let Some(at) = flag.spec.reads {
        let named = Named::shown(&values[at]);
        values[at] = if name.ends_with("_list") || name == "-order_file" {
            let lines: Vec<_> = ld64::lines(&flag.contents).collect();
            stage.bytes(named, &lines.join(&b'\n'))?
        } else {
            stage.bytes(named, &flag.contents)?
        };
    }
    if flag.spec.joined {
        return Ok(vec![format!("{name}{}", values[0])]);
    }
    values.insert(0, name.to_owned());
    Ok(values)
}

/// The emitter expands any `@path` that it can open, even as an option's value. The loader's
/// prefixes are safe, since the scratch folder holds nothing by those names.
fn is_response_file(argument: &str) -> bool {
    let first = argument.split('/').next().unwrap_or_default();
    first.starts_with('@') && !matches!(first, "@rpath" | "@loader_path" | "@executable_path")
}
