//! Whatever befalls the per-user server, the next link works.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::Path,
    time::{Duration, SystemTime},
};

use ltod_tests::{Process, Project, Run, toolchain, wait_until};

use super::{LINE, two_modules};
use crate::service::support::listing;

/// Links something new with `shim`, and returns the server that did it.
#[track_caller]
fn link_with(shim: &Path, project: &Project, answer: i32) -> Process {
    project.bitcode(
        "answer.c",
        &format!("int answer(void) {{ return {answer}; }}"),
    );
    let mut link = project.command(shim);
    link.args(project.target.link_flags()).args(LINE.split(' '));
    assert_eq!(link.succeeds().stderr, "");
    assert_eq!(project.run("app", &[]).code(), answer);
    let socket = std::os::unix::net::UnixStream::connect(project.ltod_dir().join("ltod.sock"));
    let server = rustix::net::sockopt::socket_peercred(socket.unwrap())
        .unwrap()
        .pid;
    Process(server.as_raw_nonzero().get() as u32)
}

#[track_caller]
fn link(project: &Project, answer: i32) -> Process {
    link_with(&toolchain::binary("ld64-ltod"), project, answer)
}

fn remove(folder: &Path) {
    // The server may be writing there.
    wait_until("it is gone", || fs::remove_dir_all(folder).is_ok());
}

#[test]
fn the_old_server_leaves_a_new_ones_socket_alone() {
    let project = two_modules();
    let old = link(&project, 1);
    remove(&project.ltod_dir());
    let new = link(&project, 2);
    wait_until("the old server has exited", || !old.is_alive());
    assert_eq!(link(&project, 3), new);
}

#[test]
fn any_part_of_the_folder_may_be_deleted() {
    let project = two_modules();
    link(&project, 1);
    let parts = [
        "data",
        "data/v1/blobs",
        "data/v1/tmp",
        "data/v1/uploads",
        "data/v1/index",
        "links",
    ];
    for (answer, part) in (2..).zip(parts) {
        remove(&project.ltod_dir().join(part));
        link(&project, answer);
    }
    let before = link(&project, 20);
    fs::remove_file(project.ltod_dir().join("ltod.sock")).unwrap();
    assert_eq!(link(&project, 21), before);

    remove(&project.ltod_dir().join("data"));
    project.ltoctl("doctor").succeeds();
    assert!(project.ltod_dir().join("data").exists());
}

#[test]
fn an_upgrade_under_a_running_server_starts_the_new_one() {
    let project = two_modules();
    let install = |version: &str| {
        fs::create_dir_all(project.path(version)).unwrap();
        let mut copy = project.command("cp");
        copy.arg("--remove-destination")
            .args(["ltod", "ld64-ltod"].map(toolchain::binary));
        copy.arg(version).succeeds();
        let _ = fs::remove_file(project.path("ld"));
        symlink(format!("{version}/ld64-ltod"), project.path("ld")).unwrap();
    };
    let mut servers = Vec::new();
    // In place, as Debian does it, and then beside the old one, as Homebrew does.
    for (answer, version) in (1..).zip(["1.0", "1.0", "2.0"]) {
        install(version);
        servers.push(link_with(&project.path("ld"), &project, answer));
    }
    assert!(servers[2].read("cmdline").contains("2.0/ltod"));
    wait_until("the old ones have exited", || {
        !servers[..2].iter().any(|it| it.is_alive())
    });
}

#[test]
fn a_server_starts_on_a_full_disk_and_frees_its_own_cache() {
    let project = two_modules();
    project.native("old.s", ".data\n.fill 3000000, 1, 1\n");
    project.write("new.c", "int answer(void) { return 7; }");
    project.compile("new.c", ltod_tests::Code::Bitcode, &[]);
    fs::create_dir(project.ltod_dir()).unwrap();
    let script = r#"
        set -e
        ltoctl=$1; shift
        "$@" -o app main.o answer.o old.o
        "$ltoctl" stop
        until flock -n "$LTOD_DIR/data/v1/lock" true; do sleep 0.05; done
        ! cat /dev/zero >"$LTOD_DIR/downloads" 2>/dev/null
        trap '"$ltoctl" stop' EXIT
        "$@" -o app main.o new.o"#;
    let mut shell = project.command("bwrap");
    shell.args([
        "--dev-bind",
        "/",
        "/",
        "--size",
        &(16 << 20).to_string(),
        "--tmpfs",
    ]);
    shell
        .arg(project.ltod_dir())
        .args(["sh", "-c", script, "sh"]);
    shell.args(["ltoctl", "ld64-ltod"].map(toolchain::binary));
    shell.args(project.target.link_flags()).succeeds();
    assert_eq!(project.run("app", &[]).code(), 7);
}

#[test]
fn what_the_shim_remembers_is_pruned_by_age_and_by_count() {
    let project = two_modules();
    link(&project, 1);
    let age = |path: &Path, hours: u64| {
        let then = SystemTime::now() - Duration::from_hours(hours);
        File::open(path).unwrap().set_modified(then).unwrap();
    };
    let folders =
        ["links", "explain/outputs", "explain/records"].map(|it| project.ltod_dir().join(it));
    for (folder, (count, hours)) in folders.iter().zip([(3000, 2), (9, 24 * 40), (9, 24 * 40)]) {
        for number in 0..count {
            let path = folder.join(format!("{number:064x}"));
            fs::write(&path, "").unwrap();
            age(&path, hours);
        }
        age(folder, 2);
    }
    project.shim().line("-o other main.o answer.o").succeeds();
    assert_eq!(folders.map(|folder| listing(folder).len()), [2001, 2, 2]);
}
