//! The TCP address and the Unix socket, and who may come in through each.

use std::{
    fs, io,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use futures::{Stream, StreamExt, future};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::{Certificate, Identity, ServerTlsConfig, server::TcpIncoming};

use crate::{
    access::{Gate, Role, Tokens},
    settings::Access,
};

pub struct Tcp {
    pub incoming: TcpIncoming,
    pub address: SocketAddr,
}

impl Tcp {
    pub async fn resolve(address: &str) -> anyhow::Result<SocketAddr> {
        let found = tokio::net::lookup_host(address).await;
        (found.map_err(anyhow::Error::from))
            .and_then(|mut found| found.next().context("the name has no address"))
            .with_context(|| format!("cannot listen on {address}"))
    }

    pub async fn bind(address: SocketAddr) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
        Ok(Self {
            address: listener.local_addr()?,
            incoming: TcpIncoming::from(listener).with_nodelay(Some(true)),
        })
    }
}

pub fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// How callers prove who they are.
pub struct Credentials {
    tokens: Option<Arc<Tokens>>,
    pub tls: Option<ServerTlsConfig>,
    client_certificates: bool,
    allow_unauthenticated: bool,
}

impl Credentials {
    pub fn read(access: &Access) -> anyhow::Result<Self> {
        let tokens = access.tokens.as_deref().map(Tokens::read).transpose()?;
        Ok(Self {
            tokens: tokens.map(Arc::new),
            tls: read_tls(access)?,
            client_certificates: access.tls_client_ca.is_some(),
            allow_unauthenticated: access.allow_unauthenticated,
        })
    }

    pub fn socket_gate(&self) -> Gate {
        (self.tokens.clone()).map_or(Gate::Open(Role::Admin), Gate::Tokens)
    }

    pub fn tcp_gate(&self, address: SocketAddr) -> anyhow::Result<Gate> {
        Ok(match &self.tokens {
            Some(tokens) => {
                if self.tls.is_none() && !is_loopback(address) {
                    tracing::warn!("without TLS, tokens and code cross the network in the clear");
                }
                Gate::Tokens(tokens.clone())
            }
            None if self.client_certificates => Gate::Open(Role::Link),
            None if is_loopback(address) => Gate::Open(Role::Admin),
            None if self.allow_unauthenticated => Gate::Open(Role::Link),
            None => bail!(
                "{address} is beyond loopback, and anyone could link there: \
                 give --tokens or --tls-client-ca, or else --allow-unauthenticated"
            ),
        })
    }
}

fn read_tls(access: &Access) -> anyhow::Result<Option<ServerTlsConfig>> {
    let read = |path: &Path| fs::read(path).with_context(|| path.display().to_string());
    let (certificate, key) = match (&access.tls_cert, &access.tls_key, &access.tls_client_ca) {
        (None, None, None) => return Ok(None),
        (Some(certificate), Some(key), _) => (certificate, key),
        _ => bail!("TLS needs both --tls-cert and --tls-key"),
    };
    let usable =
        |tls: &ServerTlsConfig| tonic::transport::Server::builder().tls_config(tls.clone());
    let mut tls =
        ServerTlsConfig::new().identity(Identity::from_pem(read(certificate)?, read(key)?));
    usable(&tls).with_context(|| {
        let (certificate, key) = (certificate.display(), key.display());
        format!("{certificate} and {key} are not a PEM certificate and its key")
    })?;
    if let Some(authority) = &access.tls_client_ca {
        tls = tls.client_ca_root(Certificate::from_pem(read(authority)?));
        usable(&tls)
            .with_context(|| format!("{} holds no PEM certificate", authority.display()))?;
    }
    Ok(Some(tls))
}

/// Removes the socket's file when dropped, so that the next shim starts a new server.
pub struct SocketFile(PathBuf);

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Listens at `path` for this user alone.
pub fn bind_socket(
    path: &Path,
) -> anyhow::Result<(
    SocketFile,
    impl Stream<Item = io::Result<UnixStream>> + use<>,
)> {
    let listener = remove_stale_socket(path)
        .and_then(|()| {
            let listener = UnixListener::bind(path)?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o600))?;
            Ok(listener)
        })
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    // The file's mode comes a moment after the file, so each peer is checked as well.
    let owner = rustix::process::geteuid().as_raw();
    let is_owner = move |peer: &UnixStream| peer.peer_cred().is_ok_and(|peer| peer.uid() == owner);
    let incoming = UnixListenerStream::new(listener)
        .filter(move |peer| future::ready(peer.as_ref().map_or(true, is_owner)));
    Ok((SocketFile(path.into()), incoming))
}

fn remove_stale_socket(path: &Path) -> anyhow::Result<()> {
    let Ok(existing) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    ensure!(existing.file_type().is_socket(), "it is not a socket");
    let answers = std::os::unix::net::UnixStream::connect(path).is_ok();
    ensure!(!answers, "another server listens there");
    Ok(fs::remove_file(path)?)
}
