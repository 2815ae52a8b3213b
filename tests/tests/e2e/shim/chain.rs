//! The team's server, then the per-user one, then the user's linker.

use ltod_tests::{Link, Process, Project, Run, Server, wait_until};
use rustix::process::Signal;

use super::{LINE, lld, two_modules};

fn link(project: &Project, team: &Server) -> Link {
    let link = project.ltod(team).env("LTOD_LOCAL_SERVER", "on");
    link.env("LTOD_LINKER", lld()).many_shards().line(LINE)
}

fn doctor(project: &Project, team: &Server) -> String {
    let mut doctor = project.ltoctl("doctor");
    doctor
        .env("LTOD_SERVER", team.url())
        .env("LTOD_LOCAL_SERVER", "on");
    doctor.outcome().stdout
}

#[test]
fn a_silent_team_server_is_asked_once_and_gets_its_links_back() {
    let (team, project) = (
        Server::with_flags(&["--metrics-listen=127.0.0.1:0"]),
        two_modules(),
    );
    assert_eq!(
        link(&project, &team).succeeds().report["server"],
        team.url()
    );
    let teams_bytes = project.read("app");

    Process(team.pid()).signal(Signal::STOP);
    for (attempts, is_warned) in [(2, true), (1, false)] {
        std::fs::remove_file(project.path("app")).unwrap();
        let linked = link(&project, &team).succeeds();
        assert_eq!(linked.report["server"], "per-user");
        assert!(
            linked.report["server_reason"]
                .as_str()
                .unwrap()
                .contains("no answer for 4s")
        );
        assert_eq!(linked.count("attempts"), attempts);
        assert_eq!(
            linked.stderr.contains("linking with the per-user server"),
            is_warned
        );
        assert!(project.read("app") == teams_bytes);
    }
    let said = doctor(&project, &team);
    assert!(
        said.contains("they go to the per-user server, because the server at"),
        "{said}"
    );

    Process(team.pid()).signal(Signal::CONT);
    let mut elsewhere = 2.0;
    wait_until("links return", || {
        let has_returned = link(&project, &team).succeeds().report["server"] == team.url();
        elsewhere += f64::from(!has_returned);
        has_returned
    });
    assert_eq!(
        team.metric(r#"ltod_handovers_total{cause="per_user_server"}"#),
        elsewhere
    );
    assert!(doctor(&project, &team).contains("they go to the server at"));
}

#[test]
fn the_users_linker_is_last_and_an_outage_is_remembered_for_it_too() {
    let (mut team, project) = (Server::start(), two_modules());
    team.kill();
    for attempts in [4, 0] {
        let linked = link(&project, &team)
            .env("LTOD_LOCAL_SERVER", "off")
            .succeeds();
        assert_eq!(linked.count("attempts"), attempts);
        assert_eq!(linked.report["status"], "handed_over");
        linked.assert_says("cannot connect");
    }
    for (mistake, cause) in [("no-such-key = 1", "no-such-key"), ("\njobs =", "line 2")] {
        project.write("../home/.config/ltod/server.toml", mistake);
        let linked = link(&project, &team).succeeds();
        assert_eq!(linked.report["linked_by"], "user_linker");
        linked
            .assert_says("nor the per-user server")
            .assert_says("server.toml")
            .assert_says(cause);
    }
    assert_eq!(project.run("app", &[]).code(), 42);

    team.restart();
    let strict = link(&project, &team).env("LTOD_FALLBACK", "off").succeeds();
    assert_eq!(strict.report["server"], team.url());
}

#[test]
fn a_refusal_is_no_outage() {
    let (team, project) = (Server::with_flags(&["--max-inputs=1"]), two_modules());
    for _ in 0..2 {
        let linked = link(&project, &team).succeeds().assert_says("--max-inputs");
        assert_eq!(
            (linked.count("attempts"), &linked.report["server"]),
            (2, &"per-user".into())
        );
    }
}

#[test]
fn compare_tells_servers_that_agree_from_those_that_do_not() {
    let (team, project) = (Server::with_flags(&["--llvm-identity=ours"]), two_modules());
    let compare = |team: &Server| {
        let mut compare = project.ltoctl("compare --clang");
        compare.arg(ltod_tests::toolchain::llvm("clang"));
        compare.env("LTOD_SERVER", team.url()).outcome()
    };
    let said = compare(&team).assert_success().stdout;
    assert_eq!(said.matches("same       the sample").count(), 4, "{said}");
    assert!(said.contains("they would share"), "{said}");

    project.write(
        "../home/.config/ltod/server.toml",
        "\u{feff}llvm-identity = 'ours'\r\n",
    );
    project.ltoctl("stop").succeeds();
    assert!(
        compare(&team)
            .assert_success()
            .stdout
            .contains("and they share")
    );

    // An lld 22 that writes other bytes.
    let source = format!(
        "#include <unistd.h>
         int main(int count, char **given) {{
           char *words[count + 2];
           for (int i = 0; i < count; i++) words[i] = given[i];
           words[count] = \"-no_function_starts\", words[count + 1] = 0;
           return execv({:?}, words);
         }}",
        lld()
    );
    project.write("odd.c", source);
    project
        .command("cc")
        .args(["odd.c", "-o", "odd"])
        .succeeds();
    let emitter = format!("--emitter={}", project.path("odd").display());
    let odd = crate::faults::without_landlock(|| Server::with_flags(&[&emitter]));
    let refused = compare(&odd)
        .assert_failure()
        .assert_says("must not have the same");
    assert!(
        refused
            .stdout
            .contains("DIFFERENT  the sample for arm64 at -O2: the binary")
    );
}
