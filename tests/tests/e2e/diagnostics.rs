//! Errors and warnings name the user's files, and a failed link leaves nothing behind.

use ltod_tests::{Arch, Code, Platform, Project, Server, Target};

#[test]
fn an_undefined_symbol_names_the_files_that_use_it() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode(
        "main.cpp",
        "int user(int); int main(int count, char **) { return user(count); }",
    );
    project.bitcode(
        "user.cpp",
        "int absent(int); int user(int x) { return absent(x) + 1; }",
    );
    project.native(
        "src/native.c",
        "int missing(void); int native(void) { return missing(); }",
    );
    project.archive("libuser.a", &["user.o"]);
    let link = |flags| {
        project
            .ltod(&server)
            .many_shards()
            .line("-o app main.o libuser.a")
            .line(flags)
            .fails()
    };
    let said = link("src/native.o -demangle")
        .assert_says(
            "ld64.ltod: error: undefined symbol: absent(int)\n>>> referenced by libuser.a(user.o)",
        )
        .assert_says(
            "ld64.ltod: error: undefined symbol: _missing\n>>> referenced by src/native.o",
        );
    assert!(
        !said.stderr.contains("lld") && !said.stderr.contains("ltod-"),
        "{}",
        said.stderr
    );
    link("").assert_says("undefined symbol: __Z6absenti");
    link("-e _start").assert_says("undefined symbol: _start\n>>> referenced by the entry point");
    assert!(!project.exists("app"));
}

#[test]
fn a_reference_from_dead_code_is_no_error() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode(
        "main.c",
        "int absent(void); int dead(void) { return absent(); } int main(void) {}",
    );
    project.native(
        "native.c",
        "int missing(void); int native(void) { return missing(); }",
    );
    project
        .ltod(&server)
        .line("-o app main.o native.o -dead_strip")
        .succeeds();
    assert_eq!(project.macho("app").functions(), ["_main"]);
}

#[test]
fn a_duplicate_symbol_names_both_files() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode("one.cpp", "int twice(int) { return 1; } int main() {}");
    project.native("two.cpp", "int twice(int) { return 2; }");
    project.archive("lib two.a", &["two.o"]);
    let link = project
        .ltod(&server)
        .line("-o app -demangle one.o -force_load")
        .arg("lib two.a")
        .fails();
    assert_eq!(
        link.stderr,
        "ld64.ltod: error: duplicate symbol: twice(int)\n\
         >>> defined in one.o\n>>> defined in lib two.a(two.o)\n"
    );
}

#[test]
fn a_bad_input_is_named_and_the_server_lives_on() {
    let server = Server::start();
    let project = Project::new();
    let main = "int main(void) { return 0; }";
    project.bitcode("main.c", main);
    project.native("native.c", "int native(void) { return 0; }");
    project
        .lld()
        .line("-dylib -o whole.dylib native.o")
        .succeeds();
    for (whole, cut) in [
        ("main.o", "cut.bc"),
        ("native.o", "cut.o"),
        ("whole.dylib", "cut.dylib"),
    ] {
        let contents = project.read(whole);
        project.write(cut, &contents[..contents.len() / 2]);
    }
    project.write(
        "cut.tbd",
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos,",
    );
    project.write("text.o", "not an object");
    let others = [
        ("intel", Target::sdk(Arch::X86_64)),
        (
            "phone",
            Target {
                platform: Platform::Ios,
                version: "15.0",
                ..Target::sdk(Arch::Arm64)
            },
        ),
    ];
    for (name, target) in others {
        let other = Project::for_target(target);
        project.write(
            format!("{name}.bc"),
            other.read(other.bitcode("a.c", "int a;")),
        );
        project.write(
            format!("{name}.o"),
            other.read(other.native("a.c", "int a;")),
        );
    }
    project.archive("intel.a", &["intel.o"]);
    let (intel, phone) = (
        "is built for x86_64, but the link is for the architecture arm64",
        "is built for ios, but the link is for the platform macos",
    );
    let cases = [
        ("cut.bc", "is truncated or malformed"),
        ("cut.o", "is truncated or malformed"),
        ("cut.dylib", "is truncated or malformed"),
        ("cut.tbd", "is truncated or malformed"),
        ("text.o", "not an object"),
        ("intel.bc", intel),
        ("intel.o", intel),
        ("intel.a", &format!("intel.a(intel.o): {intel}")),
        ("phone.bc", phone),
        ("phone.o", phone),
    ];
    project.write("app", "the previous output");
    for (input, cause) in cases {
        let link = project
            .ltod(&server)
            .line("-o app main.o -arch_errors_fatal")
            .arg(input)
            .fails();
        link.assert_says(&format!("error: {input}"))
            .assert_says(cause);
        assert_eq!(project.read_text("app"), "the previous output");
    }
    project.ltod(&server).line("-o app main.o").succeeds();
}

#[test]
fn warnings_of_lto_and_the_emitter_obey_the_same_flags() {
    let server = Server::start();
    let project = Project::new();
    project.write(
        "main.c",
        "int main(int at, char **v) { volatile char big[900]; return big[at]; }",
    );
    project.compile("main.c", Code::Bitcode, &["-Wframe-larger-than=100"]);
    project.native(
        "hidden.c",
        "__attribute__((visibility(\"hidden\"))) int main(void) { return 0; }",
    );
    let cases = [
        ("main.o", "stack frame size"),
        (
            "hidden.o -exported_symbol _main",
            "cannot export hidden symbol _main\n>>> defined in hidden.o",
        ),
    ];
    for (line, warning) in cases {
        let link = |flags| project.ltod(&server).line("-o app").line(line).line(flags);
        let first = link("")
            .succeeds()
            .assert_says("ld64.ltod: warning: ")
            .assert_says(warning);
        let replayed = link("").succeeds();
        assert_eq!(replayed.report["result_cache"], "hit");
        assert_eq!(replayed.stderr, first.stderr);
        assert_eq!(link("-w").succeeds().stderr, "");
        link("-fatal_warnings")
            .fails()
            .assert_says("ld64.ltod: error: ")
            .assert_says(warning);
    }
}

#[test]
fn an_error_in_code_generation_fails_the_link() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode(
        "main.c",
        "__attribute__((noinline)) void odd(void) { __asm__ volatile(\"frobnicate x0\"); }
         int main(void) { odd(); }",
    );
    for link in [project.ltod(&server), project.ltod(&server).many_shards()] {
        link.line("-o app main.o")
            .fails()
            .assert_says("ld64.ltod: error: ")
            .assert_says("mnemonic");
    }
}

#[test]
fn a_value_is_never_read_as_a_response_file() {
    let server = Server::start();
    let project = Project::new();
    project.native("main.c", "int main(void) { return 0; }");
    project
        .ltod(&server)
        .line("-o app main.o -rpath @loader_path/../lib")
        .succeeds();
    let link = project
        .ltod(&server)
        .line("-o app main.o -rpath @no/such/file")
        .fails();
    link.assert_says("@no/such/file");
}
