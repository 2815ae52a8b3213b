//! An S3 bucket as the remote cache.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures::future::BoxFuture;
use ltod_store::{Remote, RemoteResult};
use object_store::{
    ClientConfigKey, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting},
    path::Path,
};

/// Without any of these the library would ask the cloud's metadata service, unbidden.
const CREDENTIAL_SOURCES: [Setting; 5] = [
    Setting::AccessKeyId,
    Setting::WebIdentityTokenFile,
    Setting::ContainerCredentialsRelativeUri,
    Setting::ContainerCredentialsFullUri,
    Setting::MetadataEndpoint,
];

const CONNECT_TIMEOUT: &str = "2s";
/// A link waits for each read, and compiling is seldom slower than this.
const READ_TIMEOUT: &str = "10s";
const REQUEST_TIMEOUT: &str = "2m";

pub struct Bucket {
    reader: AmazonS3,
    /// The wait for a reply starts with the request, so it must allow for sending a large object.
    /// No link waits for a write, so it is also tried for longer.
    writer: AmazonS3,
    prefix: String,
}

impl Bucket {
    /// `place` is `BUCKET[/PREFIX]`, and each option `KEY=VALUE`.
    pub fn new(place: &str, options: &[String]) -> anyhow::Result<Self> {
        let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(RetryConfig {
                max_retries: 1,
                retry_timeout: Duration::from_secs(1),
                ..RetryConfig::default()
            });
        for (timeout, value) in [
            (ClientConfigKey::ConnectTimeout, CONNECT_TIMEOUT),
            (ClientConfigKey::ReadTimeout, READ_TIMEOUT),
            (ClientConfigKey::Timeout, REQUEST_TIMEOUT),
        ] {
            builder = builder.with_config(Setting::Client(timeout), value);
        }
        for option in options {
            let (key, value) = (option.split_once('='))
                .context("each --remote-cache-option must read KEY=VALUE")?;
            builder = builder.with_config(key.parse()?, value);
        }
        let is_set = |setting| builder.get_config_value(setting).is_some();
        let unsigned = builder.get_config_value(&Setting::SkipSignature);
        ensure!(
            CREDENTIAL_SOURCES.iter().any(is_set) || unsigned.as_deref() == Some("true"),
            "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or another source that docs/remote-cache.md lists"
        );
        // The HTTP client has no cryptography of its own. An error means that this is done already.
        #[expect(deprecated, reason = "tonic uses ring, and one such library is enough")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self {
            reader: builder.clone().build()?,
            writer: builder
                .with_retry(RetryConfig {
                    max_retries: 6,
                    retry_timeout: Duration::from_secs(30),
                    ..RetryConfig::default()
                })
                .with_config(
                    Setting::Client(ClientConfigKey::ReadTimeout),
                    REQUEST_TIMEOUT,
                )
                .build()?,
            prefix: prefix.into(),
        })
    }

    fn path(&self, name: &str) -> Path {
        format!("{}/{name}", self.prefix).into()
    }
}

impl Remote for Bucket {
    fn get(&self, name: String) -> BoxFuture<'_, RemoteResult<Option<Bytes>>> {
        Box::pin(async move {
            match self.reader.get(&self.path(&name)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => {
                    let contents = found.map_err(redact)?.bytes().await;
                    Ok(Some(contents.map_err(redact)?))
                }
            }
        })
    }

    fn put(&self, name: String, contents: Bytes) -> BoxFuture<'_, RemoteResult<()>> {
        Box::pin(async move {
            let stored = self.writer.put(&self.path(&name), contents.into()).await;
            Ok(stored.map(drop).map_err(redact)?)
        })
    }
}

/// Cuts off the reply's XML, which can quote the request's credentials.
fn redact(error: object_store::Error) -> String {
    let mut message = error.to_string();
    message.truncate(message.find('<').unwrap_or(message.len()));
    message
}
