//! `ltoctl explain`.

use std::process::Command;

use ltod_tests::{Arch, Code, Project, Run, Server, toolchain};
use serde_json::{Value, json};

use crate::classic;

fn explain(project: &Project, line: &str) -> Command {
    let mut command = project.command(toolchain::binary("ltoctl"));
    command.arg("explain").args(line.split_whitespace());
    command
}

fn step(name: &str, factor: u32) -> String {
    format!("__attribute__((noinline)) int {name}(int x) {{ return x * {factor} + x / 7; }}\n")
}

/// Two modules, a bitcode archive and two native archives of different sizes.
fn program() -> Project {
    let project = Project::new();
    project.bitcode(
        "main.c",
        "int edited(int), steady(int), packed(int), small(int), large(int);
         int main(int n, char **v) { return edited(n) + steady(n) + packed(n) + small(n) + large(n); }",
    );
    project.bitcode("steps.c", &(step("edited", 11) + &step("steady", 13)));
    project.archive(
        "libpacked.a",
        &[project.bitcode("packed.c", &step("packed", 19))],
    );
    project.archive(
        "libsmall.a",
        &[project.native("small.c", &step("small", 21))],
    );
    project.archive(
        "liblarge.a",
        &[project.native("large.c", &(step("large", 23) + &step("more", 25)))],
    );
    project
}

const LINE: &str = "-o app -map app.map main.o steps.o libpacked.a libsmall.a liblarge.a";

#[test]
fn each_symbol_has_its_reason() {
    let server = Server::start();
    let project = classic::example(Arch::Arm64, Code::Bitcode, Code::Native);
    project
        .ltod(&server)
        .line("-o foo main.o libbar.a")
        .succeeds();
    project
        .ltod(&server)
        .line("-o lib -dylib main.o libbar.a")
        .succeeds();
    project
        .ltod(&server)
        .line("-o last main.o libbar.a -u _foo2 -e _foo3")
        .succeeds();
    let cases = [
        (
            "foo --why _foo1",
            "_foo1, from libbar.a(bar.o), was kept: it is referenced from the native object main.o.",
        ),
        (
            "./foo --why foo2",
            "_foo2, from libbar.a(bar.o), was removed: nothing that is kept uses it",
        ),
        ("foo --why _main", "_main, from main.o, is native code"),
        ("lib --why _foo2", "kept: it is exported"),
        ("--why _foo2", "kept: the command line names it"),
        ("--why _foo3", "kept: it is the entry point"),
        ("foo", "LTO removed 2, internalized 0 and kept 1."),
    ];
    for (line, expected) in cases {
        let said = explain(&project, line).succeeds().stdout;
        assert!(said.contains(expected), "{line}: {said}");
    }
    explain(&project, "foo --why _absent")
        .outcome()
        .assert_failure()
        .assert_says("_absent");
    explain(&project, "never")
        .outcome()
        .assert_failure()
        .assert_says("no link of never is known");
}

#[test]
fn coverage_ranks_native_libraries_and_agrees_with_the_map() {
    let (server, project) = (Server::start(), program());
    for link in [project.ltod(&server), project.ltod(&server).many_shards()] {
        link.line(LINE).succeeds();
        let coverage = &project.explanation("app")["coverage"];
        let libraries = coverage["libraries"].as_array().unwrap();
        let names: Vec<_> = libraries.iter().map(|library| &library["name"]).collect();
        assert_eq!(
            names,
            ["liblarge.a", "libsmall.a", "object files", "libpacked.a"]
        );
        assert_eq!(
            libraries[0]["native_bytes"],
            project.mapped_code("app", "app.map", "liblarge.a")
        );
        assert_eq!(libraries[0]["advice"], "compile with -flto");
        let mapped = |files: &[&str]| {
            files
                .iter()
                .map(|it| project.mapped_code("app", "app.map", it))
                .sum::<u64>()
        };
        assert_eq!(
            coverage["lto_bytes"],
            mapped(&["main.o", "steps.o", "libpacked.a(packed.o)"])
        );
        assert_eq!(
            coverage["native_bytes"],
            mapped(&["libsmall.a", "liblarge.a"])
        );
        assert_eq!(libraries[3]["lto_bytes"], mapped(&["libpacked.a"]));
    }
}

#[test]
fn a_miss_is_traced_to_its_input_function_or_flag() {
    let (server, project) = (Server::start(), program());
    let link = |flags| {
        let link = project
            .ltod(&server)
            .many_shards()
            .line(LINE)
            .line(flags)
            .succeeds();
        (link, project.explanation("")["cache"].take())
    };
    assert_eq!(link("").1["changes"], Value::Null);
    let (hit, cache) = link("");
    assert_eq!(
        (hit.count("downloaded_bytes"), &cache["result_hit"]),
        (0, &json!(true))
    );

    project.bitcode("steps.c", &(step("edited", 37) + &step("steady", 13)));
    let changes = &link("").1["changes"];
    assert_eq!(changes["inputs_changed"], json!(["steps.o"]));
    assert_eq!(changes["functions_changed"], json!(["_edited"]));
    let text = explain(&project, "").succeeds().stdout;
    assert!(
        text.contains("Inputs changed\n    steps.o\n")
            && text.contains("function _edited, in steps.o, changed; code-"),
        "{text}"
    );

    let changes = &link("-dead_strip").1["changes"];
    assert_eq!(changes["flags_added"], json!(["-dead_strip"]));
    assert_eq!(changes["inputs_changed"], json!([]));
    assert_eq!(
        link("--lto-O3").1["changes"]["causes"][0]["name"],
        "--lto-O3, -dead_strip"
    );
    let records = std::fs::read_dir(project.ltod_dir().join("explain/records"));
    assert_eq!(records.unwrap().count(), 2);
}

/// Two callers of an inline function and of a structure from a header, and a bystander.
fn compile_shapes(project: &Project, factor: u32, members: &str, flags: &[&str]) {
    let header = format!(
        "namespace db {{
           struct Row {{ int id; {members} }};
           inline int scale(int x) {{ return x * {factor}; }}
           struct Table {{ int Write(int); int Write(Row *); }};
         }}"
    );
    project.write("db.h", header);
    let table = "#include \"db.h\"
        [[gnu::noinline]] int db::Table::Write(int x) { return scale(x) + 1; }
        [[gnu::noinline]] int db::Table::Write(Row *row) { return Write(row->id) - scale(row->id); }";
    let main = "#include \"db.h\"
        [[gnu::noinline]] int bystander(int x) { return x / 7; }
        db::Row row;
        int main(int n, char **) { row.id = n; return db::Table().Write(&row) + bystander(n); }";
    for (name, text) in [("table.cpp", table), ("main.cpp", main)] {
        project.write(name, text);
        project.compile(
            name,
            Code::Bitcode,
            &[&["-g", "-Xclang", "-disable-llvm-passes"], flags].concat(),
        );
    }
}

#[test]
fn the_edit_is_named_rather_than_the_functions_that_inlined_it() {
    let (server, project) = (Server::start(), Project::new());
    let causes_after = |factor, members, flags| {
        compile_shapes(&project, factor, members, flags);
        project
            .ltod(&server)
            .many_shards()
            .line("-o app main.o table.o")
            .succeeds();
        project.explanation("app")["cache"]["changes"]["causes"].take()
    };
    causes_after(3, "", &[]);
    let causes = causes_after(5, "", &[]);
    assert_eq!(causes.as_array().unwrap().len(), 1, "{causes}");
    assert_eq!(
        [&causes[0]["kind"], &causes[0]["name"]],
        ["function", "db::scale(int)"]
    );
    let ways = causes[0]["shards"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["how"]);
    assert_eq!(Vec::from_iter(ways), ["has a copy to inline or fold"; 2]);

    let causes = causes_after(5, "long added;", &[]);
    assert_eq!(
        [&causes[0]["kind"], &causes[0]["name"]],
        ["type", "db::Row"]
    );
    assert_eq!(
        causes_after(5, "long added;", &["-fshort-wchar"])[0]["kind"],
        "module_flags"
    );

    project.write("counts.txt", "main\n0\n1\n100\n");
    project
        .llvm("llvm-profdata")
        .args(["merge", "counts.txt", "-o", "counts.profdata"])
        .succeeds();
    let profiled = ["-fshort-wchar", "-w", "-fprofile-instr-use=counts.profdata"];
    assert_eq!(
        causes_after(5, "long added;", &profiled)[0]["kind"],
        "profile"
    );
}

#[test]
fn why_takes_source_names_and_gives_the_chain_of_references() {
    let (server, project) = (Server::start(), Project::new());
    compile_shapes(&project, 3, "", &[]);
    for link in [project.ltod(&server), project.ltod(&server).many_shards()] {
        link.line("-o app main.o table.o").succeeds();
        let said = explain(&project, "--why db::Table::Write")
            .succeeds()
            .stdout;
        let chain = "db::Table::Write(int), from table.o, was internalized: only bitcode uses it.
  used by db::Table::Write(db::Row*), from table.o
  used by _main, from main.o
  which is kept because it is the entry point
";
        assert!(
            said.contains(chain) && said.starts_with("db::Table::Write(db::Row*), from"),
            "{said}"
        );
        assert!(
            explain(&project, "--why scale")
                .succeeds()
                .stdout
                .contains("inlined or folded")
        );
    }
}

#[test]
fn a_slower_path_is_told_with_its_reason() {
    let (server, project) = (Server::start(), program());
    let paths = |flags| {
        project
            .ltod(&server)
            .many_shards()
            .line(LINE)
            .line(flags)
            .succeeds();
        project.explanation("app")["slower_paths"].to_string()
    };
    assert_eq!(paths(""), "[]");
    assert!(paths("--lto-O1").contains("merged and optimized together, as they will be after every edit, because the link has --lto-O1"));
    let handed_over = project
        .ltod(&server)
        .env("LTOD_LINKER", toolchain::llvm("ld64.lld"));
    handed_over.line("-o app -dylib libsmall.a").succeeds();
    explain(&project, "app")
        .outcome()
        .assert_failure()
        .assert_says("no bitcode");
}
