//! The `postino` command.

mod config;
mod logs;
mod operate;
mod reload;
mod serve;
mod store;
mod stress;
mod user;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

use self::logs::LogFormat;

/// A JMS message broker that runs in place of ActiveMQ.
#[derive(Parser)]
#[command(version)]
enum Command {
    Serve(serve::Serve),
    #[command(flatten)]
    Operate(Box<operate::Operate>),
    Config(config::Show),
    User(user::User),
    Store(store::Store),
    Stress(stress::Stress),
}

/// Why a command failed, as one line.
type Failure = Box<dyn std::error::Error>;

/// Runs the command that the process was started with.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> ExitCode {
    let command = Command::parse();
    match command {
        // Its configuration says how.
        Command::Serve(_) => {}
        // A stress run's clients would warn of each connection that it drops.
        Command::Stress(_) => logs::start("error", LogFormat::Text),
        _ => logs::start(logs::USUAL, LogFormat::Text),
    }
    let outcome = match command {
        Command::Serve(serve) => serve.run().await,
        Command::Config(config) => config.run(),
        Command::User(user) => user.run(),
        Command::Store(store) => store.run().await,
        Command::Operate(operate) => operate::run(operate).await,
        Command::Stress(stress) => stress.run().await,
    };
    outcome.unwrap_or_else(|failure| {
        let _ = writeln!(io::stderr(), "postino: {}", operate::escaped_lines(&failure.to_string()));
        ExitCode::FAILURE
    })
}
