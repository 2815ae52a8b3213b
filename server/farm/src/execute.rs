//! Running one action to its end.

use anyhow::{Context, Result, bail};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        ActionResult, Digest, ExecuteRequest, ExecuteResponse, WaitExecutionRequest,
        execution_client::ExecutionClient,
    },
    google::longrunning::{Operation, operation},
};
use prost::Message;

use crate::{cas::check, connection::Connection};

impl Connection {
    pub async fn execute(&self, action: Digest) -> Result<ActionResult> {
        let mut client = ExecutionClient::new(self.channel.clone());
        let request = self.request(ExecuteRequest {
            instance_name: self.instance.clone(),
            action_digest: Some(action),
            skip_cache_lookup: true,
            ..Default::default()
        });
        let mut updates = client.execute(request).await?.into_inner();
        let mut name = None;
        loop {
            match updates.message().await? {
                Some(update) if update.done => return result_of(update),
                Some(update) => name = Some(update.name),
                // A server may end the stream early, and expect us to ask again.
                None => {
                    let name = name.take().context("the farm dropped an action")?;
                    let request = self.request(WaitExecutionRequest { name });
                    updates = client.wait_execution(request).await?.into_inner();
                }
            }
        }
    }

    /// What a failed action said, as far as the farm will tell.
    pub async fn complaint(&self, result: ActionResult) -> String {
        let stderr = match &result.stderr_digest {
            Some(digest) => self.download(digest).await.unwrap_or_default(),
            None => result.stderr_raw,
        };
        let said = String::from_utf8_lossy(&stderr);
        format!("exit code {}: {}", result.exit_code, said.trim())
    }
}

fn result_of(finished: Operation) -> Result<ActionResult> {
    let response = match finished.result {
        Some(operation::Result::Response(any)) => ExecuteResponse::decode(&any.value[..])?,
        Some(operation::Result::Error(status)) => bail!("{}", status.message),
        None => ExecuteResponse::default(),
    };
    check(response.status)?;
    response.result.context("an action ended with no result")
}
