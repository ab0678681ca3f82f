//! `postino import`, and what it does with a file.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde::de::IgnoredAny;
use serde_json::{error::Category, json};

use super::{
    Call, Task,
    activemq::ActiveMq,
    api::Api,
    batch::Batch,
    failure::{Exit, Failure, Result, cannot},
    files::{self, Lines},
    interrupt::Interrupt,
    login::Login,
    target::not_blank,
    terminal::{Out, Unit, note, progress},
    text::{counted, shortened},
};
use crate::{admin::api::JsonMessage, config::Clock, message::MessageId};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Import {
    #[command(subcommand)]
    source: Option<Source>,

    #[command(flatten)]
    file: Call<ImportFile>,
}

#[derive(clap::Subcommand)]
enum Source {
    /// Moves a running ActiveMQ's queues into a running postino.
    ///
    /// A message leaves ActiveMQ only once it is stored in postino. If the import is cut off, run it
    /// again: nothing is lost or doubled. The status is 1 if anything that was asked for stays behind.
    Activemq {
        #[command(flatten)]
        import: ActiveMq,

        #[command(flatten)]
        login: Login,
    },
}

impl Import {
    pub fn run(self) -> Result {
        match self.source {
            Some(Source::Activemq { import, login }) => import.run(login),
            None => self.file.run(),
        }
    }
}

#[derive(clap::Args)]
struct ImportFile {
    /// As `postino export` writes it; - is stdin.
    #[arg(required = true)]
    file: Option<PathBuf>,

    /// Sends them all here, wherever they were.
    #[arg(long, value_name = "DESTINATION", value_parser = not_blank)]
    to: Option<String>,

    /// Starts here, to go on with an import that was cut off.
    #[arg(long, value_name = "N", default_value_t = 1)]
    from_line: u64,

    /// Only checks the file.
    #[arg(long)]
    check: bool,
}

impl Task for ImportFile {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let path = self.file.as_deref().expect("it is required, but for a subcommand");
        let mut file = rereadable(path)?;
        let start = file.stream_position().map_err(cannot("read", path))?;
        let (count, expired) = self.check(&file).map_err(|it| it.and("nothing was sent"))?;
        if expired > 0 {
            note(format!("The time to live of {} is over.", counted(expired, "message")));
        }
        let (messages, result) = (counted(count, "message"), json!({"count": count}));
        if self.check {
            return out.result(format!("The file is good, with {messages}."), result);
        }
        // A file that has grown since is read only as far as it was checked.
        let end = file.stream_position().map_err(cannot("read", path))?;
        file.seek(SeekFrom::Start(start)).map_err(cannot("read", path))?;
        let mut batch = Batch::new(api, self.from_line);
        self.send(file.take(end - start), count, &mut batch)
            .map_err(|it| resumption(it, &batch))?;
        out.result(
            format!("Imported {}.", counted(batch.sent, "message")),
            json!({"count": batch.sent}),
        )
    }
}

/// What comes through a pipe is kept in a temporary file, so that it too is checked first.
fn rereadable(path: &Path) -> Result<File> {
    let mut file = files::open(path)?;
    if files::length(&file).is_some() {
        return Ok(file);
    }
    let mut copy = || {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file, &mut copy)?;
        copy.rewind().and(Ok(copy))
    };
    copy().map_err(cannot("read", path))
}

fn resumption(failure: Failure, batch: &Batch) -> Failure {
    let next = batch.next_line;
    batch.how_far(failure).and(match batch.doubtful_to {
        None => format!("go on with --from-line {next}"),
        Some(last) => format!(
            "go on with --from-line {} if the message of line {last} has arrived, or else with \
             --from-line {next}",
            last + 1
        ),
    })
}

impl ImportFile {
    /// Returns how many messages there are, and how many of them have expired.
    fn check(&self, file: &File) -> Result<(u64, u64)> {
        let bar = progress("Checking", Unit::Bytes, files::length(file));
        let (mut count, mut expired, now) = (0, 0, Clock::default().now());
        self.each(bar.wrap_read(file), |number, message, _| {
            let message = message.into_message(MessageId::default(), now);
            let message =
                message.map_err(|problem| Exit::Failed.because(problem).at_line(number))?;
            count += 1;
            expired += u64::from(message.is_expired(now));
            Ok(())
        })?;
        Ok((count, expired))
    }

    fn send(&self, file: impl Read, count: u64, batch: &mut Batch) -> Result {
        let (interrupt, bar) =
            (Interrupt::catch()?, progress("Sending", Unit::Messages, Some(count)));
        self.each(file, |number, message, bytes| {
            interrupt.check()?;
            bar.set_position(batch.sent);
            batch.push(number, message, bytes)
        })?;
        batch.flush()
    }

    /// Hands over each line's number, message and length.
    fn each(
        &self,
        file: impl Read,
        mut take: impl FnMut(u64, JsonMessage, usize) -> Result,
    ) -> Result {
        for line in Lines::new(files::as_text(file)) {
            let (number, text) = line?;
            if number >= self.from_line {
                let message = self.parse(&text);
                take(
                    number,
                    message.map_err(|it| Exit::Failed.because(it).at_line(number))?,
                    text.len(),
                )?;
            }
        }
        Ok(())
    }

    fn parse(&self, line: &str) -> Result<JsonMessage, String> {
        const FORM: &str = "each line is one JSON object, as `postino export` and `jq -c` write";
        const BODY: &str = r#"a body has one key, as in {"text": "hello"}"#;
        if line.contains('\0') {
            return Err("it is binary, or UTF-16 with no mark: save the file as UTF-8".into());
        }
        // Serde would take an array as the fields in their order.
        if !line.trim_start().starts_with('{') {
            return Err(format!("it starts with `{}`, but {FORM}", shortened(line.into(), 12)));
        }
        let message: JsonMessage = serde_json::from_str(line).map_err(|error| {
            let problem = error.to_string().replace(" at line 1 column ", " at column ");
            match error.classify() {
                Category::Data => problem,
                Category::Eof => format!("it ends too soon: {FORM}"),
                // This is how serde takes an enum with no key, or with two.
                _ if serde_json::from_str::<IgnoredAny>(line).is_ok() => {
                    format!("{problem}: {BODY}")
                }
                _ => format!("{problem}: {FORM}"),
            }
        })?;
        let destination = self.to.clone().or(message.destination);
        if destination.as_ref().is_none_or(|name| name.trim().is_empty()) {
            return Err("it has no destination: add one, or give --to".into());
        }
        Ok(JsonMessage { destination, ..message })
    }
}
