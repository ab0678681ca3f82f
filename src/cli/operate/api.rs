//! Calls to the admin port.

use std::{
    io::{self, ErrorKind, Read},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Serialize, de::DeserializeOwned};
use ureq::{
    Agent, Body, Error, Proxy, Timeout,
    http::{Method, Request, Response, Uri, header},
    tls::{Certificate, ClientCert, PemItem, PrivateKey, TlsConfig, parse_pem},
};

use super::{
    failure::{Exit, Failure, Result},
    login::{Credentials, Login, PASSWORD},
};
use crate::{
    admin::api::Problem,
    client::Trust,
    config::{cryptography, is_loopback},
};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
#[command(next_help_heading = "Broker")]
pub struct Remote {
    /// The broker's admin port.
    #[arg(long, env = "POSTINO_URL", default_value = "http://127.0.0.1:8161")]
    url: String,

    #[command(flatten)]
    login: Login,
}

pub struct Api {
    agent: Agent,
    /// With no slash at its end.
    url: String,
    pub host: String,
    pub is_secure: bool,
    pub credentials: Credentials,
}

impl Api {
    pub fn new(Remote { url, login }: Remote) -> Result<Self> {
        if url.contains('@') {
            let fix = format!("leave the login out of the URL: use --user and {PASSWORD}");
            return Err(Exit::Usage.because(fix));
        }
        let uri = url.parse::<Uri>().unwrap_or_default();
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), uri.host()) else {
            let fix = "write it as http://127.0.0.1:8161, or with https://";
            return Err(Exit::Usage.because(format!("`{url}` is not an admin port's URL: {fix}")));
        };
        let is_secure = scheme == "https";
        let credentials = login.read()?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            // A call that fails on a kept connection would have an unknown outcome.
            .max_idle_connections(0)
            .proxy(Proxy::try_from_env().filter(|_| !is_loopback(host)))
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_per_read(Some(SILENCE));
        if is_secure {
            config = config.tls_config(tls(&credentials.trust)?);
        }
        let (url, host) = (url.trim_end_matches('/').into(), host.into());
        Ok(Self { agent: config.build().new_agent(), url, host, is_secure, credentials })
    }

    pub fn get(&self, path: &str, query: &impl Serialize) -> Result<Answer> {
        self.call(Method::GET, &with_query(path, query), &[])
    }

    pub fn delete(&self, path: &str, query: &impl Serialize) -> Result<Answer> {
        self.call(Method::DELETE, &with_query(path, query), &[])
    }

    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Answer> {
        self.call(Method::POST, path, &serde_json::to_vec(body).expect("requests are plain data"))
    }

    fn call(&self, method: Method, path: &str, body: &[u8]) -> Result<Answer> {
        let mut request = Request::builder().method(method).uri(format!("{}/api/{path}", self.url));
        if let Some((user, password)) = &self.credentials.user {
            let login = BASE64_STANDARD.encode(format!("{user}:{password}"));
            request = request.header(header::AUTHORIZATION, format!("Basic {login}"));
        }
        let response = match body {
            [] => request.body(()).map(|request| self.agent.run(request)),
            _ => (request.header(header::CONTENT_TYPE, "application/json").body(body))
                .map(|request| self.agent.run(request)),
        };
        let response = response.map_err(|error| Exit::Usage.because(error))?;
        let response = response.map_err(|error| self.unanswered(error))?;
        if response.status().is_success() {
            Ok(Answer(response))
        } else {
            Err(self.refused(response))
        }
    }

    fn unanswered(&self, error: Error) -> Failure {
        let url = &self.url;
        let absent = |cause: &dyn std::fmt::Display| {
            Exit::NoBroker.because(format!(
                "no broker answers at {url} ({cause}): start one with `postino serve`, or name \
                 its admin port with --url"
            ))
        };
        let untrusted = |cause: &dyn std::fmt::Display| {
            Exit::NoBroker.because(format!(
                "no TLS with {url} ({cause}): check that the port speaks https, and name the \
                 signer of its certificate with --ca"
            ))
        };
        match error {
            Error::Rustls(cause) => untrusted(&cause),
            Error::Io(cause) if cause.get_ref().is_some_and(|it| it.is::<rustls::Error>()) => {
                untrusted(&cause)
            }
            Error::Io(cause) if is_break(&cause) => cut_off(cause),
            Error::Io(cause) => absent(&cause),
            Error::Timeout(Timeout::Connect) => absent(&error),
            Error::Timeout(_) => cut_off(error),
            Error::Protocol(_) => self.stranger(&error.to_string()),
            _ => absent(&error),
        }
    }

    fn refused(&self, response: Response<Body>) -> Failure {
        let status = response.status();
        let Ok(Problem { error }) = Answer(response).json() else {
            return match status.as_u16() {
                502 | 504 => cut_off(status),
                _ => self.stranger(&status.to_string()),
            };
        };
        match (status.as_u16(), &self.credentials.user) {
            (401, None) => Exit::Denied
                .because(format!("this broker needs a login: give --user, and set {PASSWORD}")),
            (401, Some((user, _))) => Exit::Denied
                .because(format!("cannot log in as {user} ({error}): check --user and {PASSWORD}")),
            (403 | 429, _) => Exit::Denied.because(error),
            (404, _) => Exit::NotFound.because(error),
            (503, _) => Exit::NoBroker.because(error),
            (500.., _) => Exit::CutOff.because(error),
            _ => Exit::Failed.because(error),
        }
    }

    fn stranger(&self, answer: &str) -> Failure {
        Exit::NoBroker.because(format!(
            "{} does not answer as postino's admin port ({answer}): check the port in --url, and \
             whether it is http or https",
            self.url
        ))
    }
}

pub struct Answer(Response<Body>);

impl Answer {
    /// How long the list is that this is a part of.
    pub fn total(&self) -> Option<usize> {
        self.0.headers().get("X-Total-Count")?.to_str().ok()?.parse().ok()
    }

    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let mut bytes = Vec::new();
        self.stream().read_to_end(&mut bytes).map_err(cut_off)?;
        understand(&bytes)
    }

    pub fn stream(self) -> impl Read {
        self.0.into_body().into_reader()
    }
}

pub fn understand<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        let fix = "check that --url names a postino of this version";
        Exit::Failed.because(format!("the answer makes no sense ({error}): {fix}"))
    })
}

pub fn cut_off(cause: impl std::fmt::Display) -> Failure {
    Exit::CutOff.because(format!("the connection to the broker broke ({cause})"))
}

fn is_break(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(
        error.kind(),
        UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe | TimedOut
    )
}

fn with_query(path: &str, query: &impl Serialize) -> String {
    format!("{path}?{}", serde_urlencoded::to_string(query).expect("queries are flat"))
}

fn tls(trust: &Trust) -> Result<TlsConfig> {
    // It names what is wrong with the files, where ureq would pass over it or panic.
    let fix = "check the files of --ca, --certificate and --key";
    trust.connector().map_err(|error| Failure::from(error).and(fix))?;
    let certificates = |pem| -> Vec<_> {
        let items = parse_pem(pem).flatten();
        items
            .filter_map(|it| if let PemItem::Certificate(it) = it { Some(it) } else { None })
            .collect()
    };
    let roots = trust.authorities.as_deref().map(certificates).unwrap_or_else(|| {
        let system = rustls_native_certs::load_native_certs().certs;
        system.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    });
    let own = trust.certificate_and_key.as_ref().and_then(|(chain, key)| {
        Some(ClientCert::new_with_certs(&certificates(chain), PrivateKey::from_pem(key).ok()?))
    });
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography());
    Ok(tls.root_certs(roots.into()).client_cert(own).build())
}
