//! The `Admin` service.

use std::sync::Arc;

use ltod_proto::{
    InfoRequest, InfoResponse, PROTOCOL, StatsRequest, StatsResponse, StopRequest, StopResponse,
    admin_server::Admin,
};
use tokio::task::block_in_place;
use tonic::{Request, Response, Result};

use crate::{access::Caller, state::State};

pub struct AdminService(pub Arc<State>);

#[tonic::async_trait]
impl Admin for AdminService {
    async fn info(&self, request: Request<InfoRequest>) -> Result<Response<InfoResponse>> {
        let caller = Caller::of(&request)?;
        Ok(Response::new(InfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            protocol: PROTOCOL,
            llvm_version: ltod_llvm::llvm_version(),
            namespace: caller.namespace.to_string(),
            role: caller.role.name().into(),
            process_id: std::process::id(),
        }))
    }

    async fn stats(&self, request: Request<StatsRequest>) -> Result<Response<StatsResponse>> {
        let namespace = Caller::of(&request)?.namespace;
        let counters = self.0.stats.all().remove(&*namespace).unwrap_or_default();
        let usage = block_in_place(|| self.0.store.usage(&namespace));
        Ok(Response::new(StatsResponse {
            links: counters.links,
            links_failed: counters.links_failed,
            result_hits: counters.result_hits,
            shards: counters.shards,
            shards_compiled: counters.shards_compiled,
            uploaded_bytes: counters.uploaded_bytes,
            uploaded_blobs: counters.uploaded_blobs,
            store_bytes: usage.bytes,
            store_entries: usage.entries,
            links_running: counters.links_running,
            saved_bytes: counters.saved_bytes,
            saved_ms: counters.saved_ms,
        }))
    }

    async fn stop(&self, request: Request<StopRequest>) -> Result<Response<StopResponse>> {
        Caller::of(&request)?.require_admin("stopping the server")?;
        tracing::info!("asked to stop");
        self.0.stopping.cancel();
        Ok(Response::new(StopResponse {}))
    }
}
