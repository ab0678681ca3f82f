//! What `postino serve` runs on.

mod file;
#[cfg(test)]
mod tests;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{Broker, BrokerBuilder, Destination, Limits, Policy};

pub const DEFAULT_DATA: &str = "postino-data";
pub const DEFAULT_LISTEN: &str = "127.0.0.1:61616";
pub const DEFAULT_ADMIN: &str = "127.0.0.1:8161";

/// The settings in force, wherever each came from.
#[derive(Debug, PartialEq)]
pub struct Config {
    pub data: PathBuf,
    pub listen: Vec<String>,
    pub admin: String,
    pub limits: Limits,
    pub policies: Vec<(Destination, Policy)>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data: DEFAULT_DATA.into(),
            listen: vec![DEFAULT_LISTEN.into()],
            admin: DEFAULT_ADMIN.into(),
            limits: Limits::default(),
            policies: Vec::new(),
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
        let text = fs::read_to_string(path);
        Self::parse(&text.map_err(|cause| ConfigError::Unreadable(path.into(), cause))?, path)
    }

    fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        file::parse(text, path.parent().unwrap_or(path)).map_err(|file::Mistake { at, problem }| {
            let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
            ConfigError::Mistake { path: path.into(), line, problem }
        })
    }

    pub fn builder(self) -> BrokerBuilder {
        let builder = Broker::builder().data(self.data).admin(self.admin).limits(self.limits);
        let builder = self.listen.into_iter().fold(builder, BrokerBuilder::listen);
        self.policies.into_iter().fold(builder, |builder, (to, policy)| builder.policy(to, policy))
    }
}
