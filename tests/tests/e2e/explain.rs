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
            "_foo2, from libbar.a(bar.o), was removed: ",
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
        assert_eq!(
            coverage["lto_bytes"],
            project.mapped_code("app", "app.map", "lto.o")
        );
        assert_eq!(
            coverage["native_bytes"],
            project.mapped_code("app", "app.map", ".a(")
        );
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
        text.contains("Inputs changed\n    steps.o\n") && text.contains("\n    _edited\n"),
        "{text}"
    );

    let changes = &link("-dead_strip").1["changes"];
    assert_eq!(changes["flags_added"], json!(["-dead_strip"]));
    assert_eq!(changes["inputs_changed"], json!([]));
    let records = std::fs::read_dir(project.ltod_dir().join("explain/records"));
    assert_eq!(records.unwrap().count(), 2);
}

#[test]
fn names_stay_text_in_a_browser() {
    let (server, project) = (Server::start(), program());
    let (archive, symbol) = (
        "a' onclick='x\"><img src=x>.a",
        "_<script>alert(1)</script>",
    );
    let source = format!("int odd(void) __asm__(\"{symbol}\"); int odd(void) {{ return 1; }}");
    project.archive(archive, &[project.bitcode("odd.c", &source)]);
    let link = project
        .ltod(&server)
        .many_shards()
        .line(LINE)
        .args(["-u", symbol, archive]);
    let shards = link.succeeds().count("shards_compiled");
    explain(&project, "--html page.html").succeeds();

    let mut browser = project.command("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--dump-dom",
    ]);
    browser.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    browser.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    browser.arg(format!(
        "--user-data-dir={}",
        project.path("profile").display()
    ));
    let page = browser.arg(project.path("page.html")).succeeds().stdout;
    assert!(
        page.contains("<td>_&lt;script&gt;alert(1)&lt;/script&gt;</td>"),
        "{page}"
    );
    assert!(
        page.contains("<td>a' onclick='x\"&gt;&lt;img src=x&gt;.a</td>"),
        "{page}"
    );
    assert!(
        !page.contains("<script") && !page.contains("onclick=\""),
        "{page}"
    );
    let boxes = |class| page.matches(&format!("class=\"box {class}\"")).count() as u64;
    assert_eq!(
        (boxes("lto"), boxes("native"), boxes("shard")),
        (4, 2, shards)
    );
}
