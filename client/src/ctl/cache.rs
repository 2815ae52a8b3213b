//! `ltoctl cache`.

use anyhow::Result;
use bytesize::ByteSize;
use ltod_proto::{CacheRequest, CacheResponse, ClearRequest, NamespaceUse, Pin, UnpinRequest};
use serde_json::json;

use crate::{remote::Admin, settings::Settings, table};

#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print the use and the pins as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Let what `ltoctl warm --pin LABEL` kept be evicted like the rest
    Unpin { label: String },
    /// Remove all that the namespace has cached, and its pins
    Clear,
}

impl Cache {
    pub async fn run(self, settings: &Settings) -> Result<String> {
        let (admin, info) = Admin::open(settings).await?;
        let namespace = info.namespace;
        Ok(match self.change {
            Some(Change::Unpin { label }) => {
                let request = UnpinRequest {
                    label: label.clone(),
                };
                admin
                    .call(request, async |server, request| server.unpin(request).await)
                    .await?;
                format!("unpinned {label} in namespace {namespace}\n")
            }
            Some(Change::Clear) => {
                let cleared = admin
                    .call(ClearRequest {}, async |server, request| {
                        server.clear(request).await
                    })
                    .await?;
                format!(
                    "cleared namespace {namespace}: {} freed\n",
                    ByteSize(cleared.freed_bytes)
                )
            }
            None => {
                let cache = admin
                    .call(CacheRequest {}, async |server, request| {
                        server.cache(request).await
                    })
                    .await?;
                let format = if self.json { as_json } else { as_text };
                format(&cache, &namespace)
            }
        })
    }
}

fn as_text(cache: &CacheResponse, namespace: &str) -> String {
    let row = |it: &NamespaceUse, pin: &str, bytes, entries: u64| {
        [
            it.namespace.clone(),
            pin.into(),
            ByteSize(bytes).to_string(),
            entries.to_string(),
        ]
    };
    let rows = cache.namespaces.iter().flat_map(|it| {
        let pins = it
            .pins
            .iter()
            .map(|pin| row(it, &pin.label, pin.bytes, pin.entries));
        [row(it, "", it.bytes, it.entries)].into_iter().chain(pins)
    });
    let table = table::format(["NAMESPACE", "PIN", "SIZE", "ENTRIES"], rows);
    format!(
        "You are in namespace {namespace}. All namespaces share {}.\n{table}",
        ByteSize(cache.max_bytes)
    )
}

fn as_json(cache: &CacheResponse, namespace: &str) -> String {
    let pin = |pin: &Pin| json!({ "label": pin.label, "bytes": pin.bytes, "entries": pin.entries });
    let namespaces = cache.namespaces.iter().map(|it| {
        let pins: Vec<_> = it.pins.iter().map(pin).collect();
        json!({ "namespace": it.namespace, "bytes": it.bytes, "entries": it.entries, "pins": pins })
    });
    let namespaces: Vec<_> = namespaces.collect();
    format!(
        "{:#}\n",
        json!({ "namespace": namespace, "max_bytes": cache.max_bytes, "namespaces": namespaces })
    )
}
