//! Seeded random programs, resolved by ltod and by lld.

use std::fmt::Write;

use fastrand::Rng;
use ltod_tests::{Arch, Code, Project, Server};
use regex::Regex;

const FILES: usize = 7;
const SYMBOLS: usize = 14;

/// One file's IR: the symbols that it defines, and a table of those that it uses.
fn module(file: usize, linkages: &[Option<&str>], rng: &mut Rng) -> String {
    let mut text = String::new();
    let mut used = Vec::new();
    for (symbol, linkage) in linkages.iter().enumerate() {
        let visibility = if rng.usize(..4) == 0 { "hidden" } else { "" };
        let definition = linkage.map(|linkage| match linkage {
            "common" => format!(
                "common {visibility} global [{} x i32] zeroinitializer",
                rng.usize(1..3)
            ),
            "linkonce_odr" => {
                format!("linkonce_odr {visibility} unnamed_addr constant i32 {symbol}")
            }
            _ => format!("{linkage} {visibility} global i32 {}", 100 * file + symbol),
        });
        // Code generation would drop a linkonce definition that nothing uses.
        let is_used =
            rng.usize(..if file == 0 { 2 } else { 5 }) == 0 || *linkage == Some("linkonce_odr");
        if is_used || definition.is_some() {
            let definition = definition.as_deref().unwrap_or("external global i32");
            writeln!(text, "@s{symbol} = {definition}").unwrap();
        }
        used.extend(is_used.then_some(symbol));
    }
    let name = if file == 0 {
        "main".to_owned()
    } else {
        format!("use{file}")
    };
    text += "@format = private constant [4 x i8] c\"%d \\00\"\ndeclare i32 @printf(ptr, ...)\n";
    writeln!(text, "define i32 @{name}() {{").unwrap();
    for symbol in used {
        writeln!(text, "  %v{symbol} = load volatile i32, ptr @s{symbol}").unwrap();
        writeln!(
            text,
            "  call i32 (ptr, ...) @printf(ptr @format, i32 %v{symbol})"
        )
        .unwrap();
    }
    text + "  ret i32 0\n}\n"
}

/// For each file, how it defines each symbol. Every symbol has a definition, at most one strong.
fn linkages(rng: &mut Rng) -> [[Option<&'static str>; SYMBOLS]; FILES] {
    let by_symbol: [_; SYMBOLS] = std::array::from_fn(|_| {
        let mut files = [None; FILES];
        let kinds: &[&str] = match rng.usize(..4) {
            0 => &["linkonce_odr"],
            1 => &["weak"],
            _ => &["weak", "common"],
        };
        for _ in 0..rng.usize(1..4) {
            files[rng.usize(..FILES)] = rng.choice(kinds).copied();
        }
        if kinds.len() > 1 && rng.bool() {
            files[rng.usize(..FILES)] = Some("");
        }
        files
    });
    std::array::from_fn(|file| by_symbol.map(|files| files[file]))
}

/// Builds a program, and returns the arguments that link it.
fn build(project: &Project, rng: &mut Rng) -> Vec<String> {
    let mut archives = [Vec::new(), Vec::new()];
    let mut inputs = Vec::new();
    for (file, linkages) in linkages(rng).iter().enumerate() {
        let source = format!("f{file}.ll");
        project.write(&source, module(file, linkages, rng));
        let code = if file == 0 || rng.usize(..3) > 0 {
            Code::Bitcode
        } else {
            Code::Native
        };
        let object = project.compile(&source, code, &["-O0", "-Wno-override-module"]);
        match archives.get_mut(rng.usize(..3)).filter(|_| file > 0) {
            Some(members) => members.push(object),
            None => inputs.push(object),
        }
    }
    for (index, members) in archives
        .iter()
        .enumerate()
        .filter(|(_, members)| !members.is_empty())
    {
        project.archive(&format!("lib{index}.a"), members);
        inputs.push(format!("lib{index}.a"));
    }
    rng.shuffle(&mut inputs);
    // Unlike Apple's linker and ltod, lld loads a member for what a later object defines.
    inputs.sort_by_key(|input| input.ends_with(".a"));
    let flags = [
        "",
        "",
        "-export_dynamic",
        "-u _s3",
        "-all_load",
        "-dylib",
        "-dylib -flat_namespace",
        "-dylib -unexported_symbol _s1*",
        "-dylib -exported_symbol _use*",
    ];
    inputs.extend(
        rng.choice(flags)
            .unwrap()
            .split_whitespace()
            .map(Into::into),
    );
    inputs
}

/// A `.resolution.txt`, with each path cut down to its object's name.
fn resolutions(project: &Project, output: &str) -> String {
    let text = project.read_text(format!("{output}.resolution.txt"));
    let member = Regex::new(r"[^=\n]*\((.*\.o)\)\d*").unwrap();
    member.replace_all(&text, "$1").into_owned()
}

#[test]
fn random_programs_resolve_and_run_as_with_lld() {
    let server = Server::start();
    let count = std::env::var("LTOD_TEST_SEEDS").map_or(8, |count| count.parse().unwrap());
    for seed in 0..count {
        let project = Project::runnable(Arch::X86_64);
        let line = build(&project, &mut Rng::with_seed(seed));
        let case = format!("seed {seed}: {}", line.join(" "));
        project
            .lld()
            .line("-save-temps -o theirs")
            .args(&line)
            .succeeds();
        project
            .ltod(&server)
            .line("-save-temps -o ours")
            .args(&line)
            .succeeds();
        assert_eq!(
            resolutions(&project, "ours"),
            resolutions(&project, "theirs"),
            "{case}"
        );
        // lld exports common symbols, and unused ones of libraries, in spite of a pattern.
        let mut exports = project.macho("theirs").exports();
        exports.retain(|name| match line.last().unwrap().as_str() {
            "_s1*" => !name.starts_with("_s1"),
            "_use*" => name.len() == "_use1".len() && name.starts_with("_use"),
            _ => true,
        });
        assert_eq!(project.macho("ours").exports(), exports, "{case}");
        if !line.iter().any(|argument| argument == "-dylib") {
            let printed = |name| project.run(name, &[]).assert_success().stdout;
            assert_eq!(printed("ours"), printed("theirs"), "{case}");
        }
    }
}
