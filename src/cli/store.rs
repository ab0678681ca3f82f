//! `postino store`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use super::{Failure, config::Flags};
use crate::store::{
    Definition, check_folder,
    copy::{Copied, Location, copy},
    rocks::salvage::{self, Holding, REFUGE, Report},
};

/// Checks, salvages or copies a store that no broker is using.
#[derive(clap::Args)]
pub struct Store {
    /// The broker's data folder [default: the one that `serve` would use]
    #[arg(long, global = true, env = "POSTINO_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// The TOML file of settings [default: postino.toml]
    #[arg(long, global = true, env = "POSTINO_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(subcommand)]
    task: Task,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Reads every record, and fails if any is damaged.
    Check,
    /// Copies all that can be read into a new data folder.
    Salvage {
        /// A new or empty folder.
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
    /// Moves a broker's whole state between data folders and PostgreSQL, and verifies the copy.
    Copy {
        /// A data folder, or postgres://USER@HOST/DATABASE [default: what `serve` would use]
        #[arg(long, value_name = "STORE")]
        from: Option<String>,

        /// A new folder, or a database that no broker has used.
        #[arg(long, value_name = "STORE")]
        to: String,
    },
}

impl Store {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let to = match &self.task {
            Task::Check => None,
            Task::Salvage { to } => Some(to.as_path()),
            Task::Copy { from, to } => {
                let from = from.clone().map_or_else(|| self.location(), |it| Ok(it.into()))?;
                return run_copy(from, to.clone().into()).await;
            }
        };
        let Location::Folder(data) = self.location()? else {
            return Err("the configuration names a database: give a data folder with --data".into());
        };
        let report = salvage::examine(&data, to)?;
        let (mut out, data) = (io::stdout().lock(), data.display());
        let is_whole = report.problems.is_empty();
        writeln!(out, "{data} is {}", if is_whole { "whole" } else { "damaged" })?;
        describe(&mut out, &report)?;
        match to.map(|to| to.display()) {
            Some(to) => writeln!(out, "What can be read is in {to}: postino serve --data {to}")?,
            None if is_whole => {}
            None => {
                writeln!(
                    out,
                    "To copy out the rest: postino store salvage --data {data} --to DIR"
                )?;
                return Ok(ExitCode::FAILURE);
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn location(&self) -> Result<Location, Failure> {
        let config = Flags::of_store(self.config.clone(), self.data.clone()).read()?;
        check_folder(&config.data)?;
        Ok(config.store.map_or(Location::Folder(config.data), Location::Database))
    }
}

async fn run_copy(from: Location, to: Location) -> Result<ExitCode, Failure> {
    let Copied { backlogs, messages, schedules, branches } = copy(&from, &to).await?;
    let mut out = io::stdout().lock();
    writeln!(out, "{to} is a verified copy of {from}")?;
    writeln!(out, "  messages   {messages} in {backlogs} queues and subscriptions")?;
    writeln!(out, "  scheduled  {schedules}")?;
    writeln!(out, "  prepared   {branches}")?;
    writeln!(out, "Serve only one of the two from now on.")?;
    Ok(ExitCode::SUCCESS)
}

fn describe(out: &mut impl Write, report: &Report) -> io::Result<()> {
    report.problems.iter().try_for_each(|problem| writeln!(out, "  problem    {problem}"))?;
    for Holding { definition, missing, .. } in report.backlogs.iter().filter(|it| it.missing > 0) {
        let name = match definition {
            Definition::Queue(queue) => queue.to_string(),
            Definition::Subscription(it) => format!("subscription {} to {}", it.name, it.topic),
        };
        writeln!(out, "  missing    {missing} from {}", name.escape_debug())?;
    }
    let messages: u64 = report.backlogs.iter().map(|it| it.readable).sum();
    writeln!(out, "  messages   {messages} in {} queues and subscriptions", report.backlogs.len())?;
    writeln!(out, "  scheduled  {}", report.schedules)?;
    writeln!(out, "  prepared   {}", report.branches)?;
    if report.homeless > 0 {
        writeln!(out, "  homeless   {}, for the queue {REFUGE}", report.homeless)?;
    }
    Ok(())
}
