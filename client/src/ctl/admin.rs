//! The commands that call the server's admin service.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use ltod_proto::{
    InfoRequest, InfoResponse, StatsRequest, StatsResponse, StopRequest, admin_client::AdminClient,
};
use tonic::{Response, Status, transport::Channel};

use crate::{
    failure::Cause,
    remote::{self, Connection, Start},
    settings::Settings,
    user_linker::tally,
};

pub struct Admin<'a> {
    settings: &'a Settings,
    connection: Connection,
}

impl<'a> Admin<'a> {
    pub async fn connect(settings: &'a Settings, start: Start) -> Result<Self> {
        let connection = remote::connect(settings.clone(), start).await;
        let connection = connection.with_context(|| settings.server_name())?;
        Ok(Self {
            settings,
            connection,
        })
    }

    pub async fn info(&self) -> Result<InfoResponse> {
        self.call(self.client().info(self.connection.request(InfoRequest {})))
            .await
    }

    fn client(&self) -> AdminClient<Channel> {
        AdminClient::new(self.connection.channel.clone())
    }

    async fn call<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
        let reason = match tokio::time::timeout(self.settings.timeout, call).await {
            Ok(Ok(response)) => return Ok(response.into_inner()),
            Ok(Err(status)) => remote::describe_status(&status, self.settings),
            Err(_) => "it does not answer".to_owned(),
        };
        Err(anyhow!("{}: {reason}", self.settings.server_name()))
    }
}

pub async fn stop(settings: &Settings) -> Result<String> {
    let is_local = settings.server.is_none();
    let admin = match Admin::connect(settings, Start::Never).await {
        Err(_) if is_local => return Ok("the per-user server is not running\n".to_owned()),
        connected => connected?,
    };
    admin
        .call(
            admin
                .client()
                .stop(admin.connection.request(StopRequest {})),
        )
        .await?;
    drop(admin);
    if is_local {
        let dir = settings.dir.clone();
        let has_exited = tokio::task::spawn_blocking(move || remote::has_exited(&dir)).await??;
        ensure!(
            has_exited,
            "the per-user server is still finishing its links"
        );
    }
    Ok(String::new())
}

pub async fn stats(settings: &Settings, as_json: bool) -> Result<String> {
    let admin = Admin::connect(settings, Start::IfNeeded).await?;
    let stats = admin
        .call(
            admin
                .client()
                .stats(admin.connection.request(StatsRequest {})),
        )
        .await?;
    let fallbacks = Cause::ALL.map(|cause| (cause.name(), tally::count(&settings.dir, cause)));
    let format = if as_json { format_json } else { format_text };
    Ok(format(&stats, &fallbacks.into()))
}

fn format_json(stats: &StatsResponse, fallbacks: &BTreeMap<&str, u64>) -> String {
    let json = serde_json::json!({
        "links": stats.links,
        "links_failed": stats.links_failed,
        "links_running": stats.links_running,
        "result_hits": stats.result_hits,
        "shards": stats.shards,
        "shards_compiled": stats.shards_compiled,
        "uploaded_bytes": stats.uploaded_bytes,
        "uploaded_blobs": stats.uploaded_blobs,
        "saved_bytes": stats.saved_bytes,
        "saved_ms": stats.saved_ms,
        "store_bytes": stats.store_bytes,
        "store_entries": stats.store_entries,
        "fallbacks": fallbacks,
    });
    format!("{json:#}\n")
}

fn format_text(stats: &StatsResponse, fallbacks: &BTreeMap<&str, u64>) -> String {
    let rate = |hits: u64, all: u64| format!("{hits} of {all} ({}%)", 100 * hits / all.max(1));
    let shard_hits = stats.shards.saturating_sub(stats.shards_compiled);
    let fallbacks = fallbacks
        .iter()
        .map(|(cause, count)| format!("{count} {}", cause.replace('_', " ")));
    let rows = [
        (
            "Links",
            format!(
                "{} ({} failed, {} running)",
                stats.links, stats.links_failed, stats.links_running
            ),
        ),
        ("Link hits", rate(stats.result_hits, stats.links)),
        ("Shard hits", rate(shard_hits, stats.shards)),
        (
            "Uploaded",
            format!(
                "{} in {} blobs",
                ByteSize(stats.uploaded_bytes),
                stats.uploaded_blobs
            ),
        ),
        (
            "Saved",
            format!(
                "{} of uploads, {:.1} s of one core's work",
                ByteSize(stats.saved_bytes),
                stats.saved_ms as f64 / 1e3
            ),
        ),
        (
            "Cache",
            format!(
                "{} in {} entries",
                ByteSize(stats.store_bytes),
                stats.store_entries
            ),
        ),
        ("Fallbacks", fallbacks.collect::<Vec<_>>().join(", ")),
    ];
    rows.map(|(name, value)| format!("{name:<12}{value}\n"))
        .concat()
}
