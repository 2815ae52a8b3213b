//! Dynamic libraries and their stubs: the output binds to them as a direct link with lld does.

use ltod_tests::{Code, Project, Server};

const USER: &str = "
    extern int plain(void), weakly(void); extern _Thread_local int local;
    extern char class __asm__(\"_OBJC_CLASS_$_Thing\");
    int main(void) { return plain() + weakly() + local + class; }";

fn stub(install_name: &str, symbols: &str, more: &str) -> String {
    format!(
        "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: '{install_name}'\n\
         {more}exports:\n  - targets: [ arm64-macos ]\n    symbols: [ {symbols} ]\n...\n"
    )
}

fn reexporting(libraries: &str) -> String {
    format!("reexported-libraries:\n  - targets: [ arm64-macos ]\n    libraries: [ {libraries} ]\n")
}

/// The libraries with their versions, and what binds to which.
fn bindings(project: &Project, output: &str) -> String {
    let file = project.macho(output);
    let libraries = file.objdump("--dylibs-used");
    let libraries: Vec<_> = libraries.lines().skip(1).collect();
    format!(
        "{libraries:#?} {:#?} {:#?}",
        file.imports(),
        file.load_commands()
    )
}

#[track_caller]
fn assert_binds_as_lld(project: &Project, server: &Server, line: &str) -> String {
    project.lld().line("-o out").line(line).succeeds();
    let expected = bindings(project, "out");
    project.ltod(server).line("-o out").line(line).succeeds();
    assert_eq!(bindings(project, "out"), expected, "{line}");
    expected
}

#[test]
fn every_version_of_stub_is_read() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode("main.c", USER);
    let old = |tag: &str, class: &str| {
        format!(
            "---{tag}\narchs: [ x86_64, arm64 ]\nplatform: macosx\ninstall-name: /lib/x.dylib\n\
             current-version: 1.10\nexports:\n  - archs: [ arm64 ]\n    symbols: [ _plain ]\n    \
             objc-classes: [ {class} ]\n    weak-def-symbols: [ _weakly ]\n    \
             thread-local-symbols: [ _local ]\n...\n"
        )
    };
    let v4 = "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /lib/x.dylib\n\
        current-version: 1.10\nexports:\n  - targets: [ arm64-macos ]\n    symbols: [ _plain ]\n    \
        objc-classes: [ Thing ]\n    weak-symbols: [ _weakly ]\n    thread-local-symbols: [ _local ]\n...\n";
    let v5 = r#"{"tapi_tbd_version": 5, "main_library": {
        "target_info": [{"target": "arm64-macos", "min_deployment": "11"}],
        "install_names": [{"name": "/lib/x.dylib"}], "current_versions": [{"version": "1.10"}],
        "exported_symbols": [{"text": {"global": ["_plain"], "weak": ["_weakly"]},
            "data": {"thread_local": ["_local"], "objc_class": ["Thing"]}}]}}"#;
    let mut expected = String::new();
    for text in [
        &old("", "_Thing"),
        &old(" !tapi-tbd-v2", "_Thing"),
        &old(" !tapi-tbd-v3", "Thing"),
        v4,
        v5,
    ] {
        project.write("x.tbd", text);
        expected = assert_binds_as_lld(&project, &server, "main.o x.tbd");
        assert!(expected.contains("current version 1.10.0"), "{expected}");
    }
    // lld refuses the first two.
    let newer = v4.replace(
        "[ arm64-macos ]",
        "[ arm64e.x1-macos, arm64-macos, arm64-futureos ]",
    );
    for text in [newer, format!("\u{feff}{v5}"), v4.replace('\n', "\r\n")] {
        project.write("x.tbd", text);
        project.ltod(&server).line("-o out main.o x.tbd").succeeds();
        assert_eq!(bindings(&project, "out"), expected);
    }
}

#[test]
fn reexports_and_load_kinds_give_the_same_load_commands() {
    let server = Server::start();
    let project = Project::new();
    let uses = "int top(void), inner(void), open_(void); int main(void) { return top() + inner() + open_(); }";
    project.bitcode("main.c", uses);
    let children =
        reexporting("/opt/libinner.dylib, /usr/lib/libopen.dylib, /usr/lib/libidle.dylib");
    let inner = stub("/opt/libinner.dylib", "_inner", "");
    let umbrella = stub("/opt/libtop.dylib", "_top", &children);
    project.write(
        "libtop.tbd",
        umbrella.trim_end_matches("...\n").to_owned() + &inner,
    );
    for name in ["open", "idle", "spare"] {
        let text = stub(
            &format!("/usr/lib/lib{name}.dylib"),
            &format!("_{name}_"),
            "current-version: 7.1\n",
        );
        project.write(format!("lib{name}.tbd"), text);
    }
    let cases = [
        "-ltop",
        "-ltop -no_implicit_dylibs",
        "-lspare -ltop -lidle",
        "-ltop -lspare -needed-lidle -dead_strip_dylibs",
        "-dylib -reexport-ltop",
    ];
    for flags in cases {
        assert_binds_as_lld(&project, &server, &format!("main.o -L . {flags}"));
    }
    // Unlike lld, Apple's linker puts a library that only a re-export brings in last.
    let libraries = [project.ld64(), project.ltod(&server)].map(|link| {
        link.line("-o out main.o -L. -dylib -ltop -lspare -sub_library libspare")
            .succeeds();
        project.macho("out").objdump("--dylibs-used")
    });
    assert_eq!(libraries[0], libraries[1]);
    // lld leaves this import strong, although the library may be absent.
    project
        .ltod(&server)
        .line("-o out main.o -L . -ltop -weak-lopen")
        .succeeds();
    assert_eq!(project.macho("out").imports()["_open_"], "libopen weak");

    std::fs::remove_file(project.path("libidle.tbd")).unwrap();
    let link = project
        .ltod(&server)
        .line("-o out main.o -L . -ltop")
        .fails();
    link.assert_says("libtop.tbd: cannot find /usr/lib/libidle.dylib, which it re-exports");
}

#[test]
fn real_dylibs_and_bundle_loaders_are_read() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode("main.c", USER);
    project.native(
        "inner.c",
        "_Thread_local int local; char class __asm__(\"_OBJC_CLASS_$_Thing\");",
    );
    project.native(
        "outer.c",
        "int plain(void) { return 1; } __attribute__((weak)) int weakly(void) { return 2; }",
    );
    let dylibs = [
        "-o sub/libinner.dylib inner.o -install_name @rpath/libinner.dylib",
        "-o libouter.dylib outer.o -reexport_library sub/libinner.dylib -rpath @loader_path/sub \
         -current_version 3.2.1 -compatibility_version 2 -fixup_chains",
    ];
    project.write("sub/.keep", "");
    for line in dylibs {
        project.lld().line("-dylib").line(line).succeeds();
    }
    assert_binds_as_lld(&project, &server, "main.o libouter.dylib");
    project
        .lld()
        .line("-o host -e _plain inner.o outer.o")
        .succeeds();
    assert_binds_as_lld(&project, &server, "-bundle -bundle_loader host main.o");
    let binds = project.macho("out").objdump("--lazy-bind");
    assert!(binds.contains("main-executable"), "{binds}");
    project
        .ltod(&server)
        .line("-o out main.o host")
        .fails()
        .assert_says("host: is an executable");
}

#[test]
fn directives_for_older_systems_are_applied() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode(
        "main.c",
        "int moved(void), gone(void); int main(void) { return moved() + gone(); }",
    );
    let symbols = "_moved, _gone, '$ld$hide$os11.0$_gone', '$ld$previous$/opt/old.dylib$$1$10.0$12.0$_moved$'";
    project.write("new.tbd", stub("/opt/new.dylib", symbols, ""));
    project.write(
        "other.tbd",
        stub(
            "/opt/other.dylib",
            "_gone, '$ld$install_name$os11.0$/opt/renamed.dylib'",
            "",
        ),
    );
    let bound = assert_binds_as_lld(&project, &server, "main.o new.tbd other.tbd");
    assert!(
        bound.contains("/opt/old.dylib") && bound.contains("/opt/renamed.dylib"),
        "{bound}"
    );
}

#[test]
fn an_autolinked_dylib_is_loaded_only_if_used() {
    let server = Server::start();
    let project = Project::new();
    project.write(
        "main.s",
        ".linker_option \"-lidle\"\n.linker_option \"-framework\", \"Kit\"\n.globl _main\n_main: b _kit\n",
    );
    project.compile("main.s", Code::Native, &[]);
    project.write("libidle.tbd", stub("/opt/libidle.dylib", "_idle", ""));
    project.write(
        "Kit.framework/Kit.tbd",
        stub("/opt/Kit.framework/Kit", "_kit", ""),
    );
    let bound = assert_binds_as_lld(&project, &server, "main.o -L . -F .");
    assert!(
        bound.contains("Kit.framework") && !bound.contains("idle"),
        "{bound}"
    );
}

#[test]
fn a_library_may_restrict_its_clients() {
    let server = Server::start();
    let project = Project::new();
    project.bitcode(
        "main.c",
        "int secret(void); int main(void) { return secret(); }",
    );
    let clients = "allowable-clients:\n  - targets: [ arm64-macos ]\n    clients: [ Friend ]\n";
    project.write(
        "secret.tbd",
        stub("/opt/libsecret.dylib", "_secret", clients),
    );
    assert_binds_as_lld(&project, &server, "main.o secret.tbd -client_name Friend");
    project
        .ltod(&server)
        .line("-o out main.o secret.tbd")
        .fails()
        .assert_says("not an allowed client");
}
