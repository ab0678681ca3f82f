//! The flags and variables that go over the file.

use std::{
    num::NonZeroU8,
    path::{Path, PathBuf},
};

use clap::builder::BoolishValueParser;

use super::{Config, DEFAULT_ADMIN, DEFAULT_DATA, DEFAULT_FILE, DEFAULT_LISTEN, file};
use crate::{
    Tls,
    cli::{Failure, logs::LogFormat},
    config::Origins,
};

#[derive(clap::Args, Default)]
pub struct Flags {
    #[arg(long, env = "POSTINO_CONFIG", value_name = "FILE", help = help("The TOML file of settings", DEFAULT_FILE))]
    config: Option<PathBuf>,

    #[arg(long, env = "POSTINO_DATA", value_name = "DIR", help = help("The folder that messages are kept in", DEFAULT_DATA))]
    data: Option<PathBuf>,

    /// Keep messages in PostgreSQL instead, and stand by while another broker serves from there
    #[arg(
        long,
        env = "POSTINO_STORE",
        hide_env_values = true,
        value_name = "postgres://USER@HOST/DATABASE",
        conflicts_with = "data"
    )]
    store: Option<String>,

    #[arg(long, env = "POSTINO_LISTEN", value_name = "ADDR", value_delimiter = ',', help = help("Where clients connect, with ssl:// for TLS; repeatable", DEFAULT_LISTEN))]
    listen: Option<Vec<String>>,

    #[arg(long, env = "POSTINO_ADMIN", value_name = "ADDR", help = help("Where the console and the API are, with https:// for TLS", DEFAULT_ADMIN))]
    admin: Option<String>,

    /// The host names that the console and the API answer to, beside localhost and addresses
    #[arg(long, env = "POSTINO_ADMIN_HOSTS", value_name = "NAME", value_delimiter = ',', value_parser = file::host_name)]
    admin_hosts: Option<Vec<String>>,

    /// Let clients in without a login, with this role; `admin` may do everything
    #[arg(long, env = "POSTINO_ANONYMOUS", value_name = "ROLE", value_delimiter = ',')]
    anonymous: Option<Vec<String>>,

    /// The broker's certificate, in PEM format
    #[arg(long, env = "POSTINO_TLS_CERTIFICATE", value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,

    /// Its private key
    #[arg(long, env = "POSTINO_TLS_KEY", value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,

    #[arg(long, env = "POSTINO_AUTO_CREATE", value_name = "BOOL", value_parser = BoolishValueParser::new(), help = help("Make queues and topics on first use", "true"))]
    auto_create: Option<bool>,

    #[arg(long, env = "POSTINO_WEBSOCKET_ORIGINS", value_name = "ORIGIN", value_delimiter = ',', help = help("The web pages that may connect, such as https://example.com", "those on loopback"))]
    websocket_origins: Option<Vec<String>>,

    #[arg(long, env = "POSTINO_THREADS", value_name = "N", help = help("The threads that serve clients", "one for every two cores"))]
    threads: Option<NonZeroU8>,

    /// One key of [limits], such as memory_bytes=512MiB; repeatable
    #[arg(long, env = "POSTINO_LIMIT", value_name = "KEY=VALUE", value_delimiter = ',')]
    limit: Vec<String>,

    #[arg(long, env = "POSTINO_LOG_FORMAT", value_name = "FORMAT", help = help("How logs are written", "text"))]
    log_format: Option<LogFormat>,
}

/// A default of clap's own would override the file.
fn help(text: &str, default: &str) -> String {
    format!("{text} [default: {default}]")
}

impl Flags {
    /// For a command that takes only these two.
    pub fn of_store(config: Option<PathBuf>, data: Option<PathBuf>) -> Self {
        Self { config, data, ..Self::default() }
    }

    /// The file that is read, or that would be if it existed.
    pub fn file(&self) -> &Path {
        self.config.as_deref().unwrap_or(DEFAULT_FILE.as_ref())
    }

    /// The flags and variables, over the file, over the defaults. Once the default file has been
    /// found, it must be there as if it had been named.
    pub fn read(&mut self) -> Result<Config, Failure> {
        if self.file().symlink_metadata().is_ok() {
            self.config = Some(self.file().into());
        }
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        replace(&mut config.data, &self.data);
        config.store.take_if(|_| self.data.is_some());
        config.store = self.store.clone().map(Into::into).or(config.store);
        replace(&mut config.listen, &self.listen);
        replace(&mut config.admin, &self.admin);
        replace(&mut config.admin_hosts, &self.admin_hosts);
        replace(&mut config.access.anonymous, &self.anonymous);
        replace(&mut config.auto_create, &self.auto_create);
        config.threads = self.threads.or(config.threads);
        replace(&mut config.log_format, &self.log_format);
        if let Some(origins) = &self.websocket_origins {
            config.websocket_origins = Origins::only(origins)?;
        }
        if let Some((certificate, key)) = self.tls_certificate.clone().zip(self.tls_key.clone()) {
            config.tls = Some(match config.tls {
                Some(tls) => Tls { certificate, key, ..tls },
                None => Tls::new(certificate, key),
            });
        }
        for limit in &self.limit {
            config.limits = file::set_limit(config.limits, limit)
                .map_err(|problem| format!("--limit {limit:?}: {problem}"))?;
        }
        Ok(config)
    }
}

fn replace<T: Clone>(setting: &mut T, flag: &Option<T>) {
    flag.iter().for_each(|value| setting.clone_from(value));
}
