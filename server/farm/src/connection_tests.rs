//! Stand-ins for what the engine of the end-to-end tests cannot do: TLS, and resetting a stream.

use std::{
    fs,
    sync::atomic::{AtomicU32, Ordering},
};

use bazel_remote_apis::build::bazel::remote::execution::v2::{
    ActionResult, CacheCapabilities, ExecuteRequest, ExecuteResponse, ServerCapabilities,
    WaitExecutionRequest,
    capabilities_server::{Capabilities, CapabilitiesServer},
    execution_server::{Execution, ExecutionServer},
};
use bazel_remote_apis::google::{
    longrunning::{Operation, operation},
    protobuf::Any,
};
use clap::{Args, FromArgMatches};
use futures::stream::{self, BoxStream, StreamExt};
use tonic::{
    Response, Status,
    transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming},
};

use super::*;

struct Doorman;

#[tonic::async_trait]
impl Capabilities for Doorman {
    async fn get_capabilities(
        &self,
        request: Request<GetCapabilitiesRequest>,
    ) -> Result<Response<ServerCapabilities>, Status> {
        let key = request.metadata().get("x-api-key");
        if key.is_none_or(|key| key != "a=b") {
            return Err(Status::unauthenticated("no key"));
        }
        let digest = match request.get_ref().instance_name.as_str() {
            "main" => Value::Sha256,
            _ => Value::Md5,
        };
        Ok(Response::new(ServerCapabilities {
            cache_capabilities: Some(CacheCapabilities {
                digest_functions: vec![digest.into()],
                max_batch_total_size_bytes: 1000,
                ..Default::default()
            }),
            ..Default::default()
        }))
    }
}

fn connect(url: &str, flags: &str) -> Result<Connection> {
    let command = Options::augment_args(clap::Command::new("serve").no_binary_name(true));
    let matches = command.try_get_matches_from(flags.split_whitespace())?;
    Connection::new(url, &Options::from_arg_matches(&matches)?)
}

#[tokio::test]
async fn certificates_headers_and_the_instance_name_reach_the_farm() {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (cert, key) = (made.cert.pem(), made.signing_key.serialize_pem());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cert"), &cert).unwrap();
    fs::write(folder.path().join("key"), &key).unwrap();

    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("grpcs://{}", incoming.local_addr().unwrap());
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(&cert, &key))
        .client_ca_root(Certificate::from_pem(&cert));
    let server = Server::builder().tls_config(tls).unwrap();
    tokio::spawn(server.serve_with_incoming(CapabilitiesServer::new(Doorman), incoming));

    let folder = folder.path().display();
    let flags = [
        format!("--remote-tls-ca {folder}/cert"),
        format!("--remote-tls-cert {folder}/cert --remote-tls-key {folder}/key"),
        "--remote-header x-api-key=a=b".into(),
        "--remote-instance-name main".into(),
    ];
    let ask = async |flags: &[String]| connect(&url, &flags.join(" "))?.batch_bytes().await;
    assert_eq!(ask(&flags).await.unwrap(), 500);
    for left_out in 0..flags.len() {
        let mut fewer = flags.to_vec();
        let flag = fewer.remove(left_out);
        assert!(ask(&fewer).await.is_err(), "worked without {flag}");
    }
}

#[tokio::test]
async fn a_mistaken_setting_is_named_and_a_secret_is_not() {
    let cases = [
        ("127.0.0.1:1", "", "expected grpc://"),
        (
            "grpc://127.0.0.1:1",
            "--remote-tls-ca ca.pem",
            "need a grpcs://",
        ),
        (
            "grpcs://127.0.0.1:1",
            "--remote-tls-ca absent.pem",
            "absent.pem",
        ),
        (
            "grpcs://127.0.0.1:1",
            "--remote-tls-key key.pem",
            "go together",
        ),
        (
            "grpc://127.0.0.1:1",
            "--remote-header hunter2",
            "NAME=VALUE",
        ),
        (
            "grpc://127.0.0.1:1",
            "--remote-header key=hunter2\u{7f}",
            "--remote-header",
        ),
    ];
    for (url, flags, expected) in cases {
        let error = format!("{:#}", connect(url, flags).map(drop).unwrap_err());
        assert!(error.contains(expected), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
}

/// Resets the stream of each action, and of its first resumption.
#[derive(Default)]
struct Resetting {
    resumptions: AtomicU32,
}

type Updates = BoxStream<'static, Result<Operation, Status>>;

fn then_reset(operation: Operation) -> Response<Updates> {
    // Without the pause, the reset could overtake the message.
    let reset = stream::once(async {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        Err(Status::unavailable("reset"))
    });
    Response::new(stream::iter([Ok(operation)]).chain(reset).boxed())
}

#[tonic::async_trait]
impl Execution for Resetting {
    type ExecuteStream = Updates;
    type WaitExecutionStream = Updates;

    async fn execute(&self, _: Request<ExecuteRequest>) -> Result<Response<Updates>, Status> {
        Ok(then_reset(Operation {
            name: "the action".into(),
            ..Default::default()
        }))
    }

    async fn wait_execution(
        &self,
        request: Request<WaitExecutionRequest>,
    ) -> Result<Response<Updates>, Status> {
        assert_eq!(request.get_ref().name, "the action");
        if self.resumptions.fetch_add(1, Ordering::SeqCst) == 0 {
            return Err(Status::unavailable("reset again"));
        }
        let response = ExecuteResponse {
            result: Some(ActionResult {
                exit_code: 42,
                ..Default::default()
            }),
            ..Default::default()
        };
        let value = prost::Message::encode_to_vec(&response);
        let response = Any {
            value,
            ..Default::default()
        };
        Ok(then_reset(Operation {
            done: true,
            result: Some(operation::Result::Response(response)),
            ..Default::default()
        }))
    }
}

#[tokio::test]
async fn an_action_outlives_the_reset_of_its_stream() {
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let farm = connect(&format!("grpc://{}", incoming.local_addr().unwrap()), "").unwrap();
    let service = ExecutionServer::new(Resetting::default());
    tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
    assert_eq!(
        farm.execute(Default::default()).await.unwrap().exit_code,
        42
    );
}
