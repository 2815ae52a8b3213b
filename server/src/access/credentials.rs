//! Who may come in through each listener.

use std::{fs, net::SocketAddr, path::Path, sync::Arc};

use anyhow::{Context, bail};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use super::{Gate, Role, Tokens};
use crate::{listeners::is_loopback, settings::Access};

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
