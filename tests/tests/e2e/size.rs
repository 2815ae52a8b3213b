//! `ltoctl size`.

use ltod_tests::{Arch, Code, Outcome, Project, Run, Server, Target, toolchain};
use serde_json::Value;

const LINE: &str = "-o app main.o libshapes.a libassets.a";

fn shapes(project: &Project, more: &str) {
    let source = |name: &str, size: usize| {
        format!(
            "static volatile int table[{size}] = {{ 1 }};
             static __attribute__((noinline)) int helper(int x) {{ return table[x] * {size}; }}
             __attribute__((noinline)) const char *{name}(int x) {{ return &\"{}\"[helper(x)]; }}",
            name.repeat(size)
        )
    };
    let members = [
        project.bitcode("circle.c", &source("circle", 100)),
        project.bitcode("square.c", &(source("square", 50) + more)),
    ];
    project.archive("libshapes.a", &members);
}

fn assets(project: &Project, bytes: usize) {
    let source = format!("const char pictures[{bytes}] = {{ 1 }}; char scratch[5000];");
    project.archive("libassets.a", &[project.native("assets.c", &source)]);
}

pub fn program(arch: Arch) -> Project {
    let project = Project::for_target(Target::sdk(arch));
    let main = "extern const char pictures[], *circle(int), *square(int); int puts(const char *);
        int main(int n, char **v) { return puts(circle(n)) + puts(square(n)) + pictures[n]; }";
    project.bitcode("main.c", main);
    shapes(&project, "");
    assets(&project, 16);
    project
}

fn size(project: &Project, line: &str) -> Outcome {
    project.ltoctl(&format!("size {line}")).outcome()
}

#[test]
fn every_byte_is_credited_to_the_object_that_it_came_from() {
    let server = Server::start();
    for arch in [Arch::Arm64, Arch::X86_64] {
        let project = program(arch);
        for (mode, shard_size) in [
            ("sharded", "0"),
            ("sharded", "1"),
            ("sharded", "12"),
            ("merged", "1"),
        ] {
            let link = project
                .ltod(&server)
                .env("LTOD_MODE", mode)
                .env("LTOD_SHARD_SIZE", shard_size);
            link.line(LINE).line("-map map").succeeds();
            let sizes = project.checked_sizes("app");
            let bytes = |object: &str, start: &str| {
                let symbols = sizes["symbols"].as_array().unwrap().iter();
                let own = symbols.filter(|it| {
                    it["object"] == object && it["name"].as_str().unwrap().starts_with(start)
                });
                own.filter_map(|it| it["bytes"].as_u64()).sum::<u64>()
            };
            for (object, count) in [
                ("libshapes.a(circle.o)", 100),
                ("libshapes.a(square.o)", 50),
            ] {
                let found = [
                    bytes(object, "_table"),
                    bytes(object, "[string"),
                    bytes(object, "_helper").min(1),
                ];
                assert_eq!(
                    found,
                    [4 * count, 6 * count + 1, 1],
                    "{arch} {mode} {shard_size} {object}: {sizes:#}"
                );
                assert!(project.mapped_code("app", "map", object) > 0);
            }
            assert_eq!(bytes("libassets.a(assets.o)", "_pictures"), 16);
            assert!(bytes("link metadata", "[__LINKEDIT,symbols]") > 0);
        }
    }
}

#[test]
fn outlined_code_is_shown_as_shared() {
    let (server, project) = (Server::start(), Project::new());
    let function = |n| {
        format!(
            "void f{n}(volatile long *p) {{ p[1] = p[2] ^ p[3]; p[4] = p[5] | p[6]; p[7] = p[8] & p[9]; p[0] = {n}; }}"
        )
    };
    project.write("many.c", (0..9).map(function).collect::<String>());
    project.compile("many.c", Code::Bitcode, &["-Oz"]);
    project
        .ltod(&server)
        .many_shards()
        .line("-dylib -o lib many.o")
        .succeeds();
    assert!(
        project.checked_sizes("lib")["libraries"]
            .to_string()
            .contains("shared outlined code")
    );
}

#[test]
fn what_was_added_heads_the_diff_and_breaks_a_budget() {
    let (server, project) = (Server::start(), program(Arch::Arm64));
    let link = |flags| {
        project
            .ltod(&server)
            .many_shards()
            .line(LINE)
            .line(flags)
            .succeeds()
    };
    let diff = |line| {
        serde_json::from_str::<Value>(&size(&project, line).assert_success().stdout).unwrap()
    };
    link("");
    size(&project, "--diff")
        .assert_failure()
        .assert_says("no earlier link");
    size(&project, "--budget growth=1kB")
        .assert_failure()
        .assert_says("a budget on growth");
    size(&project, "--budget libtypo.a=1kB")
        .assert_failure()
        .assert_says("has no bytes");
    let saved = size(
        &project,
        "app --json --budget total=100kB --budget libassets.a=1kB",
    )
    .assert_success()
    .stdout;
    project.write(
        "main sizes.json",
        format!("\u{feff}{}", saved.replace('\n', "\r\n")),
    );

    assets(&project, 2_000_016);
    link("");
    let grown = diff("--diff --json");
    assert_eq!(
        [
            &grown["libraries"][0]["name"],
            &grown["symbols"][0]["name"],
            &grown["symbols"][0]["change"]
        ],
        ["libassets.a", "_pictures", "grew"]
    );
    assert_eq!(grown["symbols"][0]["delta_bytes"], 2_000_000);
    for budget in ["total=100kB", "libassets.a=1kB", "growth=1MB", "growth=50%"] {
        size(&project, &format!("--budget {budget}"))
            .assert_failure()
            .assert_says("over budget");
    }

    shapes(&project, "int added(int x) { return x * x / 9; }");
    link("-u _added");
    let added = diff("--json --diff app");
    let first = ["name", "library", "change"].map(|it| &added["symbols"][0][it]);
    assert_eq!(first, ["_added", "libshapes.a", "came"]);
    assert_eq!(added["libraries"][0]["name"], "libshapes.a");
    size(&project, "--budget growth=0")
        .assert_failure()
        .assert_says("over budget");

    let both = project
        .ltoctl("size app --markdown --budget growth=1kB --diff")
        .arg("main sizes.json")
        .outcome()
        .assert_failure()
        .stdout;
    assert!(
        both.contains("**Over budget:**")
            && both.contains("| +2,000,000 | 2,000,016 | grew | ` libassets.a ` |")
            && both.contains("_added"),
        "{both}"
    );
    link("");
    assert_eq!(diff("--diff --json")["symbols"][0]["change"], "went");
    size(&project, "app --diff main.c")
        .assert_failure()
        .assert_says("main.c is not what");
}

#[test]
fn a_file_under_another_path_is_still_the_same_file() {
    let (server, project) = (Server::start(), program(Arch::Arm64));
    let link_from = |folder: &str, main: &str| {
        project.write(format!("{folder}/{main}"), project.read("main.o"));
        for name in ["libshapes.a", "libassets.a"] {
            project.write(format!("{folder}/{name}"), project.read(name));
        }
        let line = format!("-o app {folder}/{main} {folder}/libshapes.a {folder}/libassets.a");
        project.ltod(&server).line(&line).succeeds();
    };
    link_from("first", "main-0a1b2c.o");
    assets(&project, 116);
    link_from("second", "main-3d4e5f.o");
    let diff = size(&project, "--diff --json").assert_success().stdout;
    let diff: Value = serde_json::from_str(&diff).unwrap();
    let grown = |list: &str| {
        let changes = diff[list].as_array().unwrap().iter();
        let changes = changes.filter(|it| it["name"] != "unnamed contents");
        changes
            .map(|it| format!("{} {}", it["name"], it["delta_bytes"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(grown("libraries"), [r#""second/libassets.a" 100"#]);
    assert_eq!(grown("objects"), [r#""second/libassets.a(assets.o)" 100"#]);
}

#[test]
fn names_stay_text_in_markdown() {
    let (server, project) = (Server::start(), Project::new());
    let symbol = "_a|b``c<img src=x>[d](e) @team";
    project.bitcode(
        "odd.c",
        &format!("int odd(void) __asm__({symbol:?}); int odd(void) {{ return 1; }}"),
    );
    project.ltod(&server).line("-dylib -o lib odd.o").succeeds();
    let said = size(&project, "--markdown").assert_success().stdout;
    assert!(
        said.contains("| ``` _a\\|b``c<img src=x>[d](e) @team ``` |"),
        "{said}"
    );
}

#[test]
fn swift_names_are_demangled_where_its_tool_is_installed() {
    let (server, project) = (Server::start(), Project::new());
    let source = r#"long area(void) __asm__("_$s6Shapes6CircleV4areaSiyF"), gone(void) __asm__("_$s6Shapes4goneSiyF");
        long area(void) { return gone(); }"#;
    project.bitcode("shapes.c", source);
    let [loader, tool] = ["bin/fork", "usr/libexec/swift/bin/swift-demangle"].map(toolchain::swift);
    project.write(
        "tools/swift-demangle",
        format!("#!/bin/sh\nPATH=/usr/bin exec {loader:?} {tool:?}\n"),
    );
    project
        .command("chmod")
        .args(["+x", "tools/swift-demangle"])
        .succeeds();
    let tools = project.path("tools");
    let link = || {
        project
            .ltod(&server)
            .env("PATH", &tools)
            .line("-dylib -o lib shapes.o -demangle")
    };
    link()
        .fails()
        .assert_says("undefined symbol: Shapes.gone() -> Swift.Int");
    link().line("-undefined dynamic_lookup").succeeds();
    assert!(
        size(&project, "--rows 99")
            .stdout
            .contains("_$s6Shapes6Circle")
    );
    for line in ["size --rows 99", "explain --why Circle.area"] {
        let said = project.ltoctl(line).env("PATH", &tools).succeeds().stdout;
        assert!(said.contains("Shapes.Circle.area() -> Swift.Int"), "{said}");
    }
}
