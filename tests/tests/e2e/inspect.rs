//! Seeing inside a link. A link that asks to see the work does it, whatever is cached.

use ltod_tests::{Arch, Link, Outcome, Project, Server};

fn program() -> Project {
    let project = Project::runnable(Arch::X86_64);
    project.bitcode(
        "main.c",
        "int small(int), big(int);
         int main(int count, char **values) { return small(count) + big(count); }",
    );
    project.bitcode(
        "parts.c",
        "int small(int x) { return x + 1; }
         __attribute__((noinline)) int big(int x) { return x * 40; }",
    );
    project.archive("libparts.a", &["parts.o"]);
    project
}

fn link(project: &Project, server: &Server, flags: &str) -> Link {
    project
        .ltod(server)
        .many_shards()
        .line("-o app main.o libparts.a")
        .line(flags)
}

/// Links twice, and returns the second link, which must have compiled everything again.
fn uncached(project: &Project, server: &Server, flags: &str) -> Outcome {
    link(project, server, flags).succeeds();
    let second = link(project, server, flags).succeeds();
    assert_eq!(second.report["result_cache"], "miss");
    assert!(second.count("shards") > 1);
    assert_eq!(second.count("shards_compiled"), second.count("shards"));
    second
}

#[test]
fn time_passes_prints_one_report_for_the_link() {
    let (server, project) = (Server::start(), program());
    let report = uncached(&project, &server, "-mllvm -time-passes").stderr;
    assert_eq!(
        report.matches("Pass execution timing report").count(),
        1,
        "{report}"
    );
    for pass in [
        "  GlobalDCEPass\n",
        "  InstCombinePass\n",
        "  X86 Assembly Printer\n",
    ] {
        assert_eq!(report.matches(pass).count(), 1, "{pass} in {report}");
    }
}

#[test]
fn remarks_come_back_as_a_file_or_as_messages() {
    let (server, project) = (Server::start(), program());
    let to_file = "-mllvm -lto-pass-remarks-output=app.yaml";
    uncached(&project, &server, to_file);
    let remarks = project.read_text("app.yaml");
    assert!(
        remarks.contains("Inlined") && remarks.contains("asm-printer"),
        "{remarks}"
    );
    link(
        &project,
        &server,
        &format!("{to_file} -mllvm -lto-pass-remarks-filter=inline"),
    )
    .succeeds();
    let remarks = project.read_text("app.yaml");
    assert!(
        remarks.contains("Inlined") && !remarks.contains("asm-printer"),
        "{remarks}"
    );
    uncached(&project, &server, "-mllvm -pass-remarks=inline")
        .assert_says("'small' inlined into 'main'");
}

#[test]
fn save_temps_brings_back_each_stage() {
    let (server, project) = (Server::start(), program());
    uncached(&project, &server, "-save-temps");
    let resolutions = project.read_text("app.resolution.txt");
    assert!(
        resolutions.contains("-r=main.o,_main,plx\n"),
        "{resolutions}"
    );
    assert!(
        resolutions.contains("-r=libparts.a(parts.o),_big,pl\n"),
        "{resolutions}"
    );
    assert!(project.read("app.lto.o").starts_with(b"!<arch>\n"));
    let names = std::fs::read_dir(project.dir())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert!(
        names
            .filter(|path| path.extension() == Some("bc".as_ref()))
            .count()
            >= 2
    );
}

#[test]
fn llvm_options_reach_the_optimizer_and_are_in_the_keys() {
    let (server, project) = (Server::start(), program());
    for (flags, functions) in [
        ("", "_big _main"),
        ("-mllvm -inline-threshold=-1000000", "_big _main _small"),
    ] {
        link(&project, &server, flags).succeeds();
        assert_eq!(project.macho("app").functions().join(" "), functions);
        assert_eq!(project.run("app", &[]).code(), 42);
    }
}

#[test]
fn codegen_only_returns_the_unoptimized_object() {
    let (server, project) = (Server::start(), program());
    link(
        &project,
        &server,
        "-flto-codegen-only -object_path_lto lto.o",
    )
    .succeeds();
    project.lld().line("-o again -force_load lto.o").succeeds();
    for output in ["app", "again"] {
        assert_eq!(
            project.macho(output).functions(),
            ["_big", "_main", "_small"]
        );
        assert_eq!(project.run(output, &[]).code(), 42);
    }
}

#[test]
fn traces_name_the_users_files() {
    let (server, project) = (Server::start(), program());
    let printed = |flags| link(&project, &server, flags).succeeds().stdout;
    assert_eq!(
        printed("-why_load"),
        "_small forced load of libparts.a(parts.o)\n"
    );
    assert_eq!(printed("-whatsloaded"), "main.o\nlibparts.a(parts.o)\n");
    let files = printed("-t");
    assert!(
        files.contains("\nlibparts.a(parts.o)\n") && files.contains("/libSystem.tbd\n"),
        "{files}"
    );
    let chain = printed("-dead_strip -why_live _big -object_path_lto lto.o");
    assert!(
        chain.starts_with("_big from lto.o(") && chain.contains("_main from lto.o("),
        "{chain}"
    );
}
