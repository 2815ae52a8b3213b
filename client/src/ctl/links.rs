//! `ltoctl links` and `ltoctl cancel`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use ltod_proto::{CancelRequest, LinkState, LinksRequest};
use serde_json::json;

use crate::{remote::Admin, settings::Settings, table};

#[derive(clap::Args)]
pub struct Links {
    /// Those of every namespace; needs the admin role
    #[arg(long)]
    all: bool,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Links {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        let (admin, info) = Admin::open(settings).await?;
        let request = LinksRequest {
            all_namespaces: self.all,
        };
        let links = admin
            .call(request, async |server, request| server.links(request).await)
            .await?
            .links;
        let namespace = (!self.all).then_some(info.namespace);
        if self.json {
            let links: Vec<_> = links.iter().map(as_json).collect();
            return Ok(format!(
                "{:#}\n",
                json!({ "namespace": namespace, "links": links })
            ));
        }
        let heads = [
            "LINK",
            "STATE",
            "STARTED",
            "SECONDS",
            "USER",
            "PEER",
            "NAMESPACE",
            "OUTPUT",
        ];
        let scope = namespace.map_or("every namespace".into(), |name| format!("namespace {name}"));
        Ok(format!(
            "Links in {scope}\n{}",
            table::format(heads, links.into_iter().map(as_row))
        ))
    }
}

pub async fn cancel(link_id: String, settings: &Settings) -> Result<String> {
    let (admin, _) = Admin::open(settings).await?;
    let request = CancelRequest {
        link_id: link_id.clone(),
    };
    let cancelled = admin
        .call(request, async |server, request| {
            server.cancel(request).await
        })
        .await?;
    Ok(format!(
        "cancelled {link_id} in namespace {}\n",
        cancelled.namespace
    ))
}

fn started(link: &LinkState) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(link.started_ms))
        .to_string()
}

fn as_row(link: LinkState) -> [String; 8] {
    let (started, seconds) = (
        started(&link),
        format!("{:.1}", link.elapsed_ms as f64 / 1e3),
    );
    let state = if link.running {
        format!("running: {}", link.state)
    } else {
        link.state
    };
    [
        link.link_id,
        state,
        started,
        seconds,
        link.user,
        link.peer,
        link.namespace,
        link.output,
    ]
}

fn as_json(link: &LinkState) -> serde_json::Value {
    json!({
        "link_id": link.link_id,
        "running": link.running,
        "state": link.state,
        "started": started(link),
        "elapsed_ms": link.elapsed_ms,
        "user": link.user,
        "peer": link.peer,
        "namespace": link.namespace,
        "output": link.output,
        "output_digest": link.output_digest,
    })
}
