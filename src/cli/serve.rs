//! `postino serve`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use futures::future::select;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    Failure,
    config::{Config, Flags},
    logs,
    reload::Source,
};
use crate::{Broker, StartError, embed::Address};

/// Runs the broker until SIGTERM or Ctrl-C. SIGHUP reloads the configuration.
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    flags: Flags,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let mut source = Source::new(self.flags);
        let config = source.read()?;
        logs::start(logs::USUAL, config.log_format);
        allow_many_files();
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let mut stop = select(Box::pin(terminate.recv()), Box::pin(interrupt.recv()));
        // A broker that loses its database's lease stands by again.
        loop {
            let broker = tokio::select! {
                started = config.builder().start() => match started {
                    Err(StartError::Deposed(_)) => continue,
                    started => started?,
                },
                _ = &mut stop, if config.store.is_some() => return Ok(ExitCode::SUCCESS),
            };
            source.catch_up(&broker, &config)?;
            // Nobody may be reading, and that is no reason to stop.
            let _ = announce(&broker, &config);
            let failure = tokio::select! {
                _ = &mut stop => None,
                cause = broker.failure() => Some(cause),
                never = source.follow(&broker, &config, &mut hangup) => match never {},
            };
            let stands_by = failure.is_some() && broker.is_deposed();
            broker.stop().await;
            if !stands_by {
                return failure.map_or(Ok(ExitCode::SUCCESS), |cause| Err(cause.into()));
            }
        }
    }
}

/// The usual soft limit of 1,024 would leave room for few connections.
fn allow_many_files() {
    let files = Resource::RLIMIT_NOFILE;
    if let Err(error) = getrlimit(files).and_then(|(_, hard)| setrlimit(files, hard, hard)) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}

fn announce(broker: &Broker, config: &Config) -> io::Result<()> {
    let is_tls = |text| Address::parse(text).is_ok_and(|it| it.is_tls);
    let mut out = io::stdout().lock();
    writeln!(out, "postino {} is ready", env!("CARGO_PKG_VERSION"))?;
    broker
        .folder()
        .iter()
        .try_for_each(|folder| writeln!(out, "  data    {}", folder.display()))?;
    config.store.iter().try_for_each(|url| writeln!(out, "  store   {url}"))?;
    for (address, text) in broker.addresses().iter().zip(&config.listen) {
        writeln!(out, "  listen  {}://{address}", if is_tls(text) { "ssl" } else { "tcp" })?;
    }
    let scheme = if is_tls(&config.admin) { "https" } else { "http" };
    broker.admin_address().map_or(Ok(()), |address| writeln!(out, "  admin   {scheme}://{address}"))
}
