//! The channel to a REAPI server, and what the server can do.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    GetCapabilitiesRequest, capabilities_client::CapabilitiesClient, digest_function::Value,
};
use tokio::sync::OnceCell;
use tonic::{
    Extensions, Request,
    metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap},
    transport::{Channel, ClientTlsConfig, Endpoint},
};

use crate::{Options, options::pair};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const KEEPALIVE: Duration = Duration::from_secs(30);

/// Well under gRPC's usual limit of 4 MiB a message.
const MAX_BATCH_BYTES: usize = 2 << 20;

pub(crate) struct Connection {
    pub channel: Channel,
    pub instance: String,
    headers: MetadataMap,
    batch_bytes: OnceCell<usize>,
}

impl Connection {
    pub fn new(url: &str, options: &Options) -> Result<Self> {
        let endpoint = endpoint(url, options)?
            .connect_timeout(CONNECT_TIMEOUT)
            // Not HTTP/2 pings, which gRPC servers punish by default.
            .tcp_keepalive(Some(KEEPALIVE))
            .http2_adaptive_window(true);
        Ok(Self {
            channel: endpoint.connect_lazy(),
            instance: options.remote_instance_name.clone().unwrap_or_default(),
            headers: headers(&options.remote_header).context("--remote-header")?,
            batch_bytes: OnceCell::new(),
        })
    }

    pub fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Extensions::default(), message)
    }

    /// How many bytes of blobs fit in one message. The first call checks that the server suits us.
    pub async fn batch_bytes(&self) -> Result<usize> {
        let asked = self.batch_bytes.get_or_try_init(|| self.ask_capabilities());
        Ok(*asked.await?)
    }

    async fn ask_capabilities(&self) -> Result<usize> {
        let request = self.request(GetCapabilitiesRequest {
            instance_name: self.instance.clone(),
        });
        let mut client = CapabilitiesClient::new(self.channel.clone());
        let answer = client.get_capabilities(request).await?.into_inner();
        let cache = answer.cache_capabilities.context("it stores no blobs")?;
        ensure!(
            cache.digest_functions().any(|it| it == Value::Sha256),
            "it does not take SHA-256 digests"
        );
        Ok(match usize::try_from(cache.max_batch_total_size_bytes)? {
            0 => MAX_BATCH_BYTES,
            stated => MAX_BATCH_BYTES.min(stated / 2),
        })
    }
}

fn endpoint(url: &str, options: &Options) -> Result<Endpoint> {
    let tls_files = [&options.remote_tls_ca, &options.remote_tls_cert];
    match url.split_once("://") {
        Some(("grpc", address)) => {
            let plain = tls_files.iter().all(|file| file.is_none());
            ensure!(plain, "the --remote-tls-* settings need a grpcs:// URL");
            Ok(Endpoint::from_shared(format!("http://{address}"))?)
        }
        Some(("grpcs", address)) => {
            Ok(Endpoint::from_shared(format!("https://{address}"))?.tls_config(tls(options)?)?)
        }
        _ => bail!("expected grpc://HOST:PORT or grpcs://HOST:PORT"),
    }
}

fn tls(options: &Options) -> Result<ClientTlsConfig> {
    let (certificate, key) = (
        options.remote_tls_cert.as_deref(),
        options.remote_tls_key.as_deref(),
    );
    ensure!(
        certificate.is_some() == key.is_some(),
        "--remote-tls-cert and --remote-tls-key go together"
    );
    ltod_shared::tls::client(options.remote_tls_ca.as_deref(), certificate.zip(key))
}

fn headers(settings: &[String]) -> Result<MetadataMap> {
    let mut headers = MetadataMap::new();
    for setting in settings {
        let (name, value) = pair(setting).map_err(|why| anyhow!(why))?;
        let mut value: AsciiMetadataValue = value.parse()?;
        value.set_sensitive(true);
        headers.append(name.parse::<AsciiMetadataKey>()?, value);
    }
    Ok(headers)
}

#[cfg(test)]
#[path = "connection_tests.rs"]
mod tests;
