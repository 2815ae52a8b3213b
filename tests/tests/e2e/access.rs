//! Tokens, roles, namespaces, TLS, and where the server agrees to listen.

use std::os::unix::fs::PermissionsExt;

use ltod_tests::{Link, Project, Run, Server};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tonic::Code;

use crate::faults::without_landlock;
use crate::service::{client::Order, support::*};

const TOKENS: &str = "red-secret link red name=rita\nred-too link red name=ci\nblue-secret link blue\nroot-secret admin\n";

/// Starts a server with `flags`, in which `@name` stands for a file of the project.
pub fn serve(project: &Project, flags: &str) -> Server {
    project.write("tokens", TOKENS);
    let resolve = |word: &str| match word.strip_prefix('@') {
        Some(name) => project.path(name).display().to_string(),
        None => word.to_owned(),
    };
    let flags: Vec<_> = flags.split(' ').map(resolve).collect();
    Server::with_flags(&flags.iter().map(String::as_str).collect::<Vec<_>>())
}

/// Writes `NAME-ca.pem`, and a certificate from it for loopback as `NAME.pem` and `NAME.key`.
pub fn issue_certificate(project: &Project, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (authority.distinguished_name).push(rcgen::DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let subject = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let certificate = subject.signed_by(&key, &authority).unwrap();
    project.write(format!("{name}-ca.pem"), authority.pem());
    project.write(format!("{name}.pem"), certificate.pem());
    project.write(format!("{name}.key"), key.serialize_pem());
}

/// The address is one for documentation, which no host has: what gets as far as binding it fails.
#[track_caller]
fn assert_does_not_start(project: &Project, flags: &str, message: &str) {
    let line = format!("serve --data-dir data --listen 192.0.2.1:0 {flags}");
    let refused = ltod(project).args(line.split_whitespace()).outcome();
    refused.assert_failure().assert_says(message);
}

#[test]
fn a_link_needs_a_known_token_and_no_token_is_logged() {
    let project = answer_project();
    let server = serve(&project, "--tokens @tokens --log-level trace");
    let link = || answer_link(&project, &server);
    link().fails().assert_says("needs a token");
    let wrong = link().env("LTOD_TOKEN", "wrong-secret").fails();
    assert!(
        !wrong
            .assert_says("does not know")
            .stderr
            .contains("-secret")
    );
    assert!(!project.exists("app"));
    link().env("LTOD_TOKEN", "red-secret").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);

    let log = server.log();
    assert!(
        log.contains("refused a caller") && !log.contains("-secret"),
        "{log}"
    );
}

#[test]
fn only_an_admin_stops_the_server() {
    let mut server = serve(&Project::new(), "--tokens @tokens");
    let stop = |token| {
        server
            .ltoctl()
            .env("LTOD_TOKEN", token)
            .arg("stop")
            .outcome()
    };
    stop("red-secret")
        .assert_failure()
        .assert_says("admin role");
    stop("root-secret").assert_success();
    assert!(server.wait().success());
}

#[test]
fn knowing_a_digest_opens_nothing_of_another_namespace() {
    let server = serve(&Project::new(), "--tokens @tokens");
    let red = pausable_order().with_token("red-secret");
    let blue = red.clone().with_token("blue-secret");
    let asked_of_blue = || blue.place(&server).until_missing().len();

    let mut in_flight = red.place(&server);
    let lookups = in_flight.until_lookups();
    assert_eq!(asked_of_blue(), 3);
    in_flight.resume(lookups);
    assert_eq!(asked_of_blue(), 3);

    let mut stats = server.ltoctl();
    stats
        .env("LTOD_TOKEN", "blue-secret")
        .args(["stats", "--json"]);
    let stats: serde_json::Value = serde_json::from_str(&stats.succeeds().stdout).unwrap();
    assert_eq!(stats["store_bytes"], 0);
    assert_eq!(stats["shards"], 0);
    let summary = blue
        .place(&server)
        .finish()
        .unwrap()
        .outcome
        .summary
        .unwrap();
    assert!(summary.shards > 0 && summary.shards_compiled == summary.shards);
}

#[test]
fn a_link_does_not_wait_for_its_twin_in_another_namespace() {
    let server = serve(&Project::new(), "--tokens @tokens --max-links 2");
    let order = pausable_order();
    let mut paused = order.clone().with_token("red-secret").place(&server);
    let lookups = paused.until_lookups();
    let twin = order.with_token("blue-secret").place(&server).finish();
    assert!(!twin.unwrap().assert_linked().was_hit());
    assert!(!paused.resume(lookups).was_hit());
}

#[test]
fn a_client_cannot_store_a_blob_under_another_digest() {
    let server = Server::start();
    let order = Order::of_contents([("a.o", b"right".into())]);
    let digest = ltod_shared::Digest::of(b"right");
    let mut liar = order.place(&server);
    liar.until_missing();
    liar.send_chunk(digest, 0, b"wrong");
    liar.assert_refused(Code::DataLoss, "another digest");
    assert_eq!(order.place(&server).until_missing()[0].offset, 0);
}

#[test]
fn tls_needs_a_trusted_server() {
    let project = answer_project();
    issue_certificate(&project, "server");
    issue_certificate(&project, "stranger");
    let server = serve(&project, "--tls-cert @server.pem --tls-key @server.key");
    let link = |authority| answer_link(&project, &server).env("LTOD_TLS_CA", authority);
    link("stranger-ca.pem").fails().assert_says("certificate");
    let in_the_clear = format!("http://{}", server.address());
    (answer_link(&project, &server).env("LTOD_SERVER", in_the_clear)).fails();
    link("server-ca.pem").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn mutual_tls_needs_a_trusted_client() {
    let project = answer_project();
    for name in ["server", "client", "stranger"] {
        issue_certificate(&project, name);
    }
    let flags = "--tls-cert @server.pem --tls-key @server.key --tls-client-ca @client-ca.pem";
    let server = serve(&project, flags);
    let anonymous = || answer_link(&project, &server).env("LTOD_TLS_CA", "server-ca.pem");
    let signed = |link: Link, name: &str| {
        link.env("LTOD_TLS_CERT", format!("{name}.pem"))
            .env("LTOD_TLS_KEY", format!("{name}.key"))
    };
    anonymous().fails();
    signed(anonymous(), "stranger").fails();
    assert!(!project.exists("app"));
    signed(anonymous(), "client").succeeds();
    assert_eq!(project.run("app", &[]).code(), 42);
}

#[test]
fn an_unsafe_or_broken_setup_does_not_start() {
    let project = Project::new();
    project.write("tokens", TOKENS);
    project.write("empty", "");
    for (flags, message) in [
        ("", "or else --allow-unauthenticated"),
        ("--allow-unauthenticated", "cannot listen on 192.0.2.1"),
        ("--tokens tokens", "cannot listen on 192.0.2.1"),
        ("--tokens empty", "empty: the file holds no tokens"),
        (
            "--tls-client-ca empty",
            "needs both --tls-cert and --tls-key",
        ),
        ("--tls-cert empty --tls-key tokens", "are not a PEM"),
    ] {
        assert_does_not_start(&project, flags, message);
    }
}

#[test]
fn a_host_without_a_sandbox_serves_only_loopback_unless_told() {
    let project = answer_project();
    without_landlock(|| {
        let open = "--allow-unauthenticated";
        assert_does_not_start(&project, open, "cannot sandbox workers");
        let told = "--allow-unauthenticated --allow-unsandboxed";
        assert_does_not_start(&project, told, "cannot listen on 192.0.2.1");
        let server = Server::start();
        answer_link(&project, &server).succeeds();
        assert!(server.log().contains("without a sandbox"));
    });
}

#[test]
fn the_socket_and_the_store_are_their_owners_alone() {
    let project = Project::new();
    let mut server = serve(&project, "--socket @socket");
    // The killed server leaves its socket behind.
    server.restart();
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(project.path("socket")), 0o600);
    assert_eq!(mode(server.data_dir().join("v1")), 0o700);

    for (socket, cause) in [("socket", "another server"), ("tokens", "not a socket")] {
        let line = ["serve", "--data-dir", "other", "--socket", socket];
        let refused = ltod(&project).args(line).outcome();
        refused.assert_failure().assert_says(cause);
        assert!(project.exists(socket));
    }
}
