//! `ssl://`, and client certificates.

use std::fs;

use postino::{AckMode, Broker, BrokerBuilder, ConnectOptions, Error, Message, Result, Tls, User};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::guarded::*;

tests!(
    large_messages_pass_both_ways,
    a_broker_that_is_not_trusted_gets_no_password,
    a_certificate_logs_in_only_a_user_who_is_marked_for_it,
    certificates_can_be_required_and_their_signer_replaced,
    unusable_files_are_named_and_change_nothing,
);

/// An authority, and the files of a broker that it has signed for.
struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
}

impl Authority {
    fn new() -> Self {
        let mut terms = CertificateParams::default();
        terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(terms, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, folder: TempDir::new().unwrap() };
        let (own, key) = authority.sign("broker");
        for (name, text) in [("ca", authority.issuer.pem()), ("own", own), ("key", key)] {
            fs::write(authority.file(name), text).unwrap();
        }
        authority
    }

    fn sign(&self, name: &str) -> (String, String) {
        let mut terms = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        terms.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate().unwrap();
        (terms.signed_by(&key, &self.issuer).unwrap().pem(), key.serialize_pem())
    }

    fn file(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join(name)
    }

    fn tls(&self) -> Tls {
        Tls::new(self.file("own"), self.file("key"))
    }

    fn trusted_by(&self, options: ConnectOptions) -> ConnectOptions {
        options.trust(self.issuer.pem())
    }

    fn showing(&self, (certificate, key): (String, String)) -> ConnectOptions {
        self.trusted_by(ConnectOptions::new()).certificate(certificate, key)
    }
}

fn secured(tls: Tls) -> BrokerBuilder {
    let till = User::new().certificate().role("staff");
    builder().listen("ssl://127.0.0.1:0").tls(tls).user("till", till)
}

/// The user that a client turns out to be.
async fn who(broker: &Broker, options: ConnectOptions) -> Result<String> {
    let connection = options.connect(format!("ssl://{}", broker.addresses()[1])).await?;
    let queue = connection.session(AckMode::Auto).await?.temporary_queue().await?;
    queue.send("x").await?;
    Ok(queue.consumer().start().await?.receive().await?.user().unwrap().into())
}

async fn large_messages_pass_both_ways() -> Result<()> {
    let authority = Authority::new();
    let broker = secured(authority.tls()).start().await.unwrap();
    let url = format!("ssl://{}", broker.addresses()[1]);
    let connection = authority.trusted_by(as_user("anna")).connect(url).await?;
    let queue = connection.session(AckMode::Auto).await?.queue("q");
    let mut consumer = queue.consumer().start().await?;
    for size in [1, 16 << 10, 12 << 20] {
        let body: Vec<u8> = (0..size).map(|it| (it % 251) as u8).collect();
        queue.send(Message::bytes(body.clone())).await?;
        assert!(consumer.receive().await?.bytes()? == body);
    }
    Ok(())
}

async fn a_broker_that_is_not_trusted_gets_no_password() -> Result<()> {
    let authority = Authority::new();
    let broker = secured(authority.tls()).start().await.unwrap();
    let (anna, port) = (authority.trusted_by(as_user("anna")), broker.addresses()[1].port());
    for refusal in [
        who(&broker, as_user("anna")).await.unwrap_err(),
        who(&broker, Authority::new().trusted_by(as_user("anna"))).await.unwrap_err(),
        anna.connect(format!("ssl://localhost:{port}")).await.unwrap_err(),
    ] {
        assert!(refusal.to_string().contains("invalid peer certificate"), "{refusal}");
    }
    assert_fails!(anna.connect(format!("tcp://127.0.0.1:{port}")).await, Error::Unreachable(_));
    assert_fails!(who(&broker, anna.trust("no PEM")).await, Error::InvalidCertificate(_));
    Ok(())
}

async fn a_certificate_logs_in_only_a_user_who_is_marked_for_it() -> Result<()> {
    let ours = Authority::new();
    let broker = secured(ours.tls().client_ca(ours.file("ca"))).start().await.unwrap();
    let till = ours.showing(ours.sign("till"));
    assert_eq!(who(&broker, till.clone()).await?, "till");
    assert_eq!(who(&broker, till.clone().user("anna", "secret")).await?, "anna");
    assert_eq!(who(&broker, ours.trusted_by(as_user("anna"))).await?, "anna");

    assert_fails!(who(&broker, till.user("root", "")).await, Error::BadLogin(_));
    assert_fails!(who(&broker, ours.showing(ours.sign("root"))).await, Error::BadLogin(_));
    let no_proof = ours.trusted_by(ConnectOptions::new().user("till", ""));
    assert_fails!(who(&broker, no_proof).await, Error::BadLogin(_));
    let foreign = ours.showing(Authority::new().sign("till"));
    assert_fails!(who(&broker, foreign).await, Error::Unreachable(_));
    Ok(())
}

async fn certificates_can_be_required_and_their_signer_replaced() -> Result<()> {
    let (ours, next) = (Authority::new(), Authority::new());
    let requiring =
        |it: &Authority| secured(ours.tls().client_ca(it.file("ca")).require_client_certificate());
    let broker = requiring(&ours).start().await.unwrap();
    let [old, new] = [&ours, &next].map(|signer| ours.showing(signer.sign("till")));
    assert_fails!(who(&broker, ours.trusted_by(as_user("anna"))).await, Error::Unreachable(_));
    assert_eq!(who(&broker, old.clone()).await?, "till");

    broker.reload(requiring(&next)).unwrap();
    assert_fails!(who(&broker, old).await, Error::Unreachable(_));
    assert_eq!(who(&broker, new).await?, "till");
    Ok(())
}

async fn unusable_files_are_named_and_change_nothing() -> Result<()> {
    let (ours, other) = (Authority::new(), Authority::new());
    let broker = secured(ours.tls()).start().await.unwrap();
    for (tls, problem) in [
        (Tls::new(ours.file("own"), other.file("key")), "is not the key of"),
        (Tls::new(ours.file("key"), ours.file("key")), "key\" holds no certificate"),
        (Tls::new(ours.file("own"), ours.file("own")), "own\" holds no unencrypted private key"),
        (other.tls().client_ca(other.file("gone")), "gone\": No such file"),
        (other.tls().require_client_certificate(), "client_ca"),
    ] {
        let error =
            broker.reload(secured(tls).user("anna", User::new().certificate())).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
    assert_eq!(who(&broker, ours.trusted_by(as_user("anna"))).await?, "anna");
    Ok(())
}
