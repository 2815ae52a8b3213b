//! What a relink reuses, and that reuse leaves no trace in what it writes.

use ltod_tests::{Code, Dsym, Link, Outcome, Project, Run, Server};

use crate::debug_info::program::{self, HEADER, MAIN, MEASURE, TALLY, assert_matches_lld};

/// A project with a server that has linked it once.
struct Checkout {
    project: Project,
    server: Server,
    debug_flag: &'static str,
}

impl Checkout {
    fn new(debug_flag: &'static str) -> Self {
        let checkout = Self {
            project: Project::new(),
            server: Server::with_flags(&["--jobs", "4"]),
            debug_flag,
        };
        program::write(&checkout.project);
        let cold = checkout.rebuild();
        assert!(cold.count("shards") >= 8);
        assert_eq!(cold.count("shards_written"), cold.count("shards"));
        assert_eq!(cold.count("shards_compiled"), cold.count("shards"));
        checkout
    }

    fn link(&self, server: &Server) -> Link {
        self.project.ltod(server).many_shards()
    }

    fn rebuild(&self) -> Outcome {
        program::compile(&self.project, &[self.debug_flag]);
        program::link(self.link(&self.server), "app")
    }

    /// Replaces the first `from` in a source, and returns how many shards the relink compiled.
    fn edit(&self, source: &str, from: &str, to: &str) -> u64 {
        let text = self.project.read_text(source);
        assert!(text.contains(from), "{source} has no `{from}`");
        self.project.write(source, text.replacen(from, to, 1));
        let relink = self.rebuild();
        assert_eq!(relink.report["result_cache"], "miss");
        assert_eq!(
            relink.count("shards_written"),
            relink.count("shards_compiled")
        );
        self.assert_as_cold();
        self.assert_as_with_real_lines();
        relink.count("shards_compiled")
    }

    fn outputs(&self) -> [Vec<u8>; 2] {
        ["app", "app.lto.o"].map(|name| self.project.read(name))
    }

    fn assert_as_cold(&self) {
        let warm = self.outputs();
        program::link(self.link(&Server::with_flags(&["--jobs", "1"])), "app");
        let cold = self.outputs();
        assert!(warm[0] == cold[0], "the binary is not a cold link's");
        assert!(warm[1] == cold[1], "lto.o is not a cold link's");
    }

    fn assert_as_with_real_lines(&self) {
        let link = self.link(&self.server).env("LTOD_REAL_LINES", "1");
        let real = program::dsym(&self.project, link, "real");
        assert_eq!(self.dsym().first_difference(&real), None);
    }

    fn dsym(&self) -> Dsym {
        Dsym::build(self.project.path("app"))
    }
}

fn assert_moved_lines_compile_nothing(debug_flag: &'static str) {
    let checkout = Checkout::new(debug_flag);
    assert_eq!(checkout.edit(HEADER, "", "// Inlined everywhere.\n"), 0);
    assert_eq!(checkout.edit(MAIN, "", "// Its lambdas move.\n"), 0);
    let far_down = "\n".repeat(70_000) + "OUT_OF_LINE int measure";
    let compiled = checkout.edit(MEASURE, "OUT_OF_LINE int measure", &far_down);
    assert_eq!(compiled, 0);
    let compiled = checkout.edit(TALLY, "", "// One function uses __LINE__.\n");
    assert_eq!(compiled, 1);
    assert_matches_lld(&checkout.project, &checkout.dsym());
}

#[test]
fn moved_lines_compile_nothing_with_dwarf_4() {
    assert_moved_lines_compile_nothing("-gdwarf-4");
}

#[test]
fn moved_lines_compile_nothing_with_dwarf_5() {
    assert_moved_lines_compile_nothing("-gdwarf-5");
}

#[test]
fn an_edit_compiles_only_the_shards_that_it_changes() {
    let checkout = Checkout::new("-g");
    let statement = "scale = side;\n  scratch[side";
    assert_eq!(checkout.edit(MEASURE, "scratch[side", statement), 1);
    assert_eq!(checkout.edit(MAIN, "+ count", "+ 3 * count"), 1);

    let added = "OUT_OF_LINE static int added(void) {\n  return scale;\n}\n\n\
                 OUT_OF_LINE int measure(int side) {\n  side += added();";
    let compiled = checkout.edit(MEASURE, "OUT_OF_LINE int measure(int side) {", added);
    assert_eq!(compiled, 2);
    assert_matches_lld(&checkout.project, &checkout.dsym());
}

#[test]
fn an_unchanged_link_is_replayed_byte_for_byte_after_a_restart() {
    let mut checkout = Checkout::new("-g");
    let cold = checkout.outputs();
    checkout.server.restart();
    for output in ["app", "app.lto.o"] {
        std::fs::remove_file(checkout.project.path(output)).unwrap();
    }
    let relink = program::link(checkout.link(&checkout.server), "app");
    assert_eq!(relink.report["result_cache"], "hit");
    assert_eq!(relink.count("uploaded_bytes"), 0);
    assert!(checkout.outputs() == cold);
    assert_matches_lld(&checkout.project, &checkout.dsym());
}

fn compile_by_absolute_paths(project: &Project, flags: &[&str]) {
    let include = format!("-I{}", project.path("include").display());
    for source in program::SOURCES.map(|source| project.path(source)) {
        let flags = [flags, &[include.as_str()]].concat();
        project.compile(source.to_str().unwrap(), Code::Bitcode, &flags);
    }
}

fn assert_another_checkout_hits(compile: fn(&Project, &[&str]), debug_flag: &str) {
    let server = Server::start();
    let [first, second] = [Project::new(), Project::new()];
    let [cold, warm] = [&first, &second].map(|project| {
        program::write(project);
        compile(project, &[debug_flag]);
        program::link(project.ltod(&server).many_shards(), "app")
    });
    assert!(cold.count("shards_compiled") >= 8);
    assert_eq!(warm.count("shards_written"), 0);
    assert_eq!(warm.count("shards_compiled"), 0);

    let dsym = Dsym::build(second.path("app"));
    let here = format!(
        "function measure starts at {}:13",
        second.path(MEASURE).display()
    );
    assert!(dsym.facts().contains(&here));
    assert_matches_lld(&second, &dsym);
    let elsewhere = first.dir().display().to_string();
    assert!(!second.read_text("app.lto.o").contains(&elsewhere));
    let mut verify = second.llvm("llvm-dwarfdump");
    verify.args(["--verify", "app.lto.o"]).succeeds();
}

#[test]
fn another_checkout_hits_with_relative_paths() {
    assert_another_checkout_hits(program::compile, "-gdwarf-4");
    assert_another_checkout_hits(program::compile, "-gdwarf-5");
}

#[test]
fn another_checkout_hits_with_absolute_paths() {
    assert_another_checkout_hits(compile_by_absolute_paths, "-gdwarf-4");
    assert_another_checkout_hits(compile_by_absolute_paths, "-gdwarf-5");
}
