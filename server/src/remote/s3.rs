//! An S3 bucket as the remote cache.

use std::time::Duration;

use anyhow::{Context, bail};
use bytes::Bytes;
use futures::future::BoxFuture;
use ltod_store::{Remote, RemoteResult};
use object_store::{
    ClientConfigKey, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting},
    path::Path,
};

use crate::access::tls;

/// Each source with all that it needs. Without a whole one, the library would ask the cloud's
/// metadata service, unbidden.
const CREDENTIAL_SOURCES: [&[Setting]; 5] = [
    &[Setting::AccessKeyId, Setting::SecretAccessKey],
    &[Setting::WebIdentityTokenFile, Setting::RoleArn],
    &[Setting::ContainerCredentialsRelativeUri],
    &[
        Setting::ContainerCredentialsFullUri,
        Setting::ContainerAuthorizationTokenFile,
    ],
    &[Setting::MetadataEndpoint],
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
        check_credentials(&builder)?;
        // The HTTP client has no cryptography of its own. An error means that this is done already.
        let _ = tls::provider().install_default();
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

fn check_credentials(builder: &AmazonS3Builder) -> anyhow::Result<()> {
    let is_set = |setting: &Setting| builder.get_config_value(setting).is_some();
    let unsigned = builder.get_config_value(&Setting::SkipSignature);
    if CREDENTIAL_SOURCES
        .iter()
        .any(|needs| needs.iter().all(is_set))
        || unsigned.as_deref() == Some("true")
    {
        return Ok(());
    }
    let variable = |setting: &Setting| setting.as_ref().to_uppercase();
    match CREDENTIAL_SOURCES
        .iter()
        .find(|needs| needs.iter().any(is_set))
    {
        Some([one, other]) => bail!(
            "no credentials: {} and {} must be set together",
            variable(one),
            variable(other)
        ),
        _ => bail!(
            "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or another source that docs/remote-cache.md lists"
        ),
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Building a client opens no connection, and its description names its source.
    #[test]
    fn whatever_passes_the_check_keeps_the_library_from_instance_metadata() {
        let _ = tls::provider().install_default();
        let settings = CREDENTIAL_SOURCES[..4].concat();
        for chosen in 0..1 << settings.len() {
            let given = settings
                .iter()
                .enumerate()
                .filter(|(bit, _)| chosen >> bit & 1 == 1);
            let start = AmazonS3Builder::new().with_bucket_name("bucket");
            let builder = given.fold(start, |it, (_, setting)| it.with_config(*setting, "x"));
            let verdict = check_credentials(&builder);
            if let Ok(client) = builder.build() {
                let asks_metadata = format!("{client:?}").contains("InstanceCredentialProvider");
                assert_eq!(verdict.is_err(), asks_metadata, "{chosen:b}");
            }
        }
    }
}
