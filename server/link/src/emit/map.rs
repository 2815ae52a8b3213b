//! The link map, with the user's names, and with bitcode files in place of their shards.

use ltod_proto::Savings;
use rustc_hash::FxHashMap;

use super::{
    layout::Layout,
    map_rows::{Line, lines},
    messages::Translator,
};

pub fn translate(map: &str, layout: &Layout, translator: &Translator, savings: &Savings) -> String {
    let program = translator.program;
    let files = map.lines().take_while(|line| *line != "# Sections:");
    let first = files.filter(|line| line.starts_with('[')).count();
    let numbers: FxHashMap<_, _> = program
        .resolved
        .modules
        .iter()
        .map(|it| it.object)
        .zip(first..)
        .collect();
    let credited = layout.symbols.iter().chain(&layout.strings);
    let credited: FxHashMap<_, _> = credited
        .filter_map(|it| Some((it.line, numbers.get(&it.source?)?)))
        .collect();

    let mut text = String::with_capacity(map.len());
    for (number, line) in lines(map).enumerate() {
        match line {
            Line::Symbol(row) => {
                let label = row.label();
                text.extend([row.address, "\t", row.size, "\t"]);
                match credited.get(&number).zip(label.split_once("] ")) {
                    Some((file, (_, name))) => text += &format!("[{file:3}] {name}"),
                    None => text += &label,
                }
            }
            Line::Other(line) if line.starts_with("# Path: ") => {
                text.extend(["# Path: ", &program.options.output])
            }
            Line::Other(line @ "# Sections:") => {
                let modules = program.modules().zip(first..);
                text.extend(modules.map(|(module, file)| format!("[{file:3}] {}\n", module.name)));
                text += line;
            }
            Line::Other(line) => text += &translator.text(line),
        }
        text.push('\n');
    }
    for sentence in savings.sentences() {
        text.extend(["# ", &sentence, "\n"]);
    }
    text
}
