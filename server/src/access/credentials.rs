//! Who may come in through each listener.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::bail;
use futures::{Stream, StreamExt, future};
use parking_lot::Mutex;
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{Role, Tokens, tls};
use crate::{listeners::is_loopback, settings::Access};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// How callers prove who they are.
pub struct Credentials {
    access: Access,
    current: Mutex<Loaded>,
}

struct Loaded {
    tokens: Option<Arc<Tokens>>,
    tls: Option<TlsAcceptor>,
}

impl Loaded {
    fn read(access: &Access) -> anyhow::Result<Self> {
        let tokens = access.tokens.as_deref().map(Tokens::read).transpose()?;
        Ok(Self {
            tokens: tokens.map(Arc::new),
            tls: tls::read(access)?,
        })
    }
}

impl Credentials {
    pub fn read(access: &Access) -> anyhow::Result<Self> {
        Ok(Self {
            current: Mutex::new(Loaded::read(access)?),
            access: access.clone(),
        })
    }

    /// If any file is bad, all stay as they were.
    pub fn reload(&self) -> anyhow::Result<()> {
        let loaded = Loaded::read(&self.access)?;
        *self.current.lock() = loaded;
        Ok(())
    }

    pub(super) fn tokens(&self) -> Option<Arc<Tokens>> {
        self.current.lock().tokens.clone()
    }

    pub fn has_tls(&self) -> bool {
        self.access.tls_cert.is_some()
    }

    /// What a caller may do at `address` if there are no tokens to say.
    pub fn open_role_at(&self, address: SocketAddr) -> anyhow::Result<Role> {
        let access = &self.access;
        if access.tokens.is_some() && !self.has_tls() && !is_loopback(address) {
            tracing::warn!("without TLS, tokens and code cross the network in the clear");
        }
        Ok(match () {
            () if access.tokens.is_some() || access.tls_client_ca.is_some() => Role::Link,
            () if is_loopback(address) => Role::Admin,
            () if access.allow_unauthenticated => Role::Link,
            () => bail!(
                "{address} is beyond loopback, and anyone could link there: \
                 give --tokens or --tls-client-ca, or else --allow-unauthenticated"
            ),
        })
    }

    /// Each connection gets the certificates of its moment. One that fails to shake hands is dropped.
    pub fn secure(
        self: Arc<Self>,
        incoming: impl Stream<Item = io::Result<TcpStream>>,
    ) -> impl Stream<Item = io::Result<TlsStream<TcpStream>>> {
        let shake_hands = move |stream: io::Result<TcpStream>| {
            let acceptor = self.current.lock().tls.clone();
            async move {
                let secured = timeout(HANDSHAKE_TIMEOUT, acceptor?.accept(stream.ok()?)).await;
                let secured = secured.ok()?;
                secured
                    .inspect_err(|error| tracing::debug!(%error, "a handshake failed"))
                    .ok()
            }
        };
        let secured = incoming.map(shake_hands).buffer_unordered(usize::MAX);
        secured.filter_map(future::ready).map(Ok)
    }
}
