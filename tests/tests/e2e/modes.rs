//! Which way a link goes, what it says of that, and what a planned relink leaves undone.

use ltod_tests::{Arch, Code, Link, Outcome, Project, Server};

const MAIN: &str = "int twice(int); int main(int count, char **_) { return twice(20 + count); }";
const TWICE: &str = "volatile int zero;
    __attribute__((noinline)) static int plus_zero(int x) { return x + zero; }
    int twice(int x) { return 2 * plus_zero(x); }";

fn program() -> Project {
    let project = Project::runnable(Arch::X86_64);
    for (name, text) in [("main.c", MAIN), ("twice.c", TWICE)] {
        project.write(name, text);
        project.compile(name, Code::Bitcode, &["-g"]);
    }
    project
}

fn link(project: &Project, server: &Server) -> Link {
    let link = project.ltod(server).env("LTOD_FALLBACK", "off");
    link.many_shards().line("main.o twice.o -o app")
}

fn mode(link: &Outcome) -> (&str, &str) {
    let text = |field| link.report[field].as_str().unwrap_or_default();
    (text("mode"), text("mode_reason"))
}

/// The stage of each job that a worker ran.
fn stages(link: &Outcome) -> Vec<u64> {
    let jobs = link.report["jobs"].as_array().unwrap().iter();
    jobs.map(|job| job["stage"].as_u64().unwrap()).collect()
}

#[test]
fn the_report_says_how_the_program_was_linked_and_why() {
    let (server, project) = (Server::start(), program());
    let small = ("LTOD_SHARD_SIZE", "1000");
    let sharded = ("LTOD_MODE", "sharded");
    for ((variable, value), flags, expected) in [
        (sharded, "", ("planned", "")),
        (("LTOD_MODE", "merged"), "", ("merged", "")),
        (("LTOD_MODE", "exact"), "", ("exact", "")),
        (small, "", ("exact", "the program fits in one shard")),
        (sharded, "--lto-O1", ("merged", "the link has --lto-O1")),
        (
            sharded,
            "-mllvm -inline-threshold=0",
            ("merged", "the link has -mllvm -inline-threshold=0"),
        ),
    ] {
        // The second comes from the cache of results.
        for _ in 0..2 {
            let link = link(&project, &server).env(variable, value).line(flags);
            assert_eq!(mode(&link.succeeds()), expected);
            assert_eq!(project.run("app", &[]).code(), 42);
        }
    }
}

#[test]
fn a_function_that_every_caller_inlines_leaves_no_copy() {
    let (server, project) = (Server::start(), program());
    link(&project, &server).succeeds();
    let symbols = project.macho("app").symbols();
    let has = |name| symbols.iter().any(|symbol| symbol.name == name);
    assert!(has("_plus_zero") && !has("_twice"));
}

#[test]
fn moved_lines_cost_one_summary_and_no_other_job() {
    let (server, project) = (Server::start(), program());
    let cold = stages(&link(&project, &server).succeeds());
    assert_eq!(cold.iter().filter(|stage| **stage == 0).count(), 2);
    project.write("twice.c", format!("\n\n{TWICE}"));
    project.compile("twice.c", Code::Bitcode, &["-g"]);
    assert_eq!(stages(&link(&project, &server).succeeds()), [0]);
}

#[test]
fn another_order_file_or_strip_flag_reruns_only_the_emitter() {
    let (server, project) = (Server::start(), program());
    project.write("order", "_plus_zero\n_main\n");
    for setting in ["sharded", "merged", "exact"] {
        let link = || link(&project, &server).env("LTOD_MODE", setting);
        link().succeeds();
        for flags in ["-order_file order", "-x", "-S", "-dead_strip"] {
            let relink = link().line(flags).succeeds();
            assert_eq!(relink.report["result_cache"], "miss");
            let phases = relink.report["phases_ms"].as_object().unwrap();
            let lto = ["summarize", "plan", "merge", "head", "compile"];
            assert!(
                lto.iter().all(|phase| !phases.contains_key(*phase)),
                "{phases:?}"
            );
            assert_eq!(relink.count("shards_compiled"), 0);
            assert_eq!(project.run("app", &[]).code(), 42);
        }
    }
}

#[test]
fn module_flags_that_differ_are_reported_by_file() {
    let (server, project) = (Server::start(), program());
    for (name, value) in [("one", 1), ("two", 2)] {
        let flags =
            format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 2, !\"taste\", i32 {value}}}");
        project.write(format!("{name}.ll"), flags);
        project.compile(&format!("{name}.ll"), Code::Bitcode, &[]);
    }
    let link = link(&project, &server).line("one.o two.o").succeeds();
    assert_eq!(mode(&link), ("planned", ""));
    assert_eq!(link.stderr.matches("'taste'").count(), 1, "{}", link.stderr);
    link.assert_says("two.o");
}
