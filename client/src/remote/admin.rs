//! The server's admin service.

use anyhow::{Context, Result, anyhow, ensure};
use ltod_proto::{InfoRequest, InfoResponse, admin_client::AdminClient};
use tonic::{Code, Request, Response, Status, transport::Channel};

use super::{Connection, Start, connect, connect::Patience, describe_status, has_exited};
use crate::settings::Settings;

pub struct Admin<'a> {
    settings: &'a Settings,
    connection: Connection,
}

impl<'a> Admin<'a> {
    pub async fn connect(settings: &'a Settings, start: Start) -> Result<Self> {
        let connection = connect(settings.clone(), start).await;
        let connection = connection.with_context(|| settings.server_name())?;
        Ok(Self {
            settings,
            connection,
        })
    }

    /// Connects, and makes sure of the namespace.
    pub async fn open(settings: &'a Settings) -> Result<(Self, InfoResponse)> {
        let mut admin = Self::connect(settings, Start::IfNeeded).await?;
        let info = admin.info().await?;
        Ok((admin, info))
    }

    pub async fn info(&mut self) -> Result<InfoResponse> {
        let mut answer = self.ask_info().await;
        // It has found that it was upgraded, and makes way for a new one.
        if self.settings.server.is_none()
            && answer
                .as_ref()
                .is_err_and(|it| it.code() == Code::Unavailable)
        {
            has_exited(&self.settings.dir)?;
            *self = Self::connect(self.settings, Start::IfNeeded).await?;
            answer = self.ask_info().await;
        }
        let info = answer.map_err(|status| self.explain(&status))?;
        ensure!(
            self.settings
                .namespace
                .as_ref()
                .is_none_or(|named| *named == info.namespace),
            "{} is too old to let you name a namespace",
            self.settings.server_name()
        );
        Ok(info)
    }

    /// Whether it is up, even if it refuses us.
    pub async fn answers(&self) -> bool {
        let is_refusal = |it: Status| {
            matches!(
                it.code(),
                Code::Unauthenticated | Code::PermissionDenied | Code::InvalidArgument
            )
        };
        self.ask_info().await.err().is_none_or(is_refusal)
    }

    pub async fn call<M, T>(
        &self,
        message: M,
        method: impl AsyncFnOnce(&mut AdminClient<Channel>, Request<M>) -> Result<Response<T>, Status>,
    ) -> Result<T> {
        self.try_call(message, method)
            .await
            .map_err(|status| self.explain(&status))
    }

    async fn ask_info(&self) -> Result<InfoResponse, Status> {
        self.try_call(InfoRequest {}, async |client, request| {
            client.info(request).await
        })
        .await
    }

    async fn try_call<M, T>(
        &self,
        message: M,
        method: impl AsyncFnOnce(&mut AdminClient<Channel>, Request<M>) -> Result<Response<T>, Status>,
    ) -> Result<T, Status> {
        let mut client = AdminClient::new(self.connection.channel.clone());
        let limit = match self.settings.is_impatient {
            true => Patience::of(self.settings).accept,
            false => self.settings.timeout,
        };
        let answer =
            tokio::time::timeout(limit, method(&mut client, self.connection.request(message)))
                .await;
        let answer = answer.map_err(|_| Status::deadline_exceeded("it does not answer"))?;
        answer.map(Response::into_inner)
    }

    fn explain(&self, status: &Status) -> anyhow::Error {
        anyhow!(
            "{}: {}",
            self.settings.server_name(),
            describe_status(status, self.settings)
        )
    }
}
