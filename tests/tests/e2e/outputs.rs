//! Outputs read as if the link had run on the client.

use std::time::{Duration, UNIX_EPOCH};

use ltod_tests::{Arch, Code, Project, Run, Server};
use object::{
    BigEndian, LittleEndian as LE,
    macho::{LC_CODE_SIGNATURE, LinkeditDataCommand, MachHeader64},
    read::macho::MachHeader,
};
use sha2::{Digest, Sha256};

const INPUTS: &str = "main.o objects/native.o libparts.a";

/// A bitcode `main`, a native object, and an archive with a native member.
fn mixed_program(project: Project) -> Project {
    let sources = [
        (
            "main.c",
            Code::Bitcode,
            "int native(int), member(int);
             __attribute__((noinline)) static int helper(int x) { return native(x) + 1; }
             __attribute__((noinline)) int other(int x) { return helper(x) * helper(x + 1); }
             int main(int count, char **values) { return other(count) + member(count); }",
        ),
        (
            "objects/native.c",
            Code::Native,
            "int native(int x) { return x + 3; }",
        ),
        (
            "member.c",
            Code::Native,
            "int member(int x) { return x * 12; }",
        ),
    ];
    for (name, code, text) in sources {
        project.write(name, text);
        project.compile(name, code, &["-g"]);
    }
    project.archive("libparts.a", &["member.o"]);
    project
}

fn debug_paths(project: &Project, output: &str) -> Vec<String> {
    let entries = project.macho(output).debug_map();
    entries.into_iter().map(|entry| entry.path).collect()
}

/// Checks each page's hash, and returns the signature's identifier.
pub fn verify_signature(binary: &[u8]) -> String {
    let header = MachHeader64::<LE>::parse(binary, 0).unwrap();
    let mut commands = header
        .load_commands(LE, binary, 0)
        .unwrap()
        .map(Result::unwrap);
    let command = commands
        .find(|command| command.cmd() == LC_CODE_SIGNATURE)
        .unwrap();
    let command = command.data::<LinkeditDataCommand<LE>>().unwrap();
    let blob = command
        .code_signature(LE, binary)
        .unwrap()
        .blobs()
        .next()
        .unwrap();
    let directory = blob.unwrap().code_directory().unwrap().unwrap();
    let pages = binary[..directory.code_limit() as usize].chunks(1 << directory.header().page_size);
    assert_eq!(
        pages.len(),
        directory.header().n_code_slots.get(BigEndian) as usize
    );
    for (index, page) in (0..).zip(pages) {
        assert_eq!(
            directory.code_hash(index).unwrap(),
            &Sha256::digest(page)[..],
            "page {index}"
        );
    }
    String::from_utf8(directory.ident().unwrap().to_vec()).unwrap()
}

#[test]
fn the_debug_map_holds_the_users_paths() {
    let server = Server::start();
    let project = mixed_program(Project::new());
    let here = project.dir().display().to_string();
    let link = |flags: &str| {
        project
            .ltod(&server)
            .line("-o app")
            .line(INPUTS)
            .line(flags)
            .succeeds();
        assert_eq!(verify_signature(&project.read("app")), "app", "{flags}");
        debug_paths(&project, "app")
    };
    let natives = ["objects/native.o", "libparts.a(member.o)"];
    let under = |folder: &str| natives.map(|name| format!("{folder}{name}")).to_vec();
    assert_eq!(
        link(""),
        [
            under(&format!("{here}/")),
            vec![format!("{here}/app.lto.o")]
        ]
        .concat()
    );
    assert_eq!(
        link("-object_path_lto l.o -oso_prefix ."),
        [under(""), vec!["l.o".into()]].concat()
    );
    assert_eq!(
        link(&format!("-object_path_lto l.o -oso_prefix {here}"))[..2],
        under("/")
    );

    let long = format!("{0}/{0}/lto.o", "é".repeat(100));
    project.write(&long, "");
    assert_eq!(
        link(&format!("-object_path_lto {long}"))[2],
        format!("{here}/{long}")
    );
}

#[test]
fn debug_map_times_are_real_only_on_request() {
    let server = Server::start();
    let project = mixed_program(Project::new());
    let object = std::fs::File::open(project.path("objects/native.o")).unwrap();
    object
        .set_modified(UNIX_EPOCH + Duration::from_secs(1234))
        .unwrap();
    for (zero_dates, flags, expected) in [("0", "", 1234), ("1", "", 0), ("0", "-reproducible", 0)]
    {
        let link = project.ltod(&server).env("ZERO_AR_DATE", zero_dates);
        link.line("-o app").line(INPUTS).line(flags).succeeds();
        assert_eq!(
            project.macho("app").debug_map()[0].timestamp,
            expected,
            "{zero_dates} {flags}"
        );
        verify_signature(&project.read("app"));
    }
}

#[test]
fn no_output_depends_on_the_server() {
    let project = mixed_program(Project::new());
    project.write("build dir/.keep", "");
    let link = |jobs| {
        let server = Server::with_flags(&["--jobs", jobs]);
        let link = project.ltod(&server).many_shards().line(INPUTS);
        let link = link.line("-dylib -map map -object_path_lto lto.o -add_ast_path a.swiftmodule");
        link.args(["-o", "build dir/libé.dylib"]).succeeds();
        ["build dir/libé.dylib", "map", "lto.o"].map(|name| project.read(name))
    };
    let outputs = link("1");
    assert!(outputs == link("3"));
    for contents in &outputs[..2] {
        let text = String::from_utf8_lossy(contents);
        assert!(
            !text.contains("ltod-0") && !text.contains(".ltod."),
            "{text}"
        );
    }
    assert_eq!(verify_signature(&outputs[0]), "libé.dylib");
    let dylib = project.macho("build dir/libé.dylib");
    assert!(
        dylib
            .load_commands()
            .contains(&"LC_ID_DYLIB build dir/libé.dylib".to_owned())
    );
    assert!(String::from_utf8_lossy(&outputs[0]).contains("a.swiftmodule"));
}

#[test]
fn the_map_lists_each_function_once_under_its_own_name() {
    let server = Server::start();
    let project = mixed_program(Project::new());
    let link = project.ltod(&server).many_shards().line(INPUTS);
    link.line("-o app -map app.map -object_path_lto lto.o")
        .succeeds();
    let map = project.read_text("app.map");
    assert!(map.starts_with("# Path: app\n"), "{map}");
    for file in [
        "] objects/native.o\n",
        "] libparts.a(member.o)\n",
        "] lto.o(",
    ] {
        assert!(map.contains(file), "{file} is not in {map}");
    }
    let app = project.macho("app");
    assert_eq!(
        app.functions(),
        ["_helper", "_main", "_member", "_native", "_other"]
    );
    let mut total = 0;
    for name in app.functions() {
        let rows: Vec<_> = map
            .lines()
            .filter(|row| row.ends_with(&format!("] {name}")))
            .collect();
        assert_eq!(rows.len(), 1, "{name} in {map}");
        let cell =
            |at| u64::from_str_radix(&rows[0].split('\t').nth(at).unwrap()[2..], 16).unwrap();
        assert_eq!(cell(0), app.address_of(&name));
        total += cell(1);
    }
    assert_eq!(
        total + crate::folding::DECOY_SIZE,
        app.section("__text").unwrap().size
    );
}

#[test]
fn a_sharded_lto_object_is_an_archive_that_both_linkers_take() {
    let server = Server::start();
    let project = mixed_program(Project::runnable(Arch::X86_64));
    let link = project.ltod(&server).many_shards().line(INPUTS);
    let link = link
        .line("-o app -object_path_lto lto.o -oso_prefix .")
        .succeeds();
    let members = project
        .llvm("llvm-ar")
        .args(["t", "lto.o"])
        .succeeds()
        .stdout;
    assert!(link.count("shards") >= 3);
    assert_eq!(members.lines().count() as u64, link.count("shards"));
    for path in &debug_paths(&project, "app")[2..] {
        assert!(
            members
                .lines()
                .any(|member| *path == format!("lto.o({member})")),
            "{path}"
        );
    }
    for linker in [project.lld(), project.ld64()] {
        linker
            .line("-o again lto.o objects/native.o libparts.a")
            .succeeds();
        assert_eq!(project.run("again", &[]).code(), 42);
    }
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn local_symbols_are_stripped_as_the_user_asks() {
    let server = Server::start();
    let project = mixed_program(Project::new());
    project.write("helper.txt", "_helper\r\n");
    let cases = [
        ("-x", "_main _member _native"),
        (
            "-non_global_symbols_strip_list helper.txt",
            "_main _member _native _other",
        ),
        (
            "-non_global_symbols_no_strip_list helper.txt",
            "_helper _main _member _native",
        ),
    ];
    for (flags, left) in cases {
        project
            .ltod(&server)
            .many_shards()
            .line("-o app")
            .line(INPUTS)
            .line(flags)
            .succeeds();
        assert_eq!(project.macho("app").functions().join(" "), left, "{flags}");
    }
}

#[test]
fn dead_stripping_keeps_one_copy_of_a_protocol() {
    let server = Server::start();
    let project = Project::new();
    let header = "@protocol Shape - (int)area; - (int)sides; @end\n";
    let class = |name: &str| {
        format!(
            "{header} __attribute__((objc_root_class)) @interface {name} <Shape> @end
             @implementation {name} - (int)area {{ return 1; }} - (int)sides {{ return 2; }} @end"
        )
    };
    project.bitcode(
        "main.m",
        &format!("{header} int main(void) {{ return !@protocol(Shape); }}"),
    );
    for code in [Code::Native, Code::Bitcode] {
        let members = ["Square", "Circle", "Star"].map(|name| {
            project.write(format!("{name}.m"), class(name));
            project.compile(&format!("{name}.m"), code, &[])
        });
        project.archive("libshapes.a", &members);
        let line = "main.o libshapes.a -lobjc -ObjC -dead_strip";
        project.ld64().line("-o apple").line(line).succeeds();
        project
            .ltod(&server)
            .many_shards()
            .line("-o ours -map map")
            .line(line)
            .succeeds();
        let size = |name| project.macho(name).section("__objc_const").unwrap().size;
        assert!(
            size("ours") <= size("apple"),
            "{code:?}: {} and {}",
            size("ours"),
            size("apple")
        );

        let map = project.read_text("map");
        let (live, dead) = map.split_once("# Dead Stripped Symbols:").unwrap();
        let copies = |part: &str| part.matches("_PROTOCOL_INSTANCE_METHODS_Shape").count();
        assert_eq!(copies(live), 1, "{map}");
        assert!(code == Code::Bitcode || copies(dead) == 3, "{map}");
    }
}
