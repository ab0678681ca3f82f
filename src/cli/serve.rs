//! `postino serve`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Failure,
    config::{Config, DEFAULT_ADMIN, DEFAULT_DATA, DEFAULT_LISTEN},
};
use crate::Broker;

/// Runs the broker until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Serve {
    /// A TOML file of settings, limits and policies; the other flags override it.
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[arg(long, value_name = "DIR", help = help("The folder that messages are kept in", DEFAULT_DATA))]
    data: Option<PathBuf>,

    #[arg(long, value_name = "ADDR", help = help("Where clients connect; repeatable", DEFAULT_LISTEN))]
    listen: Option<Vec<String>>,

    #[arg(long, value_name = "ADDR", help = help("Where HTTP health checks are served", DEFAULT_ADMIN))]
    admin: Option<String>,
}

/// A default of clap's own would override the file.
fn help(text: &str, default: &str) -> String {
    format!("{text} [default: {default}]")
}

impl Serve {
    /// The flags, over the file, over the defaults.
    fn config(self) -> Result<Config, Failure> {
        let file = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Config {
            data: self.data.unwrap_or(file.data),
            listen: self.listen.unwrap_or(file.listen),
            admin: self.admin.unwrap_or(file.admin),
            ..file
        })
    }

    pub async fn run(self) -> Result<ExitCode, Failure> {
        let config = self.config()?;
        tracing::debug!(?config, "starting");
        allow_many_files();
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let broker = config.builder().start().await?;
        // Nobody may be reading, and that is no reason to stop.
        let _ = announce(&broker);
        let failure = tokio::select! {
            _ = terminate.recv() => None,
            _ = interrupt.recv() => None,
            cause = broker.failure() => Some(cause),
        };
        broker.stop().await;
        failure.map_or(Ok(ExitCode::SUCCESS), |cause| Err(cause.into()))
    }
}

/// The usual soft limit of 1,024 would leave room for few connections.
fn allow_many_files() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

fn announce(broker: &Broker) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "postino {} is ready", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "  data    {}", broker.folder().display())?;
    broker.addresses().iter().try_for_each(|address| writeln!(out, "  listen  tcp://{address}"))?;
    broker
        .admin_address()
        .iter()
        .try_for_each(|address| writeln!(out, "  admin   http://{address}"))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::{Limits, cli::Command};

    #[test]
    fn no_flags_mean_activemqs_ports_on_loopback() {
        let Command::Serve(serve) = Command::parse_from(["postino", "serve"]) else {
            panic!("not serve")
        };
        let expected = Config {
            data: "postino-data".into(),
            listen: vec!["127.0.0.1:61616".into()],
            admin: "127.0.0.1:8161".into(),
            limits: Limits::default(),
            policies: Vec::new(),
        };
        assert_eq!(serve.config().unwrap(), expected);
    }
}
