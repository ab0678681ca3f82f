//! Logs, on stderr.

use std::io::{IsTerminal, stderr};

use serde::{Deserialize, Serialize};
use tracing_subscriber::EnvFilter;

pub const USUAL: &str = "warn,postino=info";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

/// `POSTINO_LOG` replaces the `filter`.
pub fn start(filter: &str, format: LogFormat) {
    let filter = EnvFilter::try_from_env("POSTINO_LOG").unwrap_or_else(|_| filter.into());
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(stderr);
    match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}
