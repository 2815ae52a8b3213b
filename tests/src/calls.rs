//! The calls of an arm64 program, as a backtrace would show them.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::{Dsym, Run, toolchain};

pub const OUTLINED: &str = "_OUTLINED_FUNCTION_";

/// Each function's instructions, with their addresses.
pub fn disassemble(binary: &Path) -> HashMap<String, Vec<(u64, String)>> {
    let mut objdump = Command::new(toolchain::llvm("llvm-objdump"));
    objdump.args(["--disassemble", "--no-show-raw-insn", "--section=__text"]);
    let text = objdump.arg(binary).succeeds().stdout;
    let (mut functions, mut name) = (HashMap::<_, Vec<_>>::new(), String::new());
    for line in text.lines() {
        if let Some((address, symbol)) = line.strip_suffix(">:").and_then(|it| it.split_once(" <"))
        {
            name = match symbol.starts_with(OUTLINED) {
                true => symbol.to_owned(),
                false => format!("{symbol}@{address}"),
            };
        } else if let Some((address, instruction)) = line.split_once(':')
            && let Ok(address) = u64::from_str_radix(address.trim(), 16)
        {
            let instruction = (address, instruction.trim().to_owned());
            functions.entry(name.clone()).or_default().push(instruction);
        }
    }
    functions
}

/// For each address: its function and line, and those of the frames that it is inlined into.
pub fn symbolicate(binary: &Path, addresses: &[u64]) -> Vec<String> {
    Dsym::build(binary);
    let mut symbolizer = Command::new(toolchain::llvm("llvm-symbolizer"));
    symbolizer.args(["--pretty-print", "--obj"]);
    symbolizer.arg(binary.with_added_extension("dwarf"));
    symbolizer.args(addresses.iter().map(|address| format!("{address:#x}")));
    let text = symbolizer.succeeds().stdout;
    text.split_terminator("\n\n").map(String::from).collect()
}

/// One line for each direct call, sorted: the callee, past any outlined function, and the frames.
pub fn backtraces(binary: &Path) -> Vec<String> {
    let functions = disassemble(binary);
    let branch = Regex::new(r"^(bl?)\t0x\w+ <([^+>]+)>$").expect("a valid pattern");
    let target = |instruction: &str, mnemonic: &str| {
        let parts = branch
            .captures(instruction)
            .filter(|it| &it[1] == mnemonic)?;
        Some(parts[2].to_owned())
    };
    let callee = |instruction: &str| {
        let mut callee = target(instruction, "bl")?;
        while callee.starts_with(OUTLINED) {
            callee = target(&functions[&callee].last()?.1, "b")?;
        }
        Some(callee)
    };
    let instructions = functions.values().flatten();
    let calls = instructions.filter_map(|(address, text)| Some((*address, callee(text)?)));
    let (addresses, callees): (Vec<_>, Vec<_>) = calls.unzip();
    let frames = symbolicate(binary, &addresses);
    let lines = callees.iter().zip(frames);
    let mut lines: Vec<_> = lines
        .map(|(to, from)| format!("{to} from {from}"))
        .collect();
    lines.sort();
    lines
}
