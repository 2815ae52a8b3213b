//! The server's certificate, and the authorities of its clients'.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use ltod_shared::ld64::without_bom;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{WebPkiClientVerifier, danger::ClientCertVerifier},
};
use tokio_rustls::TlsAcceptor;

use crate::settings::Access;

pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "tonic uses ring, and one such library is enough")]
    rustls::crypto::ring::default_provider()
}

pub fn read(access: &Access) -> Result<Option<TlsAcceptor>> {
    let (certificate, key) = match (&access.tls_cert, &access.tls_key, &access.tls_client_ca) {
        (None, None, None) => return Ok(None),
        (Some(certificate), Some(key), _) => (certificate, key),
        _ => bail!("TLS needs both --tls-cert and --tls-key"),
    };
    let verifier = match &access.tls_client_ca {
        Some(path) => trusting(&pem(path)?)
            .with_context(|| format!("{} holds no PEM certificate", path.display()))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let config = configure(&pem(certificate)?, &pem(key)?, verifier).with_context(|| {
        let (certificate, key) = (certificate.display(), key.display());
        format!("{certificate} and {key} are not a PEM certificate and its key")
    })?;
    Ok(Some(Arc::new(config).into()))
}

fn pem(path: &Path) -> Result<Vec<u8>> {
    let text = fs::read(path).with_context(|| path.display().to_string())?;
    Ok(without_bom(&text).to_vec())
}

fn trusting(authorities: &[u8]) -> Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for authority in CertificateDer::pem_slice_iter(authorities) {
        roots.add(authority?)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into()).build()?)
}

fn configure(
    chain: &[u8],
    key: &[u8],
    clients: Arc<dyn ClientCertVerifier>,
) -> Result<ServerConfig> {
    let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    let builder = ServerConfig::builder_with_provider(provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients);
    let mut config = builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config)
}
