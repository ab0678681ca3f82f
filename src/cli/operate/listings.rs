//! The commands that only ask: `status`, the lists, `show` and `why`.

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Task,
    api::Api,
    failure::{Exit, Result},
    table,
    target::Target,
    terminal::{Out, note},
    text::{or_dash, size, span, time},
};
use crate::{
    admin::api::{self, ConnectionRow, DestinationRow, Listing, SubscriptionRow},
    command::Counters,
};

const SORTS: [&str; 7] =
    ["waiting", "in_flight", "consumers", "enqueued", "dequeued", "expired", "dropped"];
const COUNTERS: [&str; 8] =
    ["WAITING", "IN FLIGHT", "CONSUMERS", "ENQUEUED", "DEQUEUED", "EXPIRED", "DROPPED", "STATE"];

fn with_counters<const N: usize>(names: [String; N], it: &Counters) -> Vec<String> {
    let numbers =
        [it.waiting, it.in_flight, it.consumers, it.enqueued, it.dequeued, it.expired, it.dropped];
    let state = if it.paused > 0 { "paused" } else { "" };
    names.into_iter().chain(numbers.map(|it| it.to_string())).chain([state.into()]).collect()
}

fn summary(it: &Counters) -> [(&'static str, Option<String>); 3] {
    let Counters { waiting, in_flight, enqueued, dequeued, expired, dropped, .. } = it;
    let flow =
        format!("{enqueued} enqueued, {dequeued} dequeued, {expired} expired, {dropped} dropped");
    [
        ("messages", Some(format!("{waiting} waiting, {in_flight} in flight"))),
        ("so far", Some(flow)),
        ("consumers", Some(it.consumers.to_string())),
    ]
}

#[derive(clap::Args)]
pub struct Status {}

impl Task for Status {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let it: api::Status = api.get("status", &())?.json()?;
        if out.wants_json {
            return out.json(&it);
        }
        let unless_zero = |count: u64, what| (count > 0).then(|| format!("{count} {what}"));
        let memory = format!("{} of {}", size(it.memory_bytes), size(it.memory_limit_bytes));
        let broker = [
            ("version", Some(it.version)),
            ("started", Some(format!("{}, {} ago", time(it.started), span(it.started, it.now)))),
            ("listeners", Some(it.listeners.join(" "))),
            ("user", it.user),
            ("queues", Some(it.queues.to_string())),
            ("topics", Some(it.topics.to_string())),
            ("subscriptions", Some(it.subscriptions.to_string())),
            ("connections", Some(it.connections.to_string())),
        ];
        let health = [
            ("memory", Some(memory)),
            ("paused", unless_zero(it.totals.paused, "(see `postino destinations`)")),
            ("in doubt", unless_zero(it.in_doubt, "(see `postino branches`)")),
            ("disk", it.disk_is_full.then(|| "FULL: sends are refused until some is freed".into())),
        ];
        table::facts(out, &[&broker[..], &summary(&it.totals), &health].concat())
    }
}

#[derive(clap::Args)]
struct Part {
    /// Only names that contain this, in any case.
    search: Option<String>,

    /// Shows at most so many.
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Part {
    fn listing(self) -> Listing {
        Listing { search: self.search, limit: self.limit, ..Listing::default() }
    }
}

fn list<Row: Serialize + DeserializeOwned>(
    (api, out): (&Api, &mut Out),
    (path, listing): (&str, Listing),
    heads: &[&str],
    cells: impl Fn(Row) -> Vec<String>,
) -> Result {
    let answer = api.get(path, &listing)?;
    let (total, rows) = (answer.total(), answer.json::<Vec<Row>>()?);
    if out.wants_json {
        return out.json(&rows);
    }
    let shown = rows.len();
    table::print(out, heads, rows.into_iter().map(cells))?;
    if let Some(total) = total.filter(|&total| total > shown) {
        out.flush()?;
        note(format!("These are {shown} of {total}."));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Destinations {
    #[command(flatten)]
    part: Part,

    /// Only this kind.
    #[arg(long, value_parser = ["queue", "topic"])]
    kind: Option<String>,

    /// Sorts by this counter, highest first.
    #[arg(long, value_name = "COUNTER", value_parser = SORTS)]
    sort: Option<String>,
}

impl Task for Destinations {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let listing = Listing { kind: self.kind, sort: self.sort, ..self.part.listing() };
        let heads = [&["KIND", "NAME"][..], &COUNTERS].concat();
        list((api, out), ("destinations", listing), &heads, |it: DestinationRow| {
            with_counters([it.kind, it.name], &it.counters)
        })
    }
}

#[derive(clap::Args)]
pub struct Subscriptions {
    #[command(flatten)]
    part: Part,

    /// Only those that this topic feeds, with the ones that are not durable.
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,

    /// Sorts by this counter, highest first.
    #[arg(long, value_name = "COUNTER", value_parser = SORTS)]
    sort: Option<String>,
}

impl Task for Subscriptions {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let listing = Listing { topic: self.topic, sort: self.sort, ..self.part.listing() };
        let heads = [&["NAME", "CLIENT ID", "TOPIC", "KIND", "TARGET"][..], &COUNTERS].concat();
        list((api, out), ("subscriptions", listing), &heads, |it: SubscriptionRow| {
            let kind = kind(&it).into();
            let names = [or_dash(it.name), or_dash(it.client_id), it.topic, kind, it.target];
            with_counters(names, &it.counters)
        })
    }
}

fn kind(subscription: &SubscriptionRow) -> &'static str {
    match (subscription.shared, subscription.durable) {
        (true, true) => "shared durable",
        (true, false) => "shared",
        (false, true) => "durable",
        (false, false) => "plain",
    }
}

#[derive(clap::Args)]
pub struct Connections {
    #[command(flatten)]
    part: Part,
}

impl Task for Connections {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let heads = ["NAME", "CLIENT ID", "USER", "ADDRESS", "SINCE", "CONSUMERS"];
        list((api, out), ("connections", self.part.listing()), &heads, |it: ConnectionRow| {
            let [client_id, user, address] = [it.client_id, it.user, it.address].map(or_dash);
            vec![it.name, client_id, user, address, time(it.since), it.consumers.to_string()]
        })
    }
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    target: Target,
}

impl Task for Show {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let it: api::Details = api.get("details", &self.target.resolve(api)?.query())?.json()?;
        if out.wants_json {
            return out.json(&it);
        }
        let subscription = it.subscription.as_ref();
        let what = [
            ("target", Some(it.target)),
            ("name", subscription.and_then(|it| it.name.clone())),
            ("client id", subscription.and_then(|it| it.client_id.clone())),
            ("kind", subscription.map(|it| kind(it).into())),
            ("topic", subscription.map(|it| it.topic.clone())),
            ("selector", subscription.and_then(|it| it.selector.clone())),
            ("state", (it.counters.paused > 0).then(|| "paused".into())),
            ("size", Some(size(it.bytes))),
            ("oldest", it.oldest.map(time)),
        ];
        table::facts(out, &[&what[..], &summary(&it.counters)].concat())?;
        if it.consumer_list.is_empty() {
            return Ok(());
        }
        let rows = it.consumer_list.into_iter().map(|it| {
            let name = it.connection + if it.exclusive { " (exclusive)" } else { "" };
            let [user, address, full, selector] =
                [it.user, it.address, it.full_since.map(time), it.selector].map(or_dash);
            let (in_flight, prefetch) = (it.in_flight.to_string(), it.prefetch.to_string());
            vec![name, user, address, in_flight, prefetch, full, selector]
        });
        let heads =
            ["CONNECTION", "USER", "ADDRESS", "IN FLIGHT", "PREFETCH", "FULL SINCE", "SELECTOR"];
        out.line("")?;
        table::print(out, &heads, rows)
    }
}

#[derive(clap::Args)]
pub struct Why {
    #[command(flatten)]
    target: Target,

    /// Asks about the message with this JMSMessageID alone.
    #[arg(value_name = "MESSAGE-ID")]
    message: Option<String>,
}

impl Task for Why {
    fn run(self, api: &Api, out: &mut Out) -> Result {
        let target = self.target.resolve(api)?.target;
        let question = api::Question { target, message: self.message };
        let findings: Vec<api::Finding> = api.get("why", &question)?.json()?;
        if out.wants_json {
            out.json(&findings)?;
        } else {
            findings.iter().try_for_each(|finding| out.line(&finding.text))?;
        }
        if findings.iter().any(|finding| finding.cause == "not-found") {
            return Err(Exit::NotFound.because(""));
        }
        Ok(())
    }
}
