//! `ltoctl stop`.

use anyhow::{Result, ensure};
use ltod_proto::StopRequest;

use crate::{
    remote::{self, Admin, Start},
    settings::Settings,
};

pub async fn run(settings: &Settings) -> Result<String> {
    let is_local = settings.server.is_none();
    let admin = match Admin::connect(settings, Start::Never).await {
        Err(_) if is_local => return Ok("the per-user server is not running\n".to_owned()),
        connected => connected?,
    };
    admin
        .call(StopRequest {}, async |server, request| {
            server.stop(request).await
        })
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
