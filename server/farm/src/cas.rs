//! Blobs to and from the server's content-addressed storage.

use std::{collections::HashSet, fs, path::Path};

use anyhow::{Context, Result, ensure};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        BatchUpdateBlobsRequest, Digest, FindMissingBlobsRequest, batch_update_blobs_request,
        content_addressable_storage_client::ContentAddressableStorageClient,
    },
    google::{
        bytestream::{ReadRequest, WriteRequest, byte_stream_client::ByteStreamClient},
        rpc,
    },
};
use bytes::Bytes;
use futures::stream;
use sha2::{Digest as _, Sha256};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use crate::connection::Connection;

const CHUNK_BYTES: usize = 1 << 20;

pub(crate) struct Blob {
    pub digest: Digest,
    contents: Bytes,
}

impl Blob {
    pub fn new(contents: impl Into<Bytes>) -> Self {
        let contents = contents.into();
        let digest = digest_of(&contents);
        Self { digest, contents }
    }

    pub async fn load(path: &Path) -> Result<Self> {
        let owned = path.to_owned();
        let loaded = spawn_blocking(|| fs::read(owned).map(Self::new)).await?;
        loaded.with_context(|| path.display().to_string())
    }

    pub fn of(message: &impl prost::Message) -> Self {
        Self::new(message.encode_to_vec())
    }
}

fn digest_of(contents: &[u8]) -> Digest {
    Digest {
        hash: format!("{:x}", Sha256::digest(contents)),
        size_bytes: contents.len() as i64,
    }
}

/// REAPI reports many failures inside a successful reply.
pub(crate) fn check(status: Option<rpc::Status>) -> Result<(), tonic::Status> {
    match status {
        Some(status) if status.code != 0 => {
            Err(tonic::Status::new(status.code.into(), status.message))
        }
        _ => Ok(()),
    }
}

impl Connection {
    pub async fn missing(&self, blob_digests: Vec<Digest>) -> Result<HashSet<Digest>> {
        let request = self.request(FindMissingBlobsRequest {
            instance_name: self.instance.clone(),
            blob_digests,
            ..Default::default()
        });
        let answer = self.storage().find_missing_blobs(request).await?;
        Ok(HashSet::from_iter(answer.into_inner().missing_blob_digests))
    }

    /// Small blobs share one message, and the rest are streamed.
    pub async fn upload(&self, blobs: impl IntoIterator<Item = &Blob>) -> Result<()> {
        let mut room = self.batch_bytes().await?;
        let mut requests = Vec::new();
        for blob in blobs {
            let Some(left) = room.checked_sub(blob.contents.len()) else {
                self.stream(blob).await?;
                continue;
            };
            room = left;
            requests.push(batch_update_blobs_request::Request {
                digest: Some(blob.digest.clone()),
                data: blob.contents.to_vec(),
                ..Default::default()
            });
        }
        if requests.is_empty() {
            return Ok(());
        }
        let request = self.request(BatchUpdateBlobsRequest {
            instance_name: self.instance.clone(),
            requests,
            ..Default::default()
        });
        let answer = self.storage().batch_update_blobs(request).await?;
        let mut responses = answer.into_inner().responses.into_iter();
        Ok(responses.try_for_each(|response| check(response.status))?)
    }

    /// Checks what arrives against `digest`.
    pub async fn download(&self, digest: &Digest) -> Result<Vec<u8>> {
        let size = usize::try_from(digest.size_bytes).context("a negative size")?;
        let request = self.request(ReadRequest {
            resource_name: self.resource("", digest),
            ..Default::default()
        });
        let mut contents = Vec::new();
        if size > 0 {
            let mut client = ByteStreamClient::new(self.channel.clone());
            let mut chunks = client.read(request).await?.into_inner();
            while let Some(chunk) = chunks.message().await? {
                contents.extend(chunk.data);
                ensure!(
                    contents.len() <= size,
                    "a blob is longer than its digest says"
                );
            }
        }
        ensure!(digest_of(&contents) == *digest, "a blob arrived damaged");
        Ok(contents)
    }

    async fn stream(&self, blob: &Blob) -> Result<()> {
        let upload = format!("uploads/{}/", Uuid::new_v4());
        let resource_name = self.resource(&upload, &blob.digest);
        let contents = blob.contents.clone();
        let chunks = (0..contents.len()).step_by(CHUNK_BYTES).map(move |start| {
            let end = contents.len().min(start + CHUNK_BYTES);
            WriteRequest {
                resource_name: resource_name.clone(),
                write_offset: start as i64,
                finish_write: end == contents.len(),
                data: contents[start..end].to_vec(),
            }
        });
        let mut client = ByteStreamClient::new(self.channel.clone());
        client.write(self.request(stream::iter(chunks))).await?;
        Ok(())
    }

    fn resource(&self, upload: &str, digest: &Digest) -> String {
        let Digest { hash, size_bytes } = digest;
        let name = format!("{}/{upload}blobs/{hash}/{size_bytes}", self.instance);
        name.trim_start_matches('/').into()
    }

    fn storage(&self) -> ContentAddressableStorageClient<tonic::transport::Channel> {
        ContentAddressableStorageClient::new(self.channel.clone())
    }
}
