//! What an operator can see of a server, and do to it.

use std::fs;

use ltod_shared::Digest;
use ltod_tests::{Outcome, Process, Project, Run, Server, wait_until};
use rustix::process::Signal;
use serde_json::Value;
use tonic::Code;

use crate::access::{issue_certificate, serve};
use crate::service::support::*;

const FLAGS: &str = "--tokens @tokens --log-format json --metrics-listen 127.0.0.1:0";

fn ltoctl(project: &Project, server: &Server, token: &str, line: &str) -> Outcome {
    let mut ltoctl = project.ltoctl(line);
    ltoctl
        .env("LTOD_SERVER", server.url())
        .env("LTOD_TOKEN", token)
        .outcome()
}

fn json(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.assert_success().stdout).unwrap()
}

#[test]
fn the_log_and_the_list_say_who_linked_what() {
    let project = answer_project();
    let server = serve(&project, FLAGS);
    let linked = answer_link(&project, &server)
        .env("LTOD_TOKEN", "red-secret")
        .succeeds();
    let digest = Digest::of(&project.read("app")).to_string();
    let log = server.log();
    let line = log.lines().find(|line| line.contains("finished")).unwrap();
    let line: Value = serde_json::from_str(line).unwrap();
    let ask = |token, line| ltoctl(&project, &server, token, line);
    let listed = &json(ask("red-too", "links --json"))["links"][0];
    for (who, what) in [(&line["span"], &line), (listed, listed)] {
        assert_eq!([&who["user"], &who["namespace"]], ["rita", "red"]);
        assert_eq!(who["link_id"], linked.report["link_id"]);
        assert!(who["peer"].as_str().unwrap().starts_with("127.0.0.1:"));
        assert_eq!([&what["output"], &what["output_digest"]], ["app", &digest]);
    }
    assert!(
        !ask("blue-secret", "links")
            .assert_success()
            .stdout
            .contains("rita")
    );
    ask("blue-secret", "links --all")
        .assert_failure()
        .assert_says("admin");
    assert!(ask("root-secret", "links --all").stdout.contains("rita"));
}

#[test]
fn a_link_is_cancelled_by_its_owner_or_an_admin_alone() {
    let project = Project::new();
    let server = serve(&project, FLAGS);
    let ask = |token, line: &str| ltoctl(&project, &server, token, line);
    for token in ["red-secret", "root-secret"] {
        let mut link = pausable_order().with_token("red-secret").place(&server);
        link.until_lookups();
        let links = json(ask("red-secret", "links --json"));
        let running = links["links"].as_array().unwrap().last().unwrap();
        assert_eq!(running["running"], true);
        let cancel = format!("cancel {}", running["link_id"].as_str().unwrap());
        ask("blue-secret", &cancel)
            .assert_failure()
            .assert_says("no such link");
        ask("red-too", &cancel)
            .assert_failure()
            .assert_says("admin");
        assert!(
            ask(token, &cancel)
                .assert_success()
                .stdout
                .contains("in namespace red")
        );
        link.assert_refused(Code::Cancelled, "cancelled with ltoctl");
        assert_tidy(&server);
    }
    assert_eq!(
        server.metric(r#"ltod_link_duration_seconds_count{result="cancelled"}"#),
        2.0
    );
}

#[test]
fn an_admin_warms_pins_unpins_and_clears_the_namespace_that_it_names() {
    let project = answer_project();
    let server = serve(&project, FLAGS);
    let link = |token| answer_link(&project, &server).env("LTOD_TOKEN", token);
    let is_hit = |token| link(token).succeeds().report["result_cache"] == "hit";
    let ask = |token, line| ltoctl(&project, &server, token, line);
    link("blue-secret")
        .env("LTOD_RECORD", "recorded")
        .succeeds();

    let warmed = ask("root-secret", "warm recorded --pin main --namespace red");
    assert!(warmed.assert_success().stdout.contains("namespace red"));
    assert!(is_hit("red-secret"));
    let cache = json(ask("root-secret", "cache --json"));
    let names = cache["namespaces"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["namespace"]);
    assert_eq!(names.collect::<Vec<_>>(), ["blue", "default", "red"]);
    let own = json(ask("red-secret", "cache --json"));
    assert_eq!(own["namespaces"][0], cache["namespaces"][2]);
    let pin = &own["namespaces"][0]["pins"][0];
    assert!(
        pin["label"] == "main" && pin["bytes"].as_u64() > Some(0),
        "{pin}"
    );

    for line in ["cache clear", "cache unpin main", "stats --namespace blue"] {
        ask("red-secret", line)
            .assert_failure()
            .assert_says("needs the admin role");
    }
    ask("root-secret", "stats --namespace ../red")
        .assert_failure()
        .assert_says("a namespace holds");
    ask("root-secret", "cache unpin main")
        .assert_failure()
        .assert_says("default has no such pin");
    ask("root-secret", "cache unpin main --namespace red").assert_success();
    assert!(!ask("red-secret", "cache").stdout.contains("main") && is_hit("red-secret"));
    ask("root-secret", "--namespace red cache clear").assert_success();
    assert!(!is_hit("red-secret") && is_hit("blue-secret"));
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn a_hangup_reloads_tokens_and_certificates_unless_one_is_bad() {
    let project = answer_project();
    issue_certificate(&project, "server");
    let server = serve(
        &project,
        &format!("{FLAGS} --tls-cert @server.pem --tls-key @server.key"),
    );
    let link = |token, authority| {
        answer_link(&project, &server)
            .env("LTOD_TOKEN", token)
            .env("LTOD_TLS_CA", authority)
    };
    let hang_up = |result: &str| {
        Process(server.pid()).signal(Signal::HUP);
        wait_until("it has reloaded", || {
            server.metric(&format!("ltod_reloads_total{{result=\"{result}\"}}")) == 1.0
        });
    };
    fs::copy(project.path("server-ca.pem"), project.path("old-ca.pem")).unwrap();
    issue_certificate(&project, "server");
    project.write("tokens", "new-secret link red extra words\n");
    hang_up("failed");
    link("red-secret", "old-ca.pem").succeeds();

    project.write("tokens", "\u{feff}new-secret link red name=nadia\r\n\r\n");
    hang_up("done");
    link("new-secret", "old-ca.pem")
        .fails()
        .assert_says("certificate");
    link("red-secret", "server-ca.pem")
        .fails()
        .assert_says("does not know");
    link("new-secret", "server-ca.pem").succeeds();
    assert!(server.log().contains("nadia") && !server.log().contains("-secret"));
}

#[test]
fn metrics_count_times_queues_evictions_refusals_and_handovers() {
    let project = answer_project();
    let server = serve(
        &project,
        "--metrics-listen 127.0.0.1:0 --max-links 1 --max-queue 1 --max-cache-size 10kB",
    );
    let mut running = pausable_order().place(&server);
    let lookups = running.until_lookups();
    let mut queued = pausable_order().place(&server);
    queued.until_queued();
    assert_eq!(server.metric("ltod_links_queued"), 1.0);
    answer_link(&project, &server)
        .fails()
        .assert_says("overloaded");
    assert_eq!(
        server.metric(r#"ltod_refusals_total{cause="overload"}"#),
        1.0
    );
    drop(queued);
    running.resume(lookups).assert_linked();

    let lld = ltod_tests::toolchain::llvm("ld64.lld");
    project.native("native.c", "int main(void) { return 0; }");
    project
        .ltod(&server)
        .env("LTOD_LINKER", lld)
        .line("-o app native.o")
        .succeeds();
    answer_link(&project, &server).succeeds();
    assert_eq!(
        server.metric(r#"ltod_handovers_total{cause="no_bitcode"}"#),
        1.0
    );
    assert_eq!(
        server.metric(r#"ltod_phase_duration_seconds_count{phase="emit"}"#),
        2.0
    );
    wait_until("something is evicted", || {
        server.metric("ltod_evicted_bytes_total") > 0.0
    });
}
