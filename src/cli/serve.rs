//! `postino serve`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use tokio::signal::unix::{SignalKind, signal};

use super::Failure;
use crate::{Broker, BrokerBuilder};

/// Runs the broker until SIGTERM or Ctrl-C.
#[derive(clap::Args)]
pub struct Serve {
    /// The folder that messages are kept in; it is made if need be.
    #[arg(long, value_name = "DIR", default_value = "postino-data")]
    data: PathBuf,

    /// Where clients connect; may be given more than once.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:61616")]
    listen: Vec<String>,

    /// Where health checks and counters are served over HTTP.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8161")]
    admin: String,
}

impl Serve {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let builder = Broker::builder().data(self.data).admin(self.admin);
        let broker = self.listen.into_iter().fold(builder, BrokerBuilder::listen).start().await?;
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
