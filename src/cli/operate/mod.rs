//! The commands that operators run against a broker. They are clients of its HTTP API.

mod activemq;
mod api;
mod backup;
mod batch;
mod branches;
mod destinations;
mod export;
mod failure;
mod files;
mod import;
mod interrupt;
mod listings;
mod login;
mod manual;
mod messages;
mod picking;
mod receive;
mod send;
mod table;
mod target;
mod terminal;
mod text;

use std::process::ExitCode;

use self::{
    api::{Api, Remote},
    failure::Result,
    terminal::Out,
};
pub use self::{files::as_text, text::escaped_lines};

#[derive(clap::Subcommand)]
pub enum Operate {
    /// Shows the broker at a glance.
    #[command(after_help = examples(&["status", "status --url https://mq.example:8161 --user anna"]))]
    Status(Call<listings::Status>),

    /// Lists queues and topics, with their counters.
    #[command(after_help = examples(&["destinations", "destinations --sort waiting --limit 10"]))]
    Destinations(Call<listings::Destinations>),

    /// Lists durable and shared subscriptions.
    #[command(after_help = examples(&["subscriptions", "subscriptions --topic news"]))]
    Subscriptions(Call<listings::Subscriptions>),

    /// Lists the clients that are connected.
    #[command(after_help = examples(&["connections", "connections billing --json"]))]
    Connections(Call<listings::Connections>),

    /// Shows one queue, topic or subscription, with its consumers.
    #[command(after_help = examples(&["show orders", "show --subscription audit --client-id lab"]))]
    Show(Call<listings::Show>),

    /// Says why messages are not moving.
    #[command(after_help = examples(&["why orders", "why orders ID:shop-1:1:1:7"]))]
    Why(Call<listings::Why>),

    /// Creates a queue, a topic or a durable subscription.
    #[command(after_help = examples(&[
        "create orders",
        "create topic://news",
        "create --subscription audit --client-id lab --topic news",
    ]))]
    Create(Call<destinations::Create>),

    /// Deletes a queue, a topic or a subscription, with its messages.
    #[command(after_help = examples(&["delete orders", "delete --subscription audit --yes"]))]
    Delete(Call<destinations::Delete>),

    /// Stops delivery until `resume`. Sends go on.
    #[command(after_help = examples(&["pause orders", "pause topic://news"]))]
    Pause(Call<destinations::Pause>),

    /// Starts delivery again.
    #[command(after_help = examples(&["resume orders"]))]
    Resume(Call<destinations::Resume>),

    /// Closes a client's connection.
    #[command(after_help = examples(&["disconnect ID:shop-41237-1:1"]))]
    Disconnect(Call<destinations::Disconnect>),

    /// Sends messages from the arguments, a file or stdin.
    #[command(after_help = examples(&[
        "send orders 'two espressos' -p country=IT -p cups:int=2",
        "send topic://news --file photo.jpg --bytes",
        "send orders --lines < orders.txt",
    ]))]
    Send(Call<send::Sending>),

    /// Consumes messages and prints them.
    #[command(after_help = examples(&[
        "receive orders",
        "receive orders --count 10 --wait 5s --selector \"country = 'IT'\"",
        "receive orders --all --json > orders.jsonl",
    ]))]
    Receive(Call<receive::Receive>),

    /// Shows messages without consuming them.
    #[command(after_help = examples(&["browse orders", "browse orders --full --selector 'cups > 1'"]))]
    Browse(Call<messages::Browse>),

    /// Shows messages as they arrive, without consuming them.
    #[command(after_help = examples(&["tail orders", "tail topic://news --count 1 --json"]))]
    Tail(Call<messages::Tail>),

    /// Deletes waiting messages.
    #[command(after_help = examples(&["purge orders", "purge orders --selector 'cups = 0' --yes"]))]
    Purge(Call<picking::Purge>),

    /// Moves waiting messages to the end of another queue.
    #[command(after_help = examples(&["move orders parked --selector \"country = 'FR'\""]))]
    Move(Call<picking::Move>),

    /// Sends dead letters back to where they came from.
    #[command(after_help = examples(&["retry", "retry DLQ.orders --id ID:shop-1:1:1:7"]))]
    Retry(Call<picking::Retry>),

    /// Lists scheduled messages.
    #[command(after_help = examples(&["schedules", "schedules reminders --full"]))]
    Schedules(Call<messages::Schedules>),

    /// Cancels scheduled messages.
    #[command(after_help = examples(&["cancel reminders", "cancel --id ID:shop-1:1:1:7", "cancel --all"]))]
    Cancel(Call<picking::Cancel>),

    /// Lists the XA branches that are prepared and in doubt.
    #[command(after_help = examples(&["branches"]))]
    Branches(Call<branches::Branches>),

    /// Commits or rolls back an XA branch whose transaction manager never will.
    #[command(after_help = examples(&["resolve 1:6f72646572:01 --rollback"]))]
    Resolve(Call<branches::Resolve>),

    /// Writes messages as JSON lines, without consuming them.
    #[command(after_help = examples(&["export orders orders.jsonl", "export orders | gzip > orders.gz"]))]
    Export(Call<export::Export>),

    /// Brings messages in from a file of JSON lines, or from ActiveMQ.
    #[command(after_help = examples(&[
        "import orders.jsonl",
        "import orders.jsonl --to replayed",
        "import activemq tcp://old-broker:61616 --dry-run",
    ]))]
    Import(Box<import::Import>),

    /// Saves a consistent copy of a running broker's data.
    #[command(after_help = examples(&["backup monday.tar", "backup - | zstd > monday.tar.zst"]))]
    Backup(Call<backup::Backup>),

    /// Unpacks a backup into a new data folder, and checks it.
    #[command(after_help = examples(&["restore monday.tar --data /srv/postino-data"]))]
    Restore(backup::Restore),

    /// Prints a script that completes these commands in a shell.
    #[command(after_help = examples(&["completions bash > /etc/bash_completion.d/postino"]))]
    Completions(manual::Completions),

    /// Writes the manual pages into a folder.
    #[command(hide = true)]
    Man(manual::Man),
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".into(), |text, line| format!("{text}\n  postino {line}"))
}

/// A command that needs a running broker.
pub trait Task: clap::Args {
    fn run(self, api: &Api, out: &mut Out) -> Result;
}

#[derive(clap::Args)]
pub struct Call<T: Task> {
    #[command(flatten)]
    task: T,

    /// Prints JSON, for scripts.
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    remote: Remote,
}

impl<T: Task> Call<T> {
    pub fn run(self) -> Result {
        let api = Api::new(self.remote)?;
        Out::with(self.json, |out| self.task.run(&api, out))
    }
}

/// The commands block, so they leave the runtime's thread to signals and the client's socket.
pub async fn run(command: Box<Operate>) -> Result<ExitCode, super::Failure> {
    let outcome = tokio::task::spawn_blocking(|| command.run()).await?;
    Ok(outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS))
}

impl Operate {
    fn run(self) -> Result {
        match self {
            Self::Status(call) => call.run(),
            Self::Destinations(call) => call.run(),
            Self::Subscriptions(call) => call.run(),
            Self::Connections(call) => call.run(),
            Self::Show(call) => call.run(),
            Self::Why(call) => call.run(),
            Self::Create(call) => call.run(),
            Self::Delete(call) => call.run(),
            Self::Pause(call) => call.run(),
            Self::Resume(call) => call.run(),
            Self::Disconnect(call) => call.run(),
            Self::Send(call) => call.run(),
            Self::Receive(call) => call.run(),
            Self::Browse(call) => call.run(),
            Self::Tail(call) => call.run(),
            Self::Purge(call) => call.run(),
            Self::Move(call) => call.run(),
            Self::Retry(call) => call.run(),
            Self::Schedules(call) => call.run(),
            Self::Cancel(call) => call.run(),
            Self::Branches(call) => call.run(),
            Self::Resolve(call) => call.run(),
            Self::Export(call) => call.run(),
            Self::Import(import) => import.run(),
            Self::Backup(call) => call.run(),
            Self::Restore(restore) => restore.run(),
            Self::Completions(completions) => completions.run(),
            Self::Man(man) => man.run(),
        }
    }
}
