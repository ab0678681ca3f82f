//! `postino import activemq`.

use std::{collections::BTreeSet, path::PathBuf};

use tokio::runtime::Handle;

use super::{
    failure::{Exit, Failure, Result},
    login::{Login, read_pem, with_password},
    terminal::{Out, Unit, progress},
    text::escaped,
};
use crate::{
    client::{self, Trust},
    command::Holder,
    import::{Address, Error, Outcome, Target},
    message::{Destination, Text},
};

/// A browser of ActiveMQ's may stop at this depth.
const BROWSED: u64 = 400;

#[derive(clap::Args)]
pub struct ActiveMq {
    /// ActiveMQ's OpenWire address, as tcp://host:port or ssl://host:port.
    #[arg(value_name = "URL")]
    from: String,

    /// The user in ActiveMQ, whose password is taken from ACTIVEMQ_PASSWORD, or asked for.
    #[arg(long, value_name = "NAME")]
    activemq_user: Option<String>,

    /// A PEM file with the authority behind ActiveMQ's certificate, instead of the system's.
    #[arg(long, value_name = "FILE")]
    activemq_ca: Option<PathBuf>,

    /// postino's address for clients.
    #[arg(long, value_name = "URL", default_value = "tcp://127.0.0.1:61616")]
    to: String,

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

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let exit = match error {
            Error::Target(error) => return error.into(),
            Error::Unreachable(..) => Exit::NoBroker,
            Error::Lost(_) => Exit::CutOff,
            Error::Refused(_) => Exit::Failed,
        };
        exit.because(error)
    }
}

impl ActiveMq {
    pub fn run(self, login: Login) -> Result {
        let (source, options) = (self.source()?, login.read()?.connect_options());
        Out::with(false, |out| {
            Handle::current().block_on(async {
                source.check().await?;
                let target = Target::connect(options, &self.to, &source, self.dry_run).await?;
                self.move_all(&source, target, out).await
            })
        })
    }

    async fn move_all(&self, source: &Address, target: Target, out: &mut Out) -> Result {
        let (mut left, mut total) = (Left::default(), 0);
        let mut holders = self.choose_queues(source, &mut left).await?;
        holders.extend(self.choose_subscriptions(source, &mut left).await);
        for (place, holder) in holders.iter().enumerate() {
            let doing = format!("{holder} ({} of {})", place + 1, holders.len());
            let bar = progress(escaped(&doing).into_owned(), Unit::Messages, None);
            let outcome = target.take(source, holder, |count| bar.inc(count)).await;
            drop(bar);
            out.line(format!("{:>10}  {holder}", self.count(holder, outcome.moved)))?;
            out.flush()?;
            total += outcome.moved;
            left.add(holder, &outcome);
            if let Some(error) = outcome.error.filter(Error::is_fatal) {
                left.write(out)?;
                return Err(Failure::from(error).and("run the import again to go on"));
            }
        }
        target.close().await?;
        if self.queues.is_empty() {
            left.add_unreachable(source).await;
        }
        let verb = if self.dry_run { "would move" } else { "moved" };
        out.line(format!("{total:>10}  {verb} in all"))?;
        left.write(out)?;
        if left.problems.is_empty() { Ok(()) } else { Err(Exit::Failed.because("")) }
    }

    fn source(&self) -> Result<Address> {
        let fix = "write ActiveMQ's address as tcp://host:port or ssl://host:port, with no options";
        let authority = client::address(&self.from).ok_or_else(|| Exit::Usage.because(fix))?;
        let trust = Trust { authorities: read_pem(self.activemq_ca.clone())?, ..Trust::default() };
        let tls = authority.starts_with("ssl://").then(|| trust.connector()).transpose()?;
        let (user, password) =
            with_password(self.activemq_user.clone(), "ACTIVEMQ_PASSWORD")?.unzip();
        let password = password.map(|it| Text::from(it).into());
        Ok(Address { authority, tls, user: user.map(Text::from), password })
    }

    fn count(&self, holder: &Holder, moved: u64) -> String {
        match moved {
            _ if self.dry_run && holder.subscriber.is_some() => "?".into(),
            BROWSED.. if self.dry_run => format!("{moved}+"),
            _ => moved.to_string(),
        }
    }

    async fn choose_queues(&self, source: &Address, left: &mut Left) -> Result<Vec<Holder>> {
        let wanted = self.queues.iter().map(|name| name.strip_prefix("queue://").unwrap_or(name));
        let wanted: Vec<_> = wanted.flat_map(|name| Destination::queue(name).members()).collect();
        let are_named = !wanted.is_empty() && !wanted.iter().any(Destination::is_pattern);
        let all = match source.queues().await {
            Ok(Some(all)) => all,
            Ok(None) | Err(Error::Refused(_)) if are_named => wanted.iter().cloned().collect(),
            unlisted => {
                let cause =
                    unlisted.err().map_or("its advisories are off".into(), |it| it.to_string());
                return Err(Exit::Failed.because(format!(
                    "ActiveMQ does not list its queues ({cause}): name each with --queue"
                )));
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

    fn write(&self, out: &mut Out) -> Result {
        if !self.problems.is_empty() || !self.notes.is_empty() {
            out.line("Left in ActiveMQ:")?;
        }
        self.problems.iter().chain(&self.notes).try_for_each(|it| out.line(format!("  {it}")))
    }
}
