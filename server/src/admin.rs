//! The `Admin` service.

use std::sync::Arc;

use ltod_proto::{
    CacheRequest, CacheResponse, CancelRequest, CancelResponse, ClearRequest, ClearResponse,
    InfoRequest, InfoResponse, LinksRequest, LinksResponse, NamespaceUse, PROTOCOL, Pin,
    StatsRequest, StatsResponse, StopRequest, StopResponse, UnpinRequest, UnpinResponse,
    admin_server::Admin,
};
use tonic::{Request, Response, Result, Status};

use crate::{
    access::{Caller, Role},
    state::State,
    status,
};

pub struct AdminService(pub Arc<State>);

#[tonic::async_trait]
impl Admin for AdminService {
    async fn info(&self, request: Request<InfoRequest>) -> Result<Response<InfoResponse>> {
        let caller = Caller::of(&request)?;
        self.0.check_fit()?;
        Ok(Response::new(InfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            protocol: PROTOCOL,
            llvm_version: ltod_llvm::llvm_version(),
            namespace: caller.namespace.to_string(),
            role: caller.role.name().into(),
            process_id: std::process::id(),
            user: caller.user.to_string(),
            shard_identity: self.0.executor.identity().worker.to_string(),
            max_blob_size: self.0.limits.max_blob_size.0,
        }))
    }

    async fn stats(&self, request: Request<StatsRequest>) -> Result<Response<StatsResponse>> {
        let namespace = Caller::of(&request)?.namespace;
        let counters = self.0.stats.all().remove(&*namespace).unwrap_or_default();
        let usage = self.0.on_disk(|| self.0.store.usage(&namespace)).await;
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

    async fn links(&self, request: Request<LinksRequest>) -> Result<Response<LinksResponse>> {
        let (caller, mut links) = (Caller::of(&request)?, self.0.links.all());
        match request.get_ref().all_namespaces {
            true => caller.require_admin("seeing other namespaces")?,
            false => links.retain(|link| *link.namespace == *caller.namespace),
        }
        Ok(Response::new(LinksResponse { links }))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Result<Response<CancelResponse>> {
        let (caller, link_id) = (Caller::of(&request)?, &request.get_ref().link_id);
        let namespace = self.0.links.cancel(link_id, &caller)?;
        tracing::info!(user = &*caller.user, link_id, "asked to cancel");
        Ok(Response::new(CancelResponse { namespace }))
    }

    async fn cache(&self, request: Request<CacheRequest>) -> Result<Response<CacheResponse>> {
        let (caller, store) = (Caller::of(&request)?, &self.0.store);
        let describe = |(namespace, usage): (String, ltod_store::Usage)| {
            let pins = store.labels(&namespace)?.into_iter();
            let pins = pins.map(|(label, kept)| Pin {
                label,
                bytes: kept.bytes,
                entries: kept.entries,
            });
            Ok(NamespaceUse {
                namespace,
                bytes: usage.bytes,
                entries: usage.entries,
                pins: pins.collect(),
            })
        };
        let namespaces = self.in_store(|| {
            let mut usage = store.usage_by_namespace();
            usage.retain(|_, usage| usage.entries > 0);
            usage.entry(caller.namespace.to_string()).or_default();
            usage.retain(|namespace, _| {
                caller.role == Role::Admin || **namespace == *caller.namespace
            });
            usage.into_iter().map(describe).collect()
        });
        Ok(Response::new(CacheResponse {
            namespaces: namespaces.await?,
            max_bytes: self.0.max_cache_size,
        }))
    }

    async fn unpin(&self, request: Request<UnpinRequest>) -> Result<Response<UnpinResponse>> {
        let (caller, label) = (Caller::of(&request)?, &request.get_ref().label);
        caller.require_admin("unpinning")?;
        let namespace = &*caller.namespace;
        if !self
            .in_store(|| self.0.store.remove_label(namespace, label))
            .await?
        {
            return Err(Status::not_found(format!(
                "namespace {namespace} has no such pin"
            )));
        }
        tracing::info!(user = &*caller.user, namespace, label, "unpinned");
        Ok(Response::new(UnpinResponse {}))
    }

    async fn clear(&self, request: Request<ClearRequest>) -> Result<Response<ClearResponse>> {
        let caller = Caller::of(&request)?;
        caller.require_admin("clearing the cache")?;
        let namespace = &*caller.namespace;
        let freed_bytes = self.in_store(|| self.0.store.clear(namespace)).await?;
        tracing::info!(user = &*caller.user, namespace, freed_bytes, "cleared");
        Ok(Response::new(ClearResponse { freed_bytes }))
    }
}

impl AdminService {
    async fn in_store<T>(&self, work: impl FnOnce() -> ltod_store::Result<T>) -> Result<T> {
        self.0
            .on_disk(work)
            .await
            .map_err(|error| status::of(&error.into()).1)
    }
}
