//! The server's admin service, and `ltoctl stop`.

use anyhow::{Context, Result, anyhow, ensure};
use ltod_proto::{
    InfoRequest, InfoResponse, StatsRequest, StatsResponse, StopRequest, admin_client::AdminClient,
};
use tonic::{Response, Status, transport::Channel};

use crate::{
    remote::{self, Connection, Start},
    settings::Settings,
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

    pub async fn stats(&self) -> Result<StatsResponse> {
        self.call(
            self.client()
                .stats(self.connection.request(StatsRequest {})),
        )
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
