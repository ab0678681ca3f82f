//! `purge`, `move`, `retry` and `cancel`: count, ask, and then work in slices.

use serde_json::json;

use super::{
    Task,
    api::Api,
    failure::{Exit, Failure, Result},
    interrupt::Interrupt,
    target::{Filter, Resolved, Target, in_full, not_blank},
    terminal::{Consent, Out, Unit, progress},
    text::counted,
};
use crate::{
    Policy,
    admin::api::{Picking, Progress},
};

/// How often progress is heard of, and so how soon Ctrl-C takes effect.
const SLICE_MILLIS: u64 = 200;

/// The paths and the words of one command.
struct Deed {
    count_path: &'static str,
    path: &'static str,
    verb: &'static str,
    doing: &'static str,
    done: &'static str,
    /// Follows "3 messages".
    place: String,
}

#[derive(clap::Args)]
struct Pick {
    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    consent: Consent,
}

#[derive(Default)]
struct Tally {
    count: u64,
    skipped: u64,
    start: Option<String>,
}

impl Pick {
    fn run(self, api: &Api, out: &mut Out, deed: Deed, picking: Picking) -> Result {
        let Deed { count_path, path, verb, doing, done, place } = deed;
        let (selector, slice_millis) = (self.filter.selector(), Some(SLICE_MILLIS));
        let mut picking = Picking { selector, slice_millis, ..picking };
        let mut total = None;
        if !self.consent.yes {
            let (mut tally, bar) = (Tally::default(), progress("Counting", Unit::Messages, None));
            tally.add_up(api, count_path, Picking { to: None, ..picking.clone() }, |count| {
                bar.set_position(count);
                Ok(())
            })?;
            drop(bar);
            self.consent.ask(&format!("{verb} {} {place}", counted(tally.count, "message")))?;
            // What arrives while the question is open was not agreed to.
            (total, picking.cursor) = (Some(tally.count), tally.start);
        }

        let (mut tally, interrupt) = (Tally::default(), Interrupt::catch()?);
        let bar = progress(doing, Unit::Messages, total);
        let outcome = tally.add_up(api, path, picking, |count| {
            bar.set_position(count);
            interrupt.check()
        });
        drop(bar);
        let Tally { count, skipped, .. } = tally;
        let messages = counted(count, "message");
        outcome.map_err(|failure| how_far(failure, count, done))?;
        out.result(
            format!("{done} {messages} {place}."),
            json!({"count": count, "skipped": skipped}),
        )?;
        if let Some(id) = self.filter.id.filter(|_| count + skipped == 0) {
            return Err(Exit::NotFound.because(format!("no message {id} is waiting there")));
        }
        if skipped > 0 {
            return Err(Exit::Failed.because(format!(
                "left {} with no origin to go back to: use `postino move`",
                counted(skipped, "message")
            )));
        }
        Ok(())
    }
}

/// A slice that fails may have done a part of its work.
fn how_far(failure: Failure, count: u64, done: &str) -> Failure {
    let least = match failure.exit {
        Exit::Interrupted => "",
        Exit::CutOff => "at least ",
        _ if count > 0 => "at least ",
        _ => return failure,
    };
    let (done, messages) = (done.to_lowercase(), counted(count, "message"));
    failure.and(format!("{done} {least}{messages}: run it again for the rest"))
}

impl Tally {
    fn add_up(
        &mut self,
        api: &Api,
        path: &str,
        mut picking: Picking,
        between_slices: impl Fn(u64) -> Result,
    ) -> Result {
        loop {
            let Progress { count, skipped, next, start } = api.post(path, &picking)?.json()?;
            self.count += count;
            self.skipped += skipped;
            self.start = self.start.take().or(start);
            let Some(next) = next else { return Ok(()) };
            picking.cursor = Some(next);
            between_slices(self.count)?;
        }
    }
}

fn of(target: String) -> Picking {
    Picking { target, ..Picking::default() }
}

#[derive(clap::Args)]
pub struct Purge {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    pick: Pick,
}

impl Task for Purge {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let Resolved { target, label } = self.target.resolve(api)?;
        let (verb, doing, done, place) = ("delete", "Deleting", "Deleted", format!("from {label}"));
        let deed = Deed { count_path: "count", path: "purge", verb, doing, done, place };
        self.pick.run(api, out, deed, of(target))
    }
}

#[derive(clap::Args)]
pub struct Move {
    #[command(flatten)]
    target: Target,

    /// The queue that gets them.
    #[arg(value_parser = not_blank)]
    to: String,

    #[command(flatten)]
    pick: Pick,
}

impl Task for Move {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let (Resolved { target, label }, to) = (self.target.resolve(api)?, in_full(&self.to));
        let (verb, doing, done, place) =
            ("move", "Moving", "Moved", format!("from {label} to {to}"));
        let deed = Deed { count_path: "count", path: "move", verb, doing, done, place };
        self.pick.run(api, out, deed, Picking { to: Some(to), ..of(target) })
    }
}

#[derive(clap::Args)]
pub struct Retry {
    /// The dead-letter queue.
    #[arg(value_parser = not_blank, default_value_t = Policy::default().dead_letter_queue.to_string())]
    queue: String,

    #[command(flatten)]
    pick: Pick,
}

impl Task for Retry {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = in_full(&self.queue);
        let (verb, doing, done, place) = ("retry", "Retrying", "Retried", format!("from {target}"));
        let deed = Deed { count_path: "count", path: "retry", verb, doing, done, place };
        self.pick.run(api, out, deed, of(target))
    }
}

#[derive(clap::Args)]
pub struct Cancel {
    /// Only those for this queue, topic://NAME or pattern.
    #[arg(value_parser = not_blank, required_unless_present_any = ["all", "id"])]
    destination: Option<String>,

    /// Those for any destination.
    #[arg(long, conflicts_with = "destination")]
    all: bool,

    #[command(flatten)]
    pick: Pick,
}

impl Task for Cancel {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = self.destination.as_deref().map(in_full);
        let place = format!("scheduled for {}", target.as_deref().unwrap_or("any destination"));
        let (count_path, path) = ("schedules/count", "schedules/cancel");
        let (verb, doing, done) = ("cancel", "Cancelling", "Cancelled");
        let deed = Deed { count_path, path, verb, doing, done, place };
        self.pick.run(api, out, deed, of(target.unwrap_or_default()))
    }
}
