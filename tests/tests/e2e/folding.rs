//! Identical functions become one, unless a program could tell.

use ltod_tests::{Arch, Code, Dsym, Project, Server};

/// The nameless bytes that end the `__text` of a link that folds.
pub const DECOY_SIZE: u64 = 8;

const TWINS: &str = r#"
    #define TWINS(kind, name) \
        extern "C" { \
        kind __attribute__((noinline)) int name##_a(int x) { return x * sizeof #name + 1; } \
        kind __attribute__((noinline)) int name##_b(int x) { return x * sizeof #name + 1; } }
"#;

fn library(arch: Arch) -> Project {
    let project = Project::for_target(ltod_tests::Target::sdk(arch));
    let bitcode = "TWINS(static, called) TWINS(static, compared) TWINS(, exported_one)
        int calls(int x) { return called_a(x) * called_b(x + 1); }
        void *gives(int x) { return (void *)(x ? compared_a : compared_b); }";
    let native = "TWINS(inline, native_inline_one) TWINS(static, native_static_function)
        int uses(int x) {
            return native_inline_one_a(x) * native_inline_one_b(x + 1)
                * native_static_function_a(x) * native_static_function_b(x + 1);
        }";
    for (name, source, code) in [
        ("a.cpp", bitcode, Code::Bitcode),
        ("b.cpp", native, Code::Native),
    ] {
        project.write(name, format!("{TWINS}{source}"));
        project.compile(name, code, &["-g"]);
    }
    project
}

/// The twins that lie at one address.
fn folded(project: &Project) -> Vec<String> {
    let symbols = project.macho("lib").symbols();
    let stem = |name: &str, end| name.contains(end).then(|| name.replace(end, "_"));
    let mut stems = Vec::new();
    for first in &symbols {
        let twin = first.name.replace("_a", "_b");
        let is_twin = |it: &&ltod_tests::Symbol| it.name == twin && it.address == first.address;
        stems.extend(symbols.iter().find(is_twin).and(stem(&first.name, "_a")));
    }
    stems.sort();
    stems
}

#[test]
fn only_functions_whose_address_nobody_sees_are_folded() {
    let server = Server::start();
    for arch in Arch::ALL {
        let project = library(arch);
        let line = "-dylib a.o b.o -o lib -map map -object_path_lto lto.o";
        let whole = || project.ltod(&server).line(line);
        for link in [whole(), whole().many_shards(), whole().arg("--icf=safe")] {
            link.succeeds();
            let folded = folded(&project);
            assert_eq!(folded.len(), 2, "{folded:?}");
            assert!(folded[0].contains("called") && folded[1].contains("native_inline"));
        }
        for link in [
            whole().arg("-no_deduplicate"),
            whole().env("LTOD_MODE", "exact"),
        ] {
            link.succeeds();
            assert_eq!(folded(&project), [""; 0]);
        }
    }
}

#[test]
fn the_map_explain_and_the_dsym_know_what_was_folded() {
    let (server, project) = (Server::start(), library(Arch::Arm64));
    let line = "-dylib a.o b.o -o lib -map map -object_path_lto lto.o";
    let link = || project.ltod(&server).many_shards().line(line);
    let size = || project.macho("lib").section("__text").unwrap().size;
    link().arg("-no_deduplicate").succeeds();
    let (unfolded, described) = (size(), Dsym::build(project.path("lib")).facts());
    assert!(!project.read_text("map").contains("Folding"));

    link().succeeds();
    let saved = unfolded - (size() - DECOY_SIZE);
    let sentence = format!("# Folding saved {saved} bytes of code (identical functions: 2).");
    assert!(
        project.read_text("map").contains(&sentence),
        "{}",
        project.read_text("map")
    );
    assert_eq!(project.explanation("lib")["savings"]["folded_bytes"], saved);
    let facts = Dsym::build(project.path("lib")).facts();
    let mut declared = described
        .iter()
        .filter(|it| it.contains(" is declared at "));
    assert!(declared.all(|fact| facts.contains(fact)), "{facts:#?}");
}
