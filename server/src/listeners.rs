//! The TCP address and the Unix socket.

use std::{
    fs, io,
    net::SocketAddr,
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use futures::{Stream, StreamExt, future, stream};
use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, UnixListener, UnixStream},
    time::timeout,
};
use tonic::transport::server::TcpIncoming;

use crate::state::State;

const WATCH_INTERVAL: Duration = Duration::from_secs(1);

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

/// Removes the socket's file when dropped, so that the next shim starts a new server. By then the
/// file may be another server's, which is left alone.
pub struct SocketFile(Arc<Socket>);

struct Socket {
    path: PathBuf,
    /// Of the file that we made. `None` once it is given up.
    made: Mutex<Option<Stamp>>,
}

type Stamp = (u64, i64, i64);

impl Drop for SocketFile {
    fn drop(&mut self) {
        if self.0.made.lock().take() == self.0.stamp() {
            let _ = fs::remove_file(&self.0.path);
        }
    }
}

impl Socket {
    /// With the time, since a new file may get a deleted one's number.
    fn stamp(&self) -> Option<Stamp> {
        let file = fs::symlink_metadata(&self.path).ok()?;
        Some((file.ino(), file.mtime(), file.mtime_nsec()))
    }

    fn bind(&self) -> anyhow::Result<UnixListener> {
        remove_stale_socket(&self.path)?;
        let listener = UnixListener::bind(&self.path)?;
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o600))?;
        *self.made.lock() = self.stamp();
        Ok(listener)
    }

    /// Nobody can reach a server whose socket was deleted, yet it holds the store. So it makes the
    /// socket again, or stops if the store went too.
    async fn accept(&self, listener: &mut UnixListener, state: &State) -> io::Result<UnixStream> {
        loop {
            if let Ok(accepted) = timeout(WATCH_INTERVAL, listener.accept()).await {
                return Ok(accepted?.0);
            }
            let is_lost = self
                .made
                .lock()
                .is_some_and(|made| Some(made) != self.stamp());
            if (is_lost || !state.store.is_in_place()) && state.check_fit().is_ok() {
                match self.bind() {
                    Ok(new) => *listener = new,
                    Err(error) => {
                        tracing::warn!(%error, "the socket is gone, and cannot be made again");
                        state.stopping.cancel();
                    }
                }
            }
        }
    }
}

/// Listens at `path` for this user alone.
pub fn bind_socket(
    path: &Path,
    state: Arc<State>,
) -> anyhow::Result<(
    SocketFile,
    impl Stream<Item = io::Result<UnixStream>> + use<>,
)> {
    let socket = Arc::new(Socket {
        path: path.into(),
        made: Mutex::default(),
    });
    let listener = socket
        .bind()
        .with_context(|| format!("cannot listen on {}", path.display()))?;
    let incoming = stream::unfold((socket.clone(), listener, state), |mut held| async move {
        Some((held.0.accept(&mut held.1, &held.2).await, held))
    });
    // The file's mode comes a moment after the file, so each peer is checked as well.
    let owner = rustix::process::geteuid().as_raw();
    let is_owner = move |peer: &UnixStream| peer.peer_cred().is_ok_and(|peer| peer.uid() == owner);
    let incoming = incoming.filter(move |peer| future::ready(peer.as_ref().map_or(true, is_owner)));
    Ok((SocketFile(socket), incoming))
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
