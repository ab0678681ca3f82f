//! `postino import`.

use std::process::ExitCode;

use super::{Failure, activemq::ActiveMq, operate};

/// Brings messages in from a file of JSON lines, or from ActiveMQ.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(after_help = operate::examples(&[
    "import orders.jsonl",
    "import orders.jsonl --to replayed",
    "import activemq tcp://old-broker:61616 --dry-run",
]))]
pub struct Import {
    #[command(subcommand)]
    source: Option<Source>,

    #[command(flatten)]
    file: operate::ImportFile,
}

#[derive(clap::Subcommand)]
enum Source {
    Activemq(ActiveMq),
}

impl Import {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let Self { source, file } = self;
        match source {
            Some(Source::Activemq(activemq)) => activemq.run().await,
            None => operate::run(|| file.run()).await,
        }
    }
}
