//! The `postino` command.

mod config;
mod serve;
mod store;
mod stress;

use std::{io::IsTerminal, process::ExitCode};

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// A JMS message broker that runs in place of ActiveMQ.
#[derive(Parser)]
#[command(version)]
enum Command {
    Serve(serve::Serve),
    Store(store::Store),
    Stress(stress::Stress),
}

/// Why a command failed, as one line.
type Failure = Box<dyn std::error::Error>;

/// Runs the command that the process was started with.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let command = Command::parse();
    // A stress run's clients would warn of each connection that it drops.
    let level = if matches!(command, Command::Stress(_)) { "error" } else { "warn,postino=info" };
    let filter = EnvFilter::try_from_env("POSTINO_LOG").unwrap_or_else(|_| level.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    logs.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    let outcome = match command {
        Command::Serve(serve) => serve.run().await,
        Command::Store(store) => store.run(),
        Command::Stress(stress) => stress.run().await,
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("postino: {failure}");
        ExitCode::FAILURE
    })
}
