//! What `postino serve` runs on, and `postino config`, which shows it.

mod access;
mod file;
mod flags;
mod hints;
mod show;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeSet,
    fs,
    io::{self, Write},
    num::NonZeroU8,
    path::{Path, PathBuf},
    process::ExitCode,
};

pub use self::flags::Flags;
use super::{Failure, logs::LogFormat};
use crate::{
    Broker, BrokerBuilder, Destination, DurableSubscription, Limits, Policy, Tls,
    config::{Access, Origins},
    store::postgres::Url,
};

pub const DEFAULT_FILE: &str = "postino.toml";
pub const DEFAULT_DATA: &str = "postino-data";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:61616";
pub const DEFAULT_ADMIN: &str = "127.0.0.1:8161";

const RELOADED: [&str; 9] = [
    "anonymous",
    "auto_create",
    "queues",
    "topics",
    "tls",
    "policy",
    "subscription",
    "role",
    "user",
];

/// The settings in force, wherever each came from.
#[derive(Debug, PartialEq)]
pub struct Config {
    pub data: PathBuf,
    /// Takes the place of `data`.
    pub store: Option<Url>,
    pub listen: Vec<String>,
    pub admin: String,
    pub admin_hosts: Vec<String>,
    pub threads: Option<NonZeroU8>,
    pub limits: Limits,
    pub policies: Vec<(Destination, Policy)>,
    pub log_format: LogFormat,
    pub access: Access,
    pub tls: Option<Tls>,
    pub websocket_origins: Origins,
    pub auto_create: bool,
    pub destinations: Vec<Destination>,
    pub subscriptions: Vec<DurableSubscription>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data: DEFAULT_DATA.into(),
            store: None,
            listen: vec![DEFAULT_LISTEN.into()],
            admin: DEFAULT_ADMIN.into(),
            admin_hosts: Vec::new(),
            threads: None,
            limits: Limits::default(),
            policies: Vec::new(),
            log_format: LogFormat::Text,
            access: Access::default(),
            tls: None,
            websocket_origins: Origins::default(),
            auto_create: true,
            destinations: Vec::new(),
            subscriptions: Vec::new(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the configuration file {0:?}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{}, line {line}: {problem}", path.display())]
    Mistake { path: PathBuf, line: usize, problem: String },
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(&read_text(path)?, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        file::parse(text, path.parent().unwrap_or(path)).map_err(|file::Mistake { at, problem }| {
            let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
            let hint = text.lines().nth(line - 1).and_then(hints::look_alike);
            let problem = hint.into_iter().fold(problem, |it, hint| format!("{it}; {hint}"));
            ConfigError::Mistake { path: path.into(), line, problem }
        })
    }

    pub fn builder(&self) -> BrokerBuilder {
        let Access { users, roles, anonymous } = self.access.clone();
        let mut all = Broker::builder().data(&self.data).admin(&self.admin);
        all = all.limits(self.limits.clone()).auto_create(self.auto_create);
        all = self.store.iter().cloned().fold(all, BrokerBuilder::postgres);
        all =
            self.websocket_origins.listed().into_iter().fold(all, BrokerBuilder::websocket_origins);
        all = self.admin_hosts.iter().fold(all, BrokerBuilder::admin_host);
        all = self.threads.into_iter().fold(all, BrokerBuilder::threads);
        all = self.listen.iter().fold(all, BrokerBuilder::listen);
        all = self.tls.iter().cloned().fold(all, BrokerBuilder::tls);
        all = self.policies.iter().cloned().fold(all, |all, (to, policy)| all.policy(to, policy));
        all = self.destinations.iter().cloned().fold(all, BrokerBuilder::declare);
        all = self.subscriptions.iter().cloned().fold(all, BrokerBuilder::declare_subscription);
        all = users.into_iter().fold(all, |all, (name, user)| all.user(name, user));
        all = roles.into_iter().fold(all, |all, (name, role)| all.role(name, role));
        anonymous.into_iter().fold(all, BrokerBuilder::anonymous)
    }

    /// The keys that differ from those that the broker `started` with, and that no reload changes.
    pub fn needing_restart(&self, started: &Self) -> BTreeSet<String> {
        let [new, old] = [self, started].map(show::document);
        let [in_new, in_old] = [&new, &old].map(|all| |key| all.get(key).map(ToString::to_string));
        let keys = new.iter().chain(old.iter()).map(|(key, _)| key);
        keys.filter(|key| !RELOADED.contains(key) && in_new(key) != in_old(key))
            .map(Into::into)
            .collect()
    }
}

pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    fs::read_to_string(path).map_err(|cause| ConfigError::Unreadable(path.into(), cause))
}

/// Checks the configuration, and prints the settings that `serve` would run on, but no secrets.
#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    flags: Flags,
}

impl Show {
    pub fn run(mut self) -> Result<ExitCode, Failure> {
        let config = self.flags.read()?;
        config.builder().check()?;
        write!(io::stdout(), "{}", show::document(&config))?;
        Ok(ExitCode::SUCCESS)
    }
}
