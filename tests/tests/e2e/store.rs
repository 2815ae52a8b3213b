//! The store as a link meets it: damaged, small or out of space.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Stdio,
};

use ltod_tests::{Project, Run, Server, toolchain};

use crate::service::support::*;

fn flip_a_bit(file: &Path, random: &mut fastrand::Rng) {
    let mut contents = fs::read(file).unwrap();
    let Some(last) = contents.iter().rposition(|byte| *byte != 0) else {
        return;
    };
    contents[random.usize(..=last)] ^= 1 << random.u8(..8);
    fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(file, contents).unwrap();
}

/// Links with no output from earlier links to build on, and returns the outputs.
fn fresh_outputs(project: &Project, server: &Server, flags: &str) -> [Vec<u8>; 2] {
    answer_link(project, server).line(flags).succeeds();
    ["app", "lto.o"].map(|name| {
        let contents = project.read(name);
        fs::remove_file(project.path(name)).unwrap();
        contents
    })
}

#[test]
fn a_flipped_bit_in_any_stored_file_never_reaches_an_output() {
    let (mut server, project) = (Server::start(), answer_project());
    let expected = fresh_outputs(&project, &server, "");
    let mut random = fastrand::Rng::with_seed(2);
    let stored = files_under(&server.data_dir());
    assert!(stored.len() > 8, "{stored:?}");
    for (round, file) in stored.iter().enumerate() {
        server.kill();
        if file.exists() {
            flip_a_bit(file, &mut random);
        }
        server.restart();
        // A result that is stored, and then one that must be made from the inputs and shards.
        for flags in [String::new(), format!("-map {round}.map")] {
            let outputs = fresh_outputs(&project, &server, &flags);
            assert!(outputs == expected, "{}", file.display());
        }
    }
    assert!(server.log().contains("dropping a damaged blob"));
}

#[test]
fn a_store_whose_every_file_is_damaged_heals() {
    let (mut server, project) = (Server::start(), answer_project());
    let expected = fresh_outputs(&project, &server, "");
    let mut random = fastrand::Rng::with_seed(3);
    for file in files_under(&server.data_dir().join("v1/blobs")) {
        flip_a_bit(&file, &mut random);
    }
    assert!(fresh_outputs(&project, &server, "") == expected);
    server.restart();
    let again = answer_link(&project, &server).succeeds();
    assert_eq!(again.report["result_cache"], "hit");
}

#[test]
fn a_lost_index_costs_no_upload() {
    let (mut server, project) = (Server::start(), answer_project());
    answer_link(&project, &server).succeeds();
    server.kill();
    fs::write(server.data_dir().join("v1/index/conf"), [0xff; 64]).unwrap();
    server.restart();

    assert!(server.log().contains("the index is damaged"));
    let blobs = files_under(&server.data_dir().join("v1/blobs"));
    assert_eq!(stat(&server, "store_entries"), blobs.len() as u64);
    let relink = answer_link(&project, &server).succeeds();
    assert_eq!(relink.count("uploaded_blobs"), 0);
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn verify_repairs_a_store_that_no_server_uses() {
    let (mut server, project) = (Server::start(), answer_project());
    answer_link(&project, &server).succeeds();
    let verify = |dir: &Path| {
        ltod(&project)
            .args(["verify", "--data-dir"])
            .arg(dir)
            .outcome()
    };
    let store = server.data_dir();
    verify(&store).assert_failure().assert_says("is using");
    (verify(&project.dir()).assert_failure()).assert_says("holds no store");
    server.kill();

    let blobs = files_under(&store.join("v1/blobs"));
    flip_a_bit(&blobs[0], &mut fastrand::Rng::with_seed(4));
    for damaged in [1, 0] {
        let report = verify(&store).assert_success().stdout;
        let summary = format!("blobs: {} sound, {damaged} damaged", blobs.len() - 1);
        assert!(report.contains(&summary), "{report}");
    }
}

#[test]
fn a_full_disk_fails_one_link() {
    let project = answer_project();
    // One fills the disk as it arrives, and the other when the emitter copies it.
    project.native("upload.s", ".data\n.fill 8000000, 1, 1\n");
    project.native("emit.s", ".data\n.fill 2500000, 1, 1\n");
    fs::create_dir(project.path("disk")).unwrap();
    let mut server = (project.command("bwrap"))
        .args(["--die-with-parent", "--dev-bind", "/", "/"])
        .args(["--size", &(4 << 20).to_string(), "--tmpfs"])
        .args([project.path("disk"), toolchain::binary("ltod")])
        .args("serve --listen 127.0.0.1:0 --data-dir disk".split(' '))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut announcement = BufReader::new(server.stdout.take().unwrap()).lines();
    let url = announcement
        .next()
        .unwrap()
        .unwrap()
        .replace("listening on ", "");
    let link = |inputs: &str| {
        let link = project.shim().env("LTOD_SERVER", &url);
        link.env("LTOD_FALLBACK", "off").line("-o app").line(inputs)
    };

    for (large, inputs) in [("upload.o", "main.o value.o"), ("emit.o", "value.o main.o")] {
        let too_large = link(inputs).arg(large).fails();
        too_large.assert_says("disk is full");
        link(inputs).succeeds();
        assert_eq!(project.run("app", &[]).code(), 42);
    }
    server.kill().unwrap();
    server.wait().unwrap();
}
