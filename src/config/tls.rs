//! Where the broker's certificates are.

use std::{path::PathBuf, sync::Arc};

use rustls::crypto::CryptoProvider;

/// Named outright, so that it does not matter which others the embedding program has.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but needs no CMake to build")]
pub fn cryptography() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The PEM files of `ssl://` and `https://` addresses. A reload reads them again.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Tls {
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
    pub(crate) client_ca: Option<PathBuf>,
    pub(crate) require_client_certificate: bool,
}

impl Tls {
    /// The broker's certificate, followed by any intermediate ones, and its private key.
    pub fn new(certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        let (certificate, key) = (certificate.into(), key.into());
        Self { certificate, key, client_ca: None, require_client_certificate: false }
    }

    /// Asks clients for a certificate, and accepts those that these authorities have signed.
    pub fn client_ca(self, authorities: impl Into<PathBuf>) -> Self {
        Self { client_ca: Some(authorities.into()), ..self }
    }

    /// Turns away a client that has none.
    pub fn require_client_certificate(self) -> Self {
        Self { require_client_certificate: true, ..self }
    }
}
