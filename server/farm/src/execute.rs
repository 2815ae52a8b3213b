//! Running one action to its end.

use anyhow::{Context, Result, anyhow, bail};
use bazel_remote_apis::{
    build::bazel::remote::execution::v2::{
        ActionResult, Digest, ExecuteRequest, ExecuteResponse, WaitExecutionRequest,
        execution_client::ExecutionClient,
    },
    google::longrunning::{Operation, operation},
};
use prost::Message;
use tonic::{Code, Response, Status};

use crate::{cas::check, connection::Connection};

/// In a row, with no word of the action between them.
const MOST_RESUMPTIONS: usize = 3;

impl Connection {
    pub async fn execute(&self, action: Digest) -> Result<ActionResult> {
        let mut client = ExecutionClient::new(self.channel.clone());
        let request = self.request(ExecuteRequest {
            instance_name: self.instance.clone(),
            action_digest: Some(action),
            skip_cache_lookup: true,
            ..Default::default()
        });
        let mut updates = client.execute(request).await.map(Response::into_inner);
        let fresh_pauses = || ltod_shared::retry::pauses().take(MOST_RESUMPTIONS);
        let (mut name, mut pauses) = (None, fresh_pauses());
        loop {
            let update = match &mut updates {
                Ok(stream) => stream.message().await,
                Err(refusal) => Err(refusal.clone()),
            };
            let broken = match update {
                Ok(Some(update)) if update.done => return result_of(update),
                Ok(Some(update)) => {
                    (name, pauses) = (Some(update.name), fresh_pauses());
                    continue;
                }
                // A server may end the stream early, and expect us to ask again.
                Ok(None) => anyhow!("the farm dropped an action"),
                Err(status) if is_reset(&status) => status.into(),
                Err(status) => bail!(status),
            };
            let Some((name, pause)) = name.clone().zip(pauses.next()) else {
                return Err(broken);
            };
            tokio::time::sleep(pause).await;
            let request = self.request(WaitExecutionRequest { name });
            updates = client
                .wait_execution(request)
                .await
                .map(Response::into_inner);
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

/// How a proxy's or a connection's end shows. The action itself goes on.
fn is_reset(status: &Status) -> bool {
    use Code::{Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
    matches!(
        status.code(),
        Cancelled | DeadlineExceeded | Internal | Unavailable | Unknown
    )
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
