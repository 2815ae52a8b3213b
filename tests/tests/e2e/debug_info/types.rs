//! Types that shards only declare, as a real debugger sees them.

use ltod_tests::{Code, Dsym, Outcome, Project, Run, Server, toolchain};

const HEADER: &str = "
struct point { int x, y; };
#ifdef __cplusplus
namespace shapes {
struct Base { virtual int area(); struct point origin; };
template <class T> struct Box : Base { enum { Unused = 77 }; T side; int area() override; };
}
#endif
";

/// Each file has another idea of `private_state`.
fn module(name: &str, member: &str) -> String {
    format!(
        "#include \"types.h\"
         struct private_state {{ {member}; }};
         struct private_state {name}_state;
         struct point {name}_point = {{ 3, 4 }};
         __attribute__((noinline)) int {name}(struct point *p) {{ return p->x; }}"
    )
}

const BOXES: &str = "#include \"types.h\"
int shapes::Base::area() { return origin.x; }
template <class T> int shapes::Box<T>::area() { return side * Unused; }
shapes::Box<int> box;
shapes::Box<short> short_box;";

fn compiled(header: &str, flags: &[&str]) -> Project {
    let project = Project::new();
    compile(&project, header, flags);
    project
}

fn compile(project: &Project, header: &str, flags: &[&str]) {
    project.write("types.h", header);
    for (name, text) in [
        ("one.c", &*module("one", "char letter")),
        ("two.c", &module("two", "double number")),
        ("boxes.cpp", BOXES),
        ("base.cpp", "#include \"types.h\"\nshapes::Base base;"),
    ] {
        project.write(name, text);
        project.compile(name, Code::Bitcode, flags);
    }
}

const LINE: &str = "-dylib -lc++ one.o two.o boxes.o base.o";

fn link(project: &Project, server: &Server) -> Outcome {
    let link = project.ltod(server).many_shards().line(LINE);
    link.line("-o lib -object_path_lto lto.o").succeeds()
}

fn definitions(project: &Project, name: &str) -> usize {
    let mut dwarfdump = project.llvm("llvm-dwarfdump");
    let dump = dwarfdump.args(["--name", name, "lto.o"]).succeeds().stdout;
    dump.matches("DW_AT_byte_size").count()
}

#[track_caller]
fn assert_lldb_sees_every_type(project: &Project, first_commands: &[&str]) {
    let questions = [
        ("target variable one_point", "(x = 3, y = 4)"),
        ("target variable two_point", "(x = 3, y = 4)"),
        ("target variable one_state", "letter = "),
        ("target variable two_state", "number = "),
        ("target variable box.origin", "(x = 0, y = 0)"),
        ("target variable base.origin", "(x = 0, y = 0)"),
        ("target variable box.side", "(int) box.side"),
        ("target variable short_box.side", "(short) short_box.side"),
    ];
    let mut lldb = project.llvm("lldb");
    lldb.args(["--batch", "--no-lldbinit", "lib"]);
    let commands = questions.iter().map(|(command, _)| command);
    lldb.args(
        first_commands
            .iter()
            .chain(commands)
            .flat_map(|it| ["-o", it]),
    );
    let said = lldb.succeeds().stdout;
    for (command, expected) in questions {
        let answer = said.split("(lldb) ").find(|it| it.starts_with(command));
        assert!(
            answer.is_some_and(|it| it.contains(expected)),
            "{command}: {said}"
        );
    }
}

#[test]
fn the_dsym_has_unwritten_variables_and_the_enums_of_prototypes() {
    let (server, project) = (Server::start(), Project::new());
    let source = "int tick(enum { Steady = 6, Wall } clock);
        static int limit = 1234;
        __attribute__((noinline)) int scaled(int x) { return x * limit; }
        int main(int count) { return tick(count) + scaled(count); }";
    project.write("main.c", source);
    project.compile(
        "main.c",
        Code::Bitcode,
        &["-g", "-w", "-Xclang", "-disable-llvm-passes"],
    );
    let line = "main.o -undefined dynamic_lookup";
    project
        .ltod(&server)
        .many_shards()
        .line(line)
        .line("-o app")
        .succeeds();
    project
        .lld()
        .line(line)
        .line("-o by-lld -object_path_lto lld")
        .succeeds();
    let [ours, theirs] = ["app", "by-lld"].map(|it| Dsym::build(project.path(it)));
    for fact in ["Steady = 6", "limit"] {
        assert!(
            theirs.facts().iter().any(|it| it.contains(fact)),
            "{:#?}",
            theirs.facts()
        );
    }
    assert_eq!(ours.lacks(&theirs), [""; 0]);
}

#[test]
fn each_type_is_defined_once_and_lldb_finds_it() {
    let server = Server::start();
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let project = compiled(HEADER, &[version]);
        link(&project, &server);
        assert_eq!(definitions(&project, "Base"), 1);
        assert_lldb_sees_every_type(&project, &[]);

        let ours = Dsym::build(project.path("lib"));
        std::fs::remove_file(project.path("lto.o")).unwrap();
        assert_lldb_sees_every_type(&project, &["target symbols add lib.dwarf"]);
        let by_lld = project.lld().line(LINE);
        by_lld.line("-o by-lld -object_path_lto lld").succeeds();
        let theirs = Dsym::build(project.path("by-lld"));
        assert!(theirs.facts().iter().any(|it| it.ends_with("Unused = 77")));
        assert_eq!(ours.lacks(&theirs), [""; 0]);
    }
}

#[test]
fn templates_without_arguments_in_their_names_are_told_apart() {
    let project = compiled(HEADER, &["-g", "-gsimple-template-names"]);
    link(&project, &Server::start());
    assert_lldb_sees_every_type(&project, &[]);
}

#[test]
fn c_files_share_the_structures_on_which_they_agree() {
    let (server, project) = (Server::start(), compiled(HEADER, &["-g"]));
    let link = project.ltod(&server).many_shards();
    link.line("-dylib one.o two.o -o lib -object_path_lto lto.o")
        .succeeds();
    assert_eq!(definitions(&project, "point"), 1);
    assert!(definitions(&project, "private_state") >= 2);
}

#[test]
fn a_new_method_compiles_only_its_class() {
    let (server, project) = (Server::start(), compiled(HEADER, &["-g"]));
    link(&project, &server);
    let edited = HEADER.replace("virtual int area();", "virtual int area(); void added();");
    compile(&project, &edited, &["-g"]);
    assert_eq!(link(&project, &server).count("shards_compiled"), 1);
}

#[test]
fn apples_linker_keeps_the_types() {
    let (server, project) = (Server::start(), compiled(HEADER, &["-g"]));
    let link = project
        .ltod(&server)
        .many_shards()
        .env("LTOD_EMIT", "local");
    let link = link.env("LTOD_LINKER", toolchain::ld64(project.target.arch));
    link.line(LINE)
        .line("-dead_strip -o lib -object_path_lto lto.o")
        .succeeds();
    Dsym::build(project.path("lib"));
    assert_lldb_sees_every_type(&project, &["target symbols add lib.dwarf"]);
}

/// The first file's unit describes `Function`, and with it the constructor that takes the lambda.
#[test]
fn a_lambda_keeps_the_function_around_it() {
    const FUNCTION: &str = "
        struct Callable { virtual int call() = 0; };
        template <class F> struct Wrapped : Callable {
            F f; Wrapped(F f) : f(f) {} int call() override { return f(); }
        };
        struct Function {
            Callable *c = nullptr; Function() = default;
            template <class F> Function(F f) : c(new Wrapped<F>(f)) {}
        };
        extern Function slot;";
    let project = Project::new();
    project.write("function.h", FUNCTION);
    let filler =
        |n| format!("extern volatile int v; int pad{n}(int x) {{ return v * x + v / {n}; }}\n");
    for (name, text) in [
        (
            "a.cpp",
            "Function slot; int first(Function *f) { return f->c->call(); }",
        ),
        (
            "b.cpp",
            "volatile int v; void second(int x) { slot = [x] { return x * v; }; }",
        ),
        ("c.cpp", &(1..=400).map(filler).collect::<String>()),
    ] {
        project.write(name, text);
        project.compile(name, Code::Bitcode, &["-g", "-includefunction.h"]);
    }
    let server = Server::start();
    let ours = project.ltod(&server).env("LTOD_SHARD_SIZE", "100");
    let [ours, theirs] = [(ours, "ours"), (project.lld(), "theirs")].map(|(link, name)| {
        let link = link.line("-dylib -undefined dynamic_lookup a.o b.o c.o");
        link.line(&format!("-o {name} -object_path_lto {name}.o"))
            .succeeds();
        Dsym::build(project.path(name))
    });
    assert_eq!(ours.lacks(&theirs), [""; 0]);
}
