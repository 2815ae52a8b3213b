//! The engine that the end-to-end tests use has no TLS, so a stand-in checks who is calling.

use std::fs;

use bazel_remote_apis::build::bazel::remote::execution::v2::{
    CacheCapabilities, ServerCapabilities,
    capabilities_server::{Capabilities, CapabilitiesServer},
};
use clap::{Args, FromArgMatches};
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
