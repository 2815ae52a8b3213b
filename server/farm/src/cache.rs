//! A REAPI cache as the tier that servers share.
//!
//! REAPI names blobs only by content, so each named object is the one output of an action that is
//! never run, and whose salt is the name.

use std::time::Duration;

use anyhow::{Context, Result};
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    Action, ActionResult, Command, GetActionResultRequest, OutputFile, UpdateActionResultRequest,
    action_cache_client::ActionCacheClient,
};
use bytes::Bytes;
use futures::future::BoxFuture;
use ltod_store::{Remote, RemoteResult};
use tonic::{Code, Status};

use crate::{Options, cas::Blob, connection::Connection};

const OUTPUT: &str = "object";

/// For one object, so that a cache that hangs counts as one that is down.
const DEADLINE: Duration = Duration::from_secs(30);

pub struct RemoteCache {
    connection: Connection,
    command: Blob,
}

impl RemoteCache {
    /// Takes its instance name, headers and certificates from the farm's options.
    pub fn new(url: &str, options: &Options) -> Result<Self> {
        let command = Command {
            arguments: vec!["ltod".into()],
            output_paths: vec![OUTPUT.into()],
            ..Default::default()
        };
        Ok(Self {
            connection: Connection::new(url, options)?,
            command: Blob::of(&command),
        })
    }

    fn action(&self, name: String) -> Blob {
        Blob::of(&Action {
            command_digest: Some(self.command.digest.clone()),
            input_root_digest: Some(Blob::new("").digest),
            salt: name.into(),
            ..Default::default()
        })
    }

    async fn read(&self, name: String) -> Result<Bytes> {
        let request = self.connection.request(GetActionResultRequest {
            instance_name: self.connection.instance.clone(),
            action_digest: Some(self.action(name).digest),
            ..Default::default()
        });
        let mut client = ActionCacheClient::new(self.connection.channel.clone());
        let mut result = client.get_action_result(request).await?.into_inner();
        let digest = result.output_files.pop().and_then(|file| file.digest);
        let digest = digest.context("a cached action has no output")?;
        Ok(self.connection.download(&digest).await?.into())
    }

    async fn write(&self, name: String, contents: Bytes) -> Result<()> {
        let (action, object) = (self.action(name), Blob::new(contents));
        let blobs = [&self.command, &action, &object];
        self.connection.upload(blobs).await?;

        let output = OutputFile {
            path: OUTPUT.into(),
            digest: Some(object.digest),
            ..Default::default()
        };
        let request = self.connection.request(UpdateActionResultRequest {
            instance_name: self.connection.instance.clone(),
            action_digest: Some(action.digest),
            action_result: Some(ActionResult {
                output_files: vec![output],
                ..Default::default()
            }),
            ..Default::default()
        });
        let mut client = ActionCacheClient::new(self.connection.channel.clone());
        client.update_action_result(request).await?;
        Ok(())
    }
}

impl Remote for RemoteCache {
    fn get(&self, name: String) -> BoxFuture<'_, RemoteResult<Option<Bytes>>> {
        Box::pin(async {
            match tokio::time::timeout(DEADLINE, self.read(name)).await? {
                Err(error) if is_absent(&error) => Ok(None),
                found => Ok(Some(found?)),
            }
        })
    }

    fn put(&self, name: String, contents: Bytes) -> BoxFuture<'_, RemoteResult<()>> {
        Box::pin(async { Ok(tokio::time::timeout(DEADLINE, self.write(name, contents)).await??) })
    }
}

fn is_absent(error: &anyhow::Error) -> bool {
    error.downcast_ref().map(Status::code) == Some(Code::NotFound)
}
