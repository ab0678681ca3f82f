//! TLS for listeners, with certificates that can be replaced while they listen.

use std::{fmt::Display, path::Path, sync::Arc};

use arc_swap::ArcSwap;
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, RootCertStore, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    pki_types::{
        CertificateDer, PrivateKeyDer, UnixTime,
        pem::{self, PemObject},
    },
    server::{
        ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
};
use x509_cert::{Certificate, der::Decode};

use crate::{
    config::{Tls, cryptography},
    message::Text,
};

/// What the files held when they were read.
#[derive(Debug)]
pub struct Certificates {
    own: Arc<CertifiedKey>,
    clients: Arc<dyn ClientCertVerifier>,
}

impl Certificates {
    pub fn read(tls: &Tls) -> Result<Self, String> {
        let Tls { certificate, key: key_path, client_ca, require_client_certificate } = tls;
        let provider = cryptography();
        let chain = read_certificates(certificate)?;
        let key = PrivateKeyDer::from_pem_file(key_path)
            .map_err(|error| unreadable(key_path, "unencrypted private key", error))?;
        let own = CertifiedKey::from_der(chain, key, &provider).map_err(|error| match error {
            Error::InconsistentKeys(_) => format!("{key_path:?} is not the key of {certificate:?}"),
            error => format!("cannot use {certificate:?} with {key_path:?}: {error}"),
        })?;
        let clients = match client_ca {
            None if *require_client_certificate => {
                return Err("to require client certificates, name their signer in client_ca".into());
            }
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let unusable = |error: &dyn Display| format!("cannot use {path:?}: {error}");
                let mut roots = RootCertStore::empty();
                for authority in read_certificates(path)? {
                    roots.add(authority).map_err(|error| unusable(&error))?;
                }
                let mut clients =
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                if !require_client_certificate {
                    clients = clients.allow_unauthenticated();
                }
                clients.build().map_err(|error| unusable(&error))?
            }
        };
        Ok(Self { own: own.into(), clients })
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(path)
        .and_then(|all| all.collect::<Result<Vec<_>, _>>())
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(|error| unreadable(path, "certificate", error))
}

fn unreadable(path: &Path, what: &str, error: pem::Error) -> String {
    match error {
        pem::Error::Io(error) => format!("cannot read {path:?}: {error}"),
        _ => format!("{path:?} holds no {what} in PEM format"),
    }
}

/// The certificates in force. Each handshake looks them up anew.
#[derive(Debug)]
pub struct Keyring(ArcSwap<Certificates>);

impl Keyring {
    pub fn new(certificates: Certificates) -> Arc<Self> {
        Arc::new(Self(ArcSwap::from_pointee(certificates)))
    }

    pub fn replace(&self, certificates: Certificates) {
        self.0.store(certificates.into());
    }

    pub fn server_config(self: &Arc<Self>) -> ServerConfig {
        let mut config = ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for the default versions")
            .with_client_cert_verifier(self.clone())
            .with_cert_resolver(self.clone());
        // A resumed session would get past an authority that a reload has taken away.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        config
    }
}

/// The name in the certificate that a client has proved to be its own.
pub fn common_name(connection: &rustls::ServerConnection) -> Option<Text> {
    let certificate = Certificate::from_der(connection.peer_certificates()?.first()?).ok()?;
    let name = certificate.tbs_certificate().subject().common_name().ok()??;
    Some(Text::from(&*name.value()))
}

impl ResolvesServerCert for Keyring {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load().own.clone())
    }
}

impl ClientCertVerifier for Keyring {
    fn offer_client_auth(&self) -> bool {
        self.0.load().clients.offer_client_auth()
    }

    fn client_auth_mandatory(&self) -> bool {
        self.0.load().clients.client_auth_mandatory()
    }

    /// Without hints, a client offers whichever certificate it has.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.asking()?.verify_client_cert(certificate, intermediates, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.asking()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.asking()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        cryptography().signature_verification_algorithms.supported_schemes()
    }
}

impl Keyring {
    /// A reload can take the authorities away in the middle of a handshake.
    fn asking(&self) -> Result<Arc<dyn ClientCertVerifier>, Error> {
        let clients = Some(self.0.load().clients.clone()).filter(|it| it.offer_client_auth());
        clients.ok_or_else(|| Error::General("client certificates are no longer taken".into()))
    }
}
