//! TLS towards a server: the shim's towards ltod, and ltod's towards a farm.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// All are PEM files. Without an `authority`, the system's are trusted.
pub fn client(
    authority: Option<&Path>,
    certificate_and_key: Option<(&Path, &Path)>,
) -> Result<ClientTlsConfig> {
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let config = match authority {
        Some(path) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(path)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match certificate_and_key {
        Some((certificate, key)) => {
            config.identity(Identity::from_pem(read(certificate)?, read(key)?))
        }
        None => config,
    })
}
