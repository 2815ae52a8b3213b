//! Where each output goes. Only the command line decides that, never the server.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use ltod_proto::{Output, OutputKind};
use ltod_shared::ld64::flag;
use ltod_shared::ld64::llvm_options::REMARKS_PREFIX;

use crate::command_line::CommandLine;

/// Whether an output is one of the linker's files. A server may send other things besides.
pub fn is_a_file(output: &Output) -> bool {
    use OutputKind::{Binary, LtoObject, Map, Remarks, Temporary};
    matches!(
        output.kind(),
        Binary | LtoObject | Map | Remarks | Temporary
    )
}

/// `None` for an output that this command line did not ask for.
pub fn path_of(output: &Output, line: &CommandLine, lto_path: Option<&str>) -> Option<String> {
    match output.kind() {
        OutputKind::Binary => Some(line.output().to_owned()),
        OutputKind::LtoObject => lto_path.map(String::from),
        OutputKind::Map => line.last(flag::MAP).map(String::from),
        OutputKind::Remarks => line.llvm_options().iter().rev().find_map(|option| {
            Some(
                option
                    .strip_prefix(REMARKS_PREFIX)?
                    .strip_prefix("output=")?
                    .to_owned(),
            )
        }),
        OutputKind::Temporary if line.has(flag::SAVE_TEMPS) && is_temporary(&output.suffix) => {
            Some(format!("{}{}", line.output(), output.suffix))
        }
        _ => None,
    }
}

/// Two dots at least, so that `main` never leads to the user's `main.c` or `main.o`.
pub fn is_temporary(suffix: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    suffix.chars().all(is_plain) && suffix.starts_with('.') && suffix.matches('.').count() >= 2
}

/// Other linkers make a folder of numbered objects at `-object_path_lto`. Ours is one file.
pub fn clear_stale_folder(path: &str) -> Result<()> {
    if !Path::new(path).is_dir() {
        return Ok(());
    }
    let clear = || -> Result<()> {
        let entries = fs::read_dir(path)?.collect::<Result<Vec<_>, _>>()?;
        for entry in &entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_generated = name.ends_with(".lto.o") || name.ends_with(".thinlto.o");
            ensure!(
                is_generated,
                "it is a folder, and holds {name}, which no linker wrote"
            );
        }
        entries
            .iter()
            .try_for_each(|entry| fs::remove_file(entry.path()))?;
        Ok(fs::remove_dir(path)?)
    };
    clear().with_context(|| format!("cannot write {path}"))
}
