//! The rules of sharding that only show across several links. The others are fixtures.

use ltod_tests::{Arch, Code, Link, Project, Run, Server};

/// Functions that share a private table, a wide string and a static, so that each is promoted.
fn users_of_private_data(extra: &str) -> String {
    let mut source = format!("int puts(const char *);\n{extra}\nstatic int calls;\n");
    for i in 0..8 {
        source += &format!(
            "__attribute__((noinline)) static int inner{i}(int x) {{
                 const int table[] = {{{i}, 3, 1, 4, 1, 5, 9, 2}};
                 return puts(\"text {i}\") + table[x & 7] + L\"wide {i}\"[x & 3] + calls++;
             }}
             int outer{i}(int x) {{ return inner{i}(x) * L\"wide {i}\"[x & 1]; }}\n"
        );
    }
    source
}

fn link_library(project: &Project, server: &Server) -> Link {
    let link = project.ltod(server).many_shards();
    link.line("-dylib -o lib.dylib lib.o")
}

#[test]
fn promoted_names_do_not_come_from_counters() {
    let (server, project) = (Server::start(), Project::new());
    project.bitcode("lib.c", &users_of_private_data(""));
    let before = link_library(&project, &server).succeeds();
    assert!(before.count("shards") >= 16);

    // Its literals come first, so the compiler renumbers every `.str.N` after them.
    let added = "int added(int x) { return puts(\"new\") + L\"newer\"[x & 3]; }";
    project.bitcode("lib.c", &users_of_private_data(added));
    let after = link_library(&project, &server).succeeds();
    let compiled = after.count("shards_compiled");
    assert!((1..=2).contains(&compiled), "{compiled} shards compiled");
}

#[test]
fn promoted_names_do_not_come_from_the_directory() {
    let server = Server::start();
    let compiled = [Project::new(), Project::new()].map(|project| {
        project.write("lib.c", users_of_private_data(""));
        let source = project.path("lib.c");
        project.compile(source.to_str().unwrap(), Code::Bitcode, &[]);
        let link = link_library(&project, &server).succeeds();
        assert_eq!(link.report["result_cache"], "miss");
        link.count("shards_compiled")
    });
    assert!(compiled[0] >= 16);
    assert_eq!(compiled[1], 0);
}

#[test]
fn a_link_that_fits_one_shard_is_plain_lto() {
    let (server, project) = (Server::start(), Project::new());
    project.bitcode("lib.c", &users_of_private_data(""));
    let link = project
        .ltod(&server)
        .line("-dylib -o ours lib.o -no_deduplicate");
    assert_eq!(link.succeeds().count("shards"), 1);
    project.lld().line("-dylib -o theirs lib.o").succeeds();
    let [ours, theirs] = ["ours", "theirs"].map(|name| project.macho(name));
    assert_eq!(ours.section("__text"), theirs.section("__text"));
}

#[test]
fn an_edit_compiles_only_the_thin_backends_that_it_reaches() {
    let (server, project) = (Server::start(), Project::runnable(Arch::X86_64));
    let thin = |name: &str, text: &str| {
        project.write(name, text);
        project.compile(name, Code::Thin, &[]);
    };
    let opaque = |name: &str, value: i32| {
        format!(
            "__attribute__((noinline)) int {name}(void) {{ volatile int x = {value}; return x; }}"
        )
    };
    let link = |server: &Server| {
        let inputs = "-o app main.o imported.o apart.o full.o";
        let link = project.ltod(server).many_shards().line(inputs).succeeds();
        (
            link.count("shards_compiled"),
            project.run("app", &[]).code(),
        )
    };
    thin(
        "main.c",
        "int imported(void), apart(void), full(void);
         int main(void) { return imported() + apart() + full(); }",
    );
    thin("imported.c", "int imported(void) { return 1; }");
    thin("apart.c", &opaque("apart", 10));
    project.bitcode("full.c", &opaque("full", 100));
    assert_eq!(link(&server), (4, 111));

    thin("apart.c", &opaque("apart", 20));
    assert_eq!(link(&server), (1, 121));

    // `main` holds an inlined copy of it.
    thin("imported.c", "int imported(void) { return 2; }");
    let (compiled, status) = link(&server);
    assert!((1..=2).contains(&compiled), "{compiled} backends compiled");
    assert_eq!(status, 122);

    let relinked = project.read("app");
    link(&Server::start());
    assert!(relinked == project.read("app"), "a cold link differs");
}

#[test]
fn a_profile_from_a_real_run_guides_every_shard() {
    const SOURCE: &str = "
        volatile int rounds = 100000, total;
        __attribute__((noinline)) static void never(int n) { while (n--) total += n * 3; }
        __attribute__((noinline)) static void often(int n) { total += n & 1; }
        int main(void) {
            for (int i = 0; i < rounds; i++) often(i);
            if (!total) never(rounds);
            return total != 50000;
        }";
    let (server, project) = (Server::start(), Project::runnable(Arch::X86_64));
    project.write("main.c", SOURCE);
    let run = |tool, line: &str| project.llvm(tool).args(line.split(' ')).succeeds();
    run("clang", "-O2 -fprofile-instr-generate main.c -o training");
    project.command(project.path("training")).succeeds();
    run("llvm-profdata", "merge default.profraw -o main.profdata");

    let layouts = [&[][..], &["-fprofile-instr-use=main.profdata", "-Werror"]].map(|flags| {
        project.compile("main.c", Code::Bitcode, flags);
        let link = project.ltod(&server).many_shards().line("-o app main.o");
        assert!(link.succeeds().count("shards") >= 3);
        assert_eq!(project.run("app", &[]).code(), 0);
        project.lld().line("-o theirs main.o").succeeds();
        let [ours, theirs] = ["app", "theirs"].map(|name| project.macho(name).functions());
        assert_eq!(ours, theirs);
        project.read("app")
    });
    assert!(layouts[0] != layouts[1], "the profile changed nothing");
}
