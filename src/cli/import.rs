//! `postino import`.

use std::process::ExitCode;

use super::{Failure, activemq::ActiveMq};

/// Brings messages in from elsewhere.
#[derive(clap::Args)]
pub struct Import {
    #[command(subcommand)]
    source: Source,
}

#[derive(clap::Subcommand)]
enum Source {
    Activemq(ActiveMq),
}

impl Import {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let Source::Activemq(activemq) = self.source;
        activemq.run().await
    }
}
