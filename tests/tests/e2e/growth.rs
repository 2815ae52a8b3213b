//! Links with very many of something, or one very large file.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
};

use ltod_tests::{Code, Growth, Process, Run, Server, wait_until};
use regex::Regex;

use crate::service::support::*;

#[test]
fn a_search_through_many_folders_finds_what_it_would_in_few() {
    let (server, project) = (Server::start(), Growth::Frameworks.project(40));
    // An empty framework comes before the real one, and a second real one after it.
    project.write("kits/3/Kit20.framework/Headers/Kit20.h", "");
    project.write("kits/30/Kit20.framework/Kit20.tbd", "not a stub");
    project
        .ltod(&server)
        .line("@line -dependency_info depends")
        .succeeds();
    let depends = project.read_text("depends");
    for (code, folder) in [('\x11', 0), ('\x11', 3), ('\x11', 19), ('\x10', 20)] {
        assert!(depends.contains(&format!("{code}kits/{folder}/Kit20.framework/Kit20.tbd\0")));
    }
    assert!(!depends.contains("kits/21/Kit20"));
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn an_archive_counts_once_however_often_it_is_named() {
    let limit = format!("--max-inputs={}", Growth::MEMBERS + 10);
    let (server, project) = (Server::with_flags(&[&limit]), Growth::Mentions.project(90));
    let linked = project.ltod(&server).line("@line -u _f_000007").succeeds();
    assert!(linked.count("files_hashed") < 10);
    assert_eq!(project.macho("app").functions(), ["_f_000007", "_main"]);
}

#[test]
fn ten_thousand_patterns_export_what_they_match() {
    let (server, project) = (Server::start(), Growth::Patterns.project(10_000));
    project.native("more.c", "void api_10000_run(void) {}");
    project.ltod(&server).line("@line more.o").succeeds();
    let exported = project
        .llvm("llvm-nm")
        .args(["-gUj", "app"])
        .succeeds()
        .stdout;
    assert_eq!(exported.matches("_api_").count(), 10_000);
    assert!(!exported.contains("_api_10000_run"));
}

#[test]
fn many_small_objects_share_files_and_are_still_uploaded_one_by_one() {
    let (server, project) = (Server::start(), Growth::NativeObjects.project(1200));
    let link = |server: &Server| project.ltod(server).arg("@line").succeeds();
    assert!(link(&server).count("uploaded_blobs") > 1200);
    assert_eq!(project.run("app", &[]).code(), 42);
    let functions = project.macho("app").functions();
    assert_eq!(functions.len(), 1201);
    let blobs = server.data_dir().join("v1/blobs");
    assert!(files_under(&blobs).len() < 40);

    let edit = |number: u32| {
        let object = project.native("new.c", &format!("int new(void) {{ return {number}; }}"));
        project.write("objects/600.o", project.read(object));
    };
    edit(1);
    assert_eq!(link(&server).count("uploaded_blobs"), 1);

    for pack in listing(blobs.join("default/packs")).iter().step_by(3) {
        let mut contents = fs::read(pack).unwrap();
        *contents.last_mut().unwrap() ^= 1;
        fs::remove_file(pack).unwrap();
        fs::write(pack, contents).unwrap();
    }
    edit(2);
    assert!((2..=5).contains(&link(&server).count("uploaded_blobs")));
    let mended = project.read("app");
    fs::remove_file(project.path("app")).unwrap();
    link(&Server::start());
    assert!(project.read("app") == mended);
    assert_tidy(&server);
}

#[test]
fn small_objects_keep_their_order_and_names_around_a_large_one() {
    let (server, project) = (Server::start(), answer_project());
    let long = "a folder with a name that is much longer than the one that it is staged under";
    let names = ["a", "b", "large", &format!("{long}/c"), "d"];
    let objects = names.map(|name| {
        let function = name.rsplit('/').next().unwrap();
        let size = if name == "large" { 9000 } else { 1 };
        let source =
            format!("static char data[{size}] = {{1}}; char *{function}(void) {{ return data; }}");
        project.write(format!("{name}.c"), source);
        project.compile(&format!("{name}.c"), Code::Native, &["-g"])
    });
    let link = || answer_link(&project, &server).args(&objects);
    let listed = |arguments: &str, pattern: &str| -> Vec<String> {
        let mut nm = project.llvm("llvm-nm");
        let symbols = nm.args([arguments, "app"]).succeeds().stdout;
        let pattern = Regex::new(pattern).unwrap();
        let found = pattern.captures_iter(&symbols);
        found.map(|it| it[1].to_owned()).collect()
    };
    let order = || listed("-n", r"(?m) T _(.|large)$");

    link().line("-oso_prefix . -map map").succeeds();
    assert_eq!(order(), ["a", "b", "large", "c", "d"]);
    let mut in_debug_map = listed("-ap", r"(?m) OSO (.*)$");
    in_debug_map.retain(|name| !name.contains("lto.o"));
    assert_eq!(in_debug_map, objects);
    let map = project.read_text("map");
    assert!(objects.iter().all(|it| map.contains(&format!("] {it}\n"))));

    project.write("order", "d.o:_d\nb.o:_a\nc.o:_c\n");
    link().line("-order_file order").succeeds();
    assert_eq!(order(), ["d", "c", "a", "b", "large"]);
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn a_large_section_passes_through_no_memory_and_is_read_once() {
    const BYTES: u64 = 200 << 20;
    let (server, project) = (Server::start(), answer_project());
    File::create(project.path("assets"))
        .unwrap()
        .set_len(BYTES)
        .unwrap();
    let link = || answer_link(&project, &server).line("-sectcreate __DATA __assets assets");
    let mut shim = link().into_command().spawn().unwrap();
    let mut shims_peak = 0;
    wait_until("it has linked", || {
        shims_peak = shims_peak.max(Process(shim.id()).kilobytes("VmHWM"));
        shim.try_wait().unwrap().is_some()
    });
    assert_eq!(
        project.macho("app").section("__assets").unwrap().size,
        BYTES
    );
    assert_eq!(project.run("app", &[]).code(), 42);
    let servers_peak = Process(server.pid()).kilobytes("VmHWM");
    assert!(
        shims_peak << 10 < BYTES / 2 && servers_peak << 10 < BYTES,
        "{shims_peak} and {servers_peak} kB"
    );
    link().succeeds();
    assert_eq!(link().succeeds().count("files_hashed"), 0);

    File::create(project.path("assets"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    link()
        .fails()
        .assert_says("assets is 1.0 TiB, past the server's --max-blob-size");
}

#[test]
fn the_cache_keeps_to_its_limit_as_the_disk_counts() {
    const LIMIT: u64 = 8 << 20;
    let server = Server::with_flags(&[&format!("--max-cache-size={LIMIT}")]);
    let project = Growth::NativeObjects.project(800);
    // Just too large for a pack, and a byte more than two blocks.
    for path in listing(project.path("objects")) {
        let object = File::options().write(true).open(path).unwrap();
        object.set_len(8193).unwrap();
    }
    project.ltod(&server).arg("@line").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
    assert_tidy(&server);
    wait_until("the store fits", || {
        let du = project
            .command("du")
            .arg("-sB1")
            .arg(server.data_dir())
            .outcome()
            .stdout;
        stat(&server, "store_bytes") > 0
            && du.split('\t').next().unwrap().parse::<u64>().unwrap() <= LIMIT
    });
    let blobs = files_under(&server.data_dir().join("v1/blobs"));
    let used: u64 = blobs
        .iter()
        .map(|blob| blob.metadata().unwrap().blocks() * 512)
        .sum();
    assert!(stat(&server, "store_bytes") >= used);
}
