//! Configuration, logs, metrics, health and reflection.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use ltod_tests::{Project, Run, Server};
use serde_json::Value;
use tonic::Code;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest,
};

use super::{
    client::{Order, RUNTIME, connect},
    support::*,
};

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let project = Project::new();
    let file =
        "\u{feff}listen = '127.0.0.1:0'\r\ndata-dir = 'from file'\r\nidle-timeout = '1ms'\r\n";
    project.write("etc/ltod.toml", file);
    let serve = || {
        let mut serve = ltod(&project);
        serve.args(["serve", "--config", "etc/ltod.toml"]);
        serve
    };
    let stores = || ["etc/from file", "variable", "flag"].map(|store| project.exists(store));
    let variable = [("LTOD_SERVE_DATA_DIR", "variable")];

    (serve().envs(variable).args(["--data-dir", "flag"])).succeeds();
    assert_eq!(stores(), [false, false, true]);
    serve().envs(variable).succeeds();
    assert_eq!(stores(), [false, true, true]);
    serve().succeeds();
    assert_eq!(stores(), [true, true, true]);
}

#[test]
fn a_limit_from_the_file_is_enforced() {
    let project = Project::new();
    project.write("ltod.toml", "max-inputs = 1\nallow-unsandboxed = true\n");
    let server = Server::with_flags(&["--config", project.path("ltod.toml").to_str().unwrap()]);
    let order = Order::of_contents([("a.o", vec![1]), ("b.o", vec![2])]);
    (order.place(&server)).assert_refused(Code::ResourceExhausted, "--max-inputs of 1");
}

#[test]
fn a_bad_file_is_named_with_the_cause() {
    let project = Project::new();
    for (line, cause) in [
        ("lisen = 'x'", "`lisen` is not a setting"),
        ("max-cache-size = 'lots'", "`max-cache-size`: \"lots\""),
        ("allow-unsandboxed = 'no'", "`allow-unsandboxed`: \"no\""),
        ("listen = ['a', 'b']", "takes no array"),
        ("listen = 127.0.0.1:1", "line 1"),
    ] {
        project.write("ltod.toml", line);
        let refused = ltod(&project)
            .args(["serve", "--config=ltod.toml"])
            .outcome();
        let refused = refused.assert_failure().assert_says("ltod.toml: ");
        refused.assert_says(cause);
    }
}

#[test]
fn json_logs_carry_the_link_id_of_the_report() {
    let server = Server::with_flags(&["--log-format", "json"]);
    let link = answer_link(&answer_project(), &server).succeeds();
    let log = server.log();
    let lines = log.lines().map(|line| serde_json::from_str(line).unwrap());
    let lines: Vec<Value> = lines.collect();
    let finished = lines.iter().find(|line| line["message"] == "finished");
    let id = finished.unwrap()["span"]["link_id"].as_str().unwrap();
    assert_eq!(link.report["link_id"], id);
}

#[test]
fn metrics_count_links() {
    let server = Server::with_flags(&["--metrics-listen", "127.0.0.1:0"]);
    let project = answer_project();
    (0..2).for_each(|_| drop(answer_link(&project, &server).succeeds()));
    let log = server.log();
    let before_path = log.split_once("/metrics").unwrap().0;
    let mut http = TcpStream::connect(before_path.rsplit('/').next().unwrap()).unwrap();
    http.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    http.read_to_string(&mut page).unwrap();
    for line in [
        "# TYPE ltod_links_total counter",
        "ltod_links_total{namespace=\"default\"} 2",
        "ltod_result_hits_total{namespace=\"default\"} 1",
    ] {
        assert!(page.lines().any(|actual| actual == line), "{page}");
    }
}

#[test]
fn health_and_reflection_need_no_token() {
    let project = Project::new();
    project.write("tokens", "secret link");
    let server = Server::with_flags(&["--tokens", project.path("tokens").to_str().unwrap()]);
    let channel = connect(&server);
    let list = tokio_stream::once(ServerReflectionRequest {
        host: String::new(),
        message_request: Some(MessageRequest::ListServices(String::new())),
    });
    RUNTIME.block_on(async {
        let mut health = HealthClient::new(channel.clone());
        let health = health.check(HealthCheckRequest::default()).await.unwrap();
        assert_eq!(health.into_inner().status().as_str_name(), "SERVING");
        let mut reflection = ServerReflectionClient::new(channel);
        let services = reflection.server_reflection_info(list).await.unwrap();
        let services = services.into_inner().message().await.unwrap();
        assert!(format!("{services:?}").contains("ltod.v1.Linker"));
    });
}
