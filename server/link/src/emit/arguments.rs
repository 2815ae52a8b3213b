//! The emitter's flags.

use anyhow::Result;
use ltod_shared::ld64::flag;
use ltod_shared::{
    SHARD_ALIAS_MARK,
    ld64::{self, Fate},
};

use super::{
    lists,
    objects::Staged,
    order_file,
    program::Program,
    stage::{Named, Stage},
};
use crate::{
    error::unsupported,
    options::{Exports, Flag},
    workspace::Workspace,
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
const SETTLED: [flag::Name; 9] = [
    flag::NON_GLOBAL_SYMBOLS_NO_STRIP_LIST,
    flag::ALIAS,
    flag::EXPORTED_SYMBOL,
    flag::EXPORTED_SYMBOLS_LIST,
    flag::FINAL_OUTPUT,
    flag::SUB_LIBRARY,
    flag::SUB_UMBRELLA,
    flag::W,
    flag::FATAL_WARNINGS,
];

pub fn flags(
    program: &Program,
    objects: &[Staged],
    stage: &mut Stage,
    workspace: &Workspace,
) -> Result<Vec<String>> {
    let options = program.options;
    let mut arguments: Vec<String> = ISOLATION.map(Into::into).into();
    // The system's log reads its formats from a section of their own. A later flag can undo this.
    arguments.push("--separate-cstring-literal-sections".to_owned());
    // The emitter refuses both kinds of list at once. The first strips the aliases as well.
    let (flag, locals) = match lists::kept_locals(program, workspace)? {
        Some(kept) => (flag::NON_GLOBAL_SYMBOLS_NO_STRIP_LIST.as_str(), kept),
        None => (
            "-non_global_symbols_strip_list",
            format!("*{SHARD_ALIAS_MARK}*\n").into(),
        ),
    };
    let list = stage.bytes(Named::shown("the list of local symbols"), &locals)?;
    arguments.extend([flag.to_owned(), list]);
    if let Exports::Only(patterns) = &options.exports {
        let list = stage.bytes(
            Named::shown("the export list"),
            &lists::exports(program, patterns),
        )?;
        arguments.extend(["-exported_symbols_list".to_owned(), list]);
    }
    if options.has(flag::DEAD_STRIP) {
        arguments.push("--dead-strip-duplicates".to_owned());
    }
    for name in &program.resolved.indirect_imports {
        arguments.extend(["-U".to_owned(), name.clone()]);
    }
    // The default install name and the UUID come from this.
    let final_output = options
        .flags
        .last(flag::FINAL_OUTPUT)
        .unwrap_or(&options.output);
    arguments.extend(["-final_output", final_output].map(Into::into));
    for alias in &options.aliases {
        arguments.extend(["-alias", &alias.target, &alias.name].map(Into::into));
    }
    for flag in options.flags.iter() {
        if flag.spec.fate == Fate::Emitter && !flag::is_among(flag.spec.name, &SETTLED) {
            arguments.extend(spell(flag, objects, stage)?);
        }
    }
    match arguments.iter().find(|argument| is_response_file(argument)) {
        Some(value) => Err(unsupported(format!("the value '{value}' starts with @"))),
        None => Ok(arguments),
    }
}

fn spell(flag: &Flag, objects: &[Staged], stage: &mut Stage) -> Result<Vec<String>> {
    let name = flag.spec.name;
    let mut values = flag.values.clone();
    if let Some(at) = flag.spec.reads {
        let named = Named::shown(&values[at]);
        values[at] = if let Some(digest) = &flag.data {
            stage.blob(named, digest)?
        } else if name == flag::ORDER_FILE {
            stage.bytes(named, &order_file::translate(&flag.contents, objects))?
        } else if name.ends_with("_list") {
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
