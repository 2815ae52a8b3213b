//! The TCP address and the Unix socket.

use std::{
    fs, io,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use futures::{Stream, StreamExt, future};
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::server::TcpIncoming;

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
