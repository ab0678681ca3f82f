//! `postino import activemq`.

use std::{
    collections::BTreeSet,
    env, fs,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::Failure;
use crate::{
    client::{self, ConnectOptions, Trust},
    command::Holder,
    import::{Address, Error, Outcome, Target},
    message::{Destination, Text},
};

/// A browser of ActiveMQ's may stop at this depth.
const BROWSED: u64 = 400;

/// Moves a running ActiveMQ's queues into a running postino.
///
/// A message leaves ActiveMQ only once it is stored in postino. If the import is cut off, run it
/// again: nothing is lost or doubled. The status is 1 if anything that was asked for stays behind.
#[derive(clap::Args)]
pub struct ActiveMq {
    /// ActiveMQ's OpenWire address, as tcp://host:port or ssl://host:port.
    #[arg(value_name = "URL")]
    from: String,

    /// The user in ActiveMQ, whose password is in ACTIVEMQ_PASSWORD.
    #[arg(long, value_name = "NAME")]
    activemq_user: Option<String>,

    /// A PEM file with the authority behind ActiveMQ's certificate, instead of the system's.
    #[arg(long, value_name = "FILE")]
    activemq_ca: Option<PathBuf>,

    /// postino's address for clients.
    #[arg(long, value_name = "URL", default_value = "tcp://127.0.0.1:61616")]
    to: String,

    /// The user in postino, whose password is in POSTINO_PASSWORD.
    #[arg(long, env = "POSTINO_USER", value_name = "NAME")]
    user: Option<String>,

    /// A PEM file with the authority behind postino's certificate, instead of the system's.
    #[arg(long, env = "POSTINO_CA", value_name = "FILE")]
    ca: Option<PathBuf>,

    /// Only this queue, or those that a pattern such as 'orders.>' covers. May be repeated.
    #[arg(long = "queue", value_name = "NAME")]
    queues: Vec<String>,

    /// This durable subscription too. May be repeated.
    #[arg(long = "subscription", value_name = "CLIENT_ID:NAME")]
    subscriptions: Vec<String>,

    /// Every durable subscription too.
    #[arg(long, conflicts_with = "subscriptions")]
    all_subscriptions: bool,

    /// Says what would move, and moves nothing.
    #[arg(long)]
    dry_run: bool,
}

/// What stays in ActiveMQ.
#[derive(Default)]
struct Left {
    problems: Vec<String>,
    /// Of what was not asked for, or cannot be known.
    notes: Vec<String>,
}

impl ActiveMq {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let source = self.source()?;
        source.check().await?;
        let target = Target::connect(self.options()?, &self.to, &source, self.dry_run).await?;
        let mut left = Left::default();
        let mut holders = self.choose_queues(&source, &mut left).await?;
        holders.extend(self.choose_subscriptions(&source, &mut left).await);
        let (mut out, mut total) = (io::stdout(), 0);
        let verb = if self.dry_run { "would move" } else { "moved" };
        for (place, holder) in holders.iter().enumerate() {
            let name = holder.to_string().escape_debug().to_string();
            let style = ProgressStyle::with_template("{human_pos:>10}  {msg}, {elapsed}")?;
            let bar = ProgressBar::no_length().with_style(style);
            bar.set_message(format!("{name} ({} of {})", place + 1, holders.len()));
            let outcome = target.take(&source, holder, |count| bar.inc(count)).await;
            bar.finish_and_clear();
            writeln!(out, "{:>10}  {name}", self.count(holder, outcome.moved))?;
            total += outcome.moved;
            left.add(holder, &outcome);
            if let Some(error) = outcome.error.filter(Error::is_fatal) {
                left.write(&mut out)?;
                return Err(format!("{error}; run the import again to go on").into());
            }
        }
        target.close().await?;
        if self.queues.is_empty() {
            left.add_unreachable(&source).await;
        }
        writeln!(out, "{total:>10}  {verb} in all")?;
        left.write(&mut out)?;
        Ok(if left.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn source(&self) -> Result<Address, Failure> {
        let authority = client::address(&self.from).ok_or(
            "write ActiveMQ's address as tcp://host:port or ssl://host:port, with no options",
        )?;
        let trust = Trust { authorities: read(&self.activemq_ca)?, ..Trust::default() };
        let tls = authority.starts_with("ssl://").then(|| trust.connector()).transpose()?;
        let (user, password) = login(&self.activemq_user, "ACTIVEMQ_PASSWORD")?.unzip();
        Ok(Address { authority, tls, user, password: password.map(Into::into) })
    }

    fn options(&self) -> Result<ConnectOptions, Failure> {
        let mut options = ConnectOptions::new();
        if let Some((user, password)) = login(&self.user, "POSTINO_PASSWORD")? {
            options = options.user(user, password);
        }
        Ok(read(&self.ca)?.into_iter().fold(options, ConnectOptions::trust))
    }

    fn count(&self, holder: &Holder, moved: u64) -> String {
        match moved {
            _ if self.dry_run && holder.subscriber.is_some() => "?".into(),
            BROWSED.. if self.dry_run => format!("{moved}+"),
            _ => moved.to_string(),
        }
    }

    async fn choose_queues(
        &self,
        source: &Address,
        left: &mut Left,
    ) -> Result<Vec<Holder>, Failure> {
        let wanted = self.queues.iter().map(|name| name.strip_prefix("queue://").unwrap_or(name));
        let wanted: Vec<_> = wanted.flat_map(|name| Destination::queue(name).members()).collect();
        let are_named = !wanted.is_empty() && !wanted.iter().any(Destination::is_pattern);
        let all = match source.queues().await {
            Ok(Some(all)) => all,
            Ok(None) | Err(Error::Refused(_)) if are_named => wanted.iter().cloned().collect(),
            unlisted => {
                let cause =
                    unlisted.err().map_or("its advisories are off".into(), |it| it.to_string());
                return Err(format!(
                    "ActiveMQ does not list its queues ({cause}): name each with --queue"
                )
                .into());
            }
        };
        let absent = wanted.iter().filter(|name| !all.iter().any(|queue| name.covers(queue)));
        left.problems.extend(absent.map(|name| format!("{name}: ActiveMQ has no such queue")));
        let is_wanted = |queue: &_| wanted.is_empty() || wanted.iter().any(|it| it.covers(queue));
        let chosen = all.into_iter().filter(is_wanted);
        Ok(chosen.map(|destination| Holder { destination, subscriber: None }).collect())
    }

    async fn choose_subscriptions(&self, source: &Address, left: &mut Left) -> Vec<Holder> {
        let is_asked = self.all_subscriptions || !self.subscriptions.is_empty();
        if !is_asked && !self.queues.is_empty() {
            return Vec::new();
        }
        let all = match source.subscriptions().await {
            Ok(Some(all)) => all,
            unlisted => {
                let cause =
                    unlisted.err().map_or("it needs 5.14 or later".into(), |it| it.to_string());
                let list = if is_asked { &mut left.problems } else { &mut left.notes };
                list.push(format!("durable subscriptions: ActiveMQ does not list them ({cause})"));
                return Vec::new();
            }
        };
        let key = |it: &Holder| it.subscriber.as_ref().map(ToString::to_string).unwrap_or_default();
        let known: BTreeSet<_> = all.iter().map(key).collect();
        let absent = self.subscriptions.iter().filter(|name| !known.contains(*name));
        left.problems
            .extend(absent.map(|name| format!("{name}: ActiveMQ has no such subscription")));
        let (chosen, others): (Vec<_>, Vec<_>) = all
            .into_iter()
            .partition(|it| self.all_subscriptions || self.subscriptions.contains(&key(it)));
        left.notes.extend(others.iter().map(|it| format!("{it}: name it with --subscription")));
        chosen
    }
}

/// The password comes from the environment, since others can read a command line.
fn login(user: &Option<String>, variable: &str) -> Result<Option<(Text, Text)>, Failure> {
    let Some(user) = user.as_deref() else { return Ok(None) };
    let password =
        env::var(variable).map_err(|_| format!("put {user}'s password in {variable}"))?;
    Ok(Some((user.into(), password.into())))
}

fn read(file: &Option<PathBuf>) -> Result<Option<Vec<u8>>, Failure> {
    let read = |file| fs::read(file).map_err(|error| format!("cannot read {file:?}: {error}"));
    Ok(file.as_ref().map(read).transpose()?)
}

impl Left {
    fn add(&mut self, holder: &Holder, outcome: &Outcome) {
        let Outcome { refused, withheld, error, .. } = outcome;
        self.problems
            .extend(refused.iter().map(|(id, reason)| format!("{holder}: {id}: {reason}")));
        if *withheld > 0 {
            self.problems.push(format!(
                "{holder}: ActiveMQ shows {withheld} more, but does not hand them over: \
                 stop the queue's other consumers, and run again"
            ));
        }
        self.problems.extend(error.iter().map(|error| format!("{holder}: {error}")));
    }

    /// Adds the messages that are in no queue yet.
    async fn add_unreachable(&mut self, source: &Address) {
        for (what, count, advice) in [
            ("scheduled messages", source.scheduled().await, "once they have fallen due"),
            ("prepared XA branches", source.prepared().await, "once they are resolved"),
        ] {
            match count {
                Ok(0) => {}
                Ok(count) => self.problems.push(format!("{what}: {count}; run again {advice}")),
                Err(error) => self.notes.push(format!("{what}, if there are any ({error})")),
            }
        }
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        if !self.problems.is_empty() || !self.notes.is_empty() {
            writeln!(out, "Left in ActiveMQ:")?;
        }
        let printable = |line: &String| line.replace(char::is_control, "\u{FFFD}");
        self.problems
            .iter()
            .chain(&self.notes)
            .try_for_each(|it| writeln!(out, "  {}", printable(it)))
    }
}
