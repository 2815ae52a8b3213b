//! Resolution, above all where lld's own LTO falls short of Apple's linker.

use ltod_tests::{Arch, Code, Project, Server};

const CALLS_ANSWER: &str = "int answer(void); int main(void) { return answer(); }";

fn answer(attributes: &str, value: u8) -> String {
    format!("{attributes} int answer(void) {{ return {value}; }}")
}

/// IR whose `main` returns `answer()`, and which autolinks `library`.
fn autolinking_main(library: &str) -> String {
    format!(
        "declare i32 @answer()
         define i32 @main() {{\n %value = call i32 @answer()\n ret i32 %value\n }}
         !llvm.linker.options = !{{!0, !1}}
         !0 = !{{!\"-l{library}\"}}
         !1 = !{{!\"-framework\", !\"Absent\"}}"
    )
}

#[test]
fn the_first_weak_definition_prevails_whatever_its_form() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    let weak = "__attribute__((weak))";
    project.native("main.c", CALLS_ANSWER);
    project.bitcode("one.c", &answer(weak, 1));
    project.native("two.c", &answer(weak, 2));
    project.native("three.c", &(answer(weak, 3) + "int pulled; "));
    project.native(
        "four.c",
        &(answer(weak, 4) + "extern int pulled; int *puller = &pulled;"),
    );
    project.archive("libthree.a", &["three.o"]);
    let cases = [
        ("main.o one.o two.o", 1),
        ("main.o two.o one.o", 2),
        ("libthree.a four.o main.o", 4),
    ];
    for (inputs, expected) in cases {
        project.ltod(&server).line("-o app").line(inputs).succeeds();
        assert_eq!(project.run("app", &[]).code(), expected, "{inputs}");
    }
}

#[test]
fn an_alias_of_a_bitcode_symbol_has_its_address() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    project.bitcode("main.c", CALLS_ANSWER);
    project.bitcode("real.c", "int real(void) { return 42; }");
    project.archive("libreal.a", &["real.o"]);
    project.write("aliases", "\u{feff}# a comment\r\n\r\n_real\t_answer");
    for flags in ["-alias _real _answer", "-alias_list aliases"] {
        project
            .ltod(&server)
            .line("-o app main.o libreal.a")
            .line(flags)
            .succeeds();
        let app = project.macho("app");
        assert_eq!(
            app.address_of("_answer"),
            app.address_of("_real"),
            "{flags}"
        );
        assert_eq!(project.run("app", &[]).code(), 42, "{flags}");
    }
}

#[test]
fn an_autolinked_bitcode_archive_joins_lto() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    project.bitcode("answer.c", &answer("", 42));
    project.archive("libanswer.a", &["answer.o"]);
    project.write("main.ll", autolinking_main("answer"));
    for (code, functions) in [(Code::Bitcode, "_main"), (Code::Native, "_answer _main")] {
        project.compile("main.ll", code, &["-Wno-override-module"]);
        let link = project.ltod(&server).line("-o app main.o -L .").succeeds();
        assert_eq!(link.stderr, "", "an unused hint is no cause for a warning");
        assert_eq!(project.macho("app").functions().join(" "), functions);
        assert_eq!(project.run("app", &[]).code(), 42);
    }
    let ignoring = "-o app main.o -L . -ignore_auto_link -undefined error";
    project
        .ltod(&server)
        .line(ignoring)
        .fails()
        .assert_says("undefined symbol: _answer");
    let missing = project
        .ltod(&server)
        .line("-o app main.o -undefined error")
        .fails();
    missing.assert_says("warning: -lanswer, which main.o autolinks, was not found");
}

#[test]
fn a_runtime_call_from_code_generation_loads_bitcode() {
    let server = Server::start();
    let project = Project::runnable(Arch::X86_64);
    project.bitcode(
        "main.c",
        "extern int calls;
         int main(int count, char **values) {
             volatile __int128 wide = 84 * count, two = 2;
             return wide / two + calls;
         }",
    );
    project.bitcode("calls.c", "int calls;");
    // Only code generation turns the division into a call.
    project.bitcode(
        "divide.c",
        "extern int calls;
         __int128 __divti3(__int128 a, __int128 b) { calls++; return (long)a / (long)b; }",
    );
    project.archive("libruntime.a", &["divide.o"]);
    let flags = &project.target.link_flags();
    // Ahead of libSystem, which has the function too.
    let link = project
        .ltod(&server)
        .bare()
        .line("-o app main.o calls.o libruntime.a")
        .args(flags);
    link.succeeds();
    assert_eq!(project.run("app", &[]).code(), 43);
}

#[test]
fn a_hidden_archive_exports_nothing() {
    let server = Server::start();
    let project = Project::new();
    project.native(
        "api.c",
        "int one(void), two(void); int api(void) { return one() + two(); }",
    );
    project.native("one.c", "int one(void) { return 1; }");
    project.bitcode("two.c", "int two(void) { return 2; }");
    project.archive("libparts.a", &["one.o", "two.o"]);
    let exports = |line| {
        project
            .ltod(&server)
            .line("-dylib -o lib api.o -L .")
            .line(line)
            .succeeds();
        Vec::from_iter(project.macho("lib").exports()).join(" ")
    };
    assert_eq!(exports("-lparts"), "_api _one _two");
    assert_eq!(exports("-hidden-lparts"), "_api");
    assert_eq!(
        exports("-load_hidden libparts.a -exported_symbol _[aot][pnw]?"),
        "_api"
    );
}

#[test]
fn export_lists_decide_what_lto_keeps() {
    let server = Server::start();
    let project = Project::new();
    let source = "int api_a(void) { return 1; } int inner(void) { return 2; } int main(void) {}";
    project.bitcode("all.c", source);
    project.write(
        "list",
        "\u{feff}# public\r\n\r\n  _api_* # and a comment\r\n_main",
    );
    let cases = [
        ("", "_main"),
        ("-export_dynamic", "_api_a _inner _main"),
        ("-u _inner", "_inner _main"),
        ("-e _inner", "_inner"),
        ("-exported_symbols_list list", "_api_a _main"),
        ("-dylib -exported_symbols_list list", "_api_a _main"),
        ("-bundle -unexported_symbols_list list", "_inner"),
    ];
    for (flags, left) in cases {
        project
            .ltod(&server)
            .line("-o out all.o")
            .line(flags)
            .succeeds();
        assert_eq!(project.macho("out").functions().join(" "), left, "{flags}");
    }
}

#[test]
fn an_export_pattern_matches_what_it_does_for_apples_linker() {
    let server = Server::start();
    let project = Project::new();
    project.write(
        "all.c",
        "int puts(const char *); int public_common, other_common;
         __attribute__((noinline)) static int private(const char *text) { return puts(text) + 1; }
         int public(const char *text) { return private(text) + private(text + 1); }",
    );
    for code in [Code::Bitcode, Code::Native] {
        project.compile("all.c", code, &["-fcommon"]);
        let line = "-dylib all.o -exported_symbol _p* -fatal_warnings";
        project.ld64().line("-o apple").line(line).succeeds();
        project
            .ltod(&server)
            .many_shards()
            .line("-o ours")
            .line(line)
            .succeeds();
        let exports = project.macho("ours").exports();
        let names: Vec<_> = exports
            .iter()
            .filter_map(|export| export.split(' ').next())
            .collect();
        assert_eq!(names, ["_public", "_public_common", "_puts"], "{code:?}");
        assert_eq!(exports, project.macho("apple").exports(), "{code:?}");
    }
}

#[test]
fn flags_load_members_that_nothing_uses() {
    let server = Server::start();
    let project = Project::new();
    let root = "__attribute__((objc_root_class)) @interface Root @end\n";
    project.native("main.c", "int main(void) { return 0; }");
    project.bitcode("plain.c", "int plain;");
    project.bitcode("class.m", &format!("{root} @implementation Root @end"));
    for (name, code) in [("Native", Code::Native), ("Bitcode", Code::Bitcode)] {
        let source = format!("{name}.m");
        project.write(
            &source,
            format!("{root} @implementation Root ({name}) - (void)do{name} {{}} @end"),
        );
        project.compile(&source, code, &[]);
    }
    project.write("notes.txt", "--- not for the linker");
    project.archive(
        "lib.a",
        &["plain.o", "notes.txt", "Native.o", "Bitcode.o", "class.o"],
    );
    let loaded = |flags: &str| {
        let link = project
            .ltod(&server)
            .line("-o app main.o -lobjc -why_load")
            .line(flags);
        link.succeeds().stdout
    };
    assert_eq!(loaded("lib.a"), "");
    assert_eq!(
        loaded("-u _plain lib.a"),
        "_plain forced load of lib.a(plain.o)\n"
    );
    assert_eq!(
        loaded("-ObjC lib.a"),
        "_OBJC_CLASS_$_Root forced load of lib.a(class.o)\n\
         -ObjC forced load of lib.a(Native.o)\n\
         -ObjC forced load of lib.a(Bitcode.o)\n"
    );
    for flags in ["-all_load lib.a", "lib.a -force_load lib.a"] {
        let said = loaded(flags);
        assert!(
            said.contains("_load forced load of lib.a(plain.o)"),
            "{said}"
        );
        assert_eq!(said.lines().count(), 4, "{said}");
    }
}

#[test]
fn bitcode_with_apples_stack_probe_and_features_links_quietly() {
    let server = Server::start();
    let project = Project::new();
    project.write(
        "main.ll",
        r#"define i32 @main() "probe-stack"="__chkstk_darwin" "target-features"="+neon,+zcm,+zcz" {
             %buffer = alloca [100000 x i8]
             store volatile i8 1, ptr %buffer
             ret i32 0
           }"#,
    );
    project.compile("main.ll", Code::Bitcode, &["-O0", "-w"]);
    assert_eq!(
        project
            .ltod(&server)
            .line("-o app main.o")
            .succeeds()
            .stderr,
        ""
    );
}
