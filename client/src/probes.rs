//! Answers to the questions that build tools ask a linker.

use anyhow::{Result, bail};
use ltod_shared::ld64::flag;

use crate::{VERSION, command_line::CommandLine, search::Search, target::ARCHITECTURES, text};

/// The version of Apple's linker that we claim. Xcode picks flags by it: this one gets
/// `-reproducible`, but not `-sdk_imports`, which would send every link to a local finish.
const LD64_VERSION: &str = "1015.7";

const HELP: &str = "\
ld64.ltod: Apple's linker command line, with full LTO on a server, sharded and cached

Usage: ld64.ltod [ld64 options] file...
       clang -flto -fuse-ld=ltod ...

`ltoctl options` lists the options, `ltoctl config` shows the settings,
and `ltoctl doctor` checks them.
";

/// Answers what the line asks. Returns whether that was all, and there is nothing to link.
pub fn answer(line: &CommandLine, search: &Search) -> Result<bool> {
    if line.has(flag::VERSION) {
        bail!("unknown option: --version; as with Apple's linker, use -v");
    }
    if line.has(flag::HELP) {
        text::print_stdout(HELP);
        return Ok(true);
    }
    if line.has(flag::VERSION_DETAILS) {
        let details = serde_json::json!({
            "version": LD64_VERSION,
            "architectures": ARCHITECTURES,
            "ltod": VERSION,
        });
        text::print_stdout(format!("{details:#}\n"));
    }
    if line.has(flag::V) {
        text::print_stderr(version(search));
    }
    Ok((line.has(flag::V) || line.has(flag::VERSION_DETAILS)) && line.inputs().next().is_none())
}

/// Whether this is `cc -Wl,-v`, whose only inputs are those that the compiler adds itself.
pub fn is_driver_probe(line: &CommandLine) -> bool {
    let is_added =
        |input: &str| matches!(input, "System" | "c++" | "objc") || input.contains("/libclang_rt.");
    let is_program = !line.has(flag::DYLIB) && !line.has(flag::BUNDLE);
    line.has(flag::V) && is_program && line.inputs().all(|input| is_added(&input.values[0]))
}

fn version(search: &Search) -> String {
    let list = |paths: &[String]| {
        paths
            .iter()
            .map(|path| format!("\t{path}\n"))
            .collect::<String>()
    };
    format!(
        "@(#)PROGRAM:ld PROJECT:ld64-{LD64_VERSION}\n\
         ltod {VERSION}\n\
         configured to support archs: {}\n\
         Library search paths:\n{}\
         Framework search paths:\n{}",
        ARCHITECTURES.join(" "),
        list(&search.library_paths),
        list(&search.framework_paths),
    )
}
