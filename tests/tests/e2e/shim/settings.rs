//! Settings files, and what a project's file may not do.

use std::{fs, sync::mpsc};

use ltod_tests::{Project, Run, toolchain};

use super::{LINE, lld, mock::Mock, two_modules};

fn write_user_file(project: &Project, text: &str) {
    let folder = project.home().join(".config/ltod");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("config.toml"), text).unwrap();
}

#[test]
fn the_environment_wins_over_the_project_and_the_project_over_the_user() {
    let project = Project::new();
    write_user_file(
        &project,
        "shard_size = 1\nmode = 'sharded'\nemit = 'local'\ntoken = 'secret'",
    );
    project.write(".ltod.toml", "\u{feff}shard_size = 2\r\n\r\nmode = 'exact'");
    project.write("deep/er/file", "");
    let mut ltoctl = project.command(toolchain::binary("ltoctl"));
    ltoctl
        .arg("config")
        .current_dir(project.path("deep/er"))
        .env("LTOD_SHARD_SIZE", "3");
    let shown = ltoctl.succeeds().stdout;
    for (key, value, origin) in [
        ("shard_size", "3", "the environment"),
        ("mode", "exact", ".ltod.toml"),
        ("emit", "local", "config.toml"),
        ("fallback", "on", "default"),
        ("token", "(hidden)", "config.toml"),
    ] {
        let row = shown.lines().find(|row| row.starts_with(key)).unwrap();
        assert!(
            row.split_whitespace().nth(1) == Some(value) && row.ends_with(origin),
            "{row}"
        );
    }
}

#[test]
fn only_the_user_names_a_linker() {
    let project = two_modules();
    project.write(".ltod.toml", format!("linker = {:?}", lld()));
    let link = || project.shim().line(LINE).arg("--lto-debug-pass-manager");
    link().fails().assert_says("ignoring `linker`");
    write_user_file(&project, &format!("linker = {:?}", lld()));
    link().succeeds();
}

#[test]
fn a_token_goes_only_to_a_server_that_the_user_named() {
    let project = two_modules();
    let (sender, seen) = mpsc::channel();
    let server = Mock::start(move |peer| {
        sender.send(peer.authorization.clone()).unwrap();
        peer.deliver()
    });
    let token_sent = || {
        project.write("app", "old");
        project
            .shim()
            .env("LTOD_TOKEN", "secret")
            .line(LINE)
            .succeeds();
        seen.recv().unwrap()
    };
    let naming_it = format!("server = '{}'\n", server.url);
    project.write(".ltod.toml", &naming_it);
    assert_eq!(token_sent(), None);
    write_user_file(&project, &naming_it);
    assert_eq!(token_sent().as_deref(), Some("Bearer secret"));
    project.write(".ltod.toml", naming_it + "tls_ca = 'their-own.pem'");
    assert_eq!(token_sent(), None);
}

#[test]
fn a_bad_setting_is_named_and_a_secret_is_not() {
    let project = Project::new();
    let link = || project.shim().line(LINE);
    link()
        .env("LTOD_MODE", "fast")
        .fails()
        .assert_says("LTOD_MODE")
        .assert_says("sharded, merged or exact");
    link()
        .env("LTOD_SERVER", "host:1")
        .fails()
        .assert_says("http://HOST:PORT");
    write_user_file(&project, "mode = 'exact'\ntoken = secret\n");
    assert!(
        !link()
            .fails()
            .assert_says("config.toml:2:")
            .stderr
            .contains("secret")
    );
}

#[test]
fn ltoctl_documents_itself() {
    let project = Project::new();
    let ltoctl = |args: [&str; 2]| {
        project
            .command(toolchain::binary("ltoctl"))
            .args(args)
            .succeeds()
    };
    project.write("completions", ltoctl(["completions", "bash"]).stdout);
    let mut bash = project.command("bash");
    assert!(
        bash.args(["-c", ". ./completions; complete -p"])
            .succeeds()
            .stdout
            .contains("ltoctl")
    );
    ltoctl(["man", "pages"]);
    assert!(project.read_text("pages/ltoctl-warm.1").contains("LABEL"));
    assert!(
        ltoctl(["setup", "xcode"])
            .stdout
            .contains("ALTERNATE_LINKER_PATH = /")
    );
}
