//! Whom the client trusts at `ssl://` addresses, and the certificate that it shows there.

use std::{fmt, sync::Arc};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsConnector;

use super::{Error, Result};
use crate::config::cryptography;

/// In PEM format.
#[derive(Clone, Default)]
pub struct Trust {
    pub authorities: Option<Vec<u8>>,
    pub certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
}

impl Trust {
    pub fn connector(&self) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authorities {
            Some(pem) => certificates(pem, "the authority to trust")?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        let config = ClientConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for the default versions")
            .with_root_certificates(roots);
        let config = match &self.certificate_and_key {
            None => config.with_no_client_auth(),
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| not_pem("the key"))?;
                config
                    .with_client_auth_cert(certificates(chain, "the certificate")?, key)
                    .map_err(|error| Error::InvalidCertificate(error.to_string()))?
            }
        };
        Ok(Arc::new(config).into())
    }
}

fn certificates(pem: &[u8], what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| not_pem(what))
}

fn not_pem(what: &str) -> Error {
    Error::InvalidCertificate(format!("{what} is not unencrypted PEM text"))
}

/// Shows no key.
impl fmt::Debug for Trust {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Trust")
    }
}
