//! Prometheus's metrics, worked out afresh for each scrape.

use std::cmp::Reverse;

use futures::future::join_all;
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, TextEncoder};

use crate::{broker::Operator, command::Counters};

/// Of the destinations, and of the subscriptions, only so many have series: the fullest.
const LABELLED: usize = 1000;

type Read = fn(&Counters) -> u64;

const COUNTERS: [(&str, &str, Read); 4] = [
    ("enqueued_total", "Messages that have come in.", |it| it.enqueued),
    ("dequeued_total", "Messages consumed, dead-lettered, purged or moved.", |it| it.dequeued),
    ("expired_total", "Messages that have expired.", |it| it.expired),
    ("dropped_total", "Messages dropped to keep only the newest.", |it| it.dropped),
];

const GAUGES: [(&str, &str, Read); 4] = [
    ("waiting_messages", "Messages that wait for a consumer.", |it| it.waiting),
    ("in_flight_messages", "Messages delivered and not acknowledged.", |it| it.in_flight),
    ("consumers", "Open consumers.", |it| it.consumers),
    ("paused", "1 if it is paused; for a topic, its paused subscriptions.", |it| it.paused),
];

struct Row {
    labels: Vec<String>,
    counters: Counters,
    /// `None` for a topic, whose subscriptions hold its messages.
    backlog: Option<String>,
}

pub async fn scrape(operator: &Operator) -> prometheus::Result<String> {
    let registry = Registry::new_custom(Some("postino".into()), None)?;
    let mut destinations = operator.destinations();
    destinations.retain(|(name, _)| !name.is_temporary());
    let mut unlisted = keep_fullest(&mut destinations, |(_, counters)| counters);
    let destinations = destinations.into_iter().map(|(name, counters)| Row {
        labels: vec![name.kind().name().into(), name.name().into()],
        counters,
        backlog: name.is_queue().then(|| name.to_string()),
    });
    add(&registry, operator, "destination", &["kind", "name"], destinations.collect()).await?;

    let mut subscriptions = operator.subscriptions(None).unwrap_or_default();
    subscriptions.retain(|it| it.durable);
    unlisted += keep_fullest(&mut subscriptions, |it| &it.counters);
    let subscriptions = subscriptions.into_iter().map(|it| Row {
        labels: vec![it.topic, it.client_id.unwrap_or_default(), it.name.unwrap_or_default()],
        counters: it.counters,
        backlog: Some(it.target),
    });
    let labels = ["topic", "client_id", "name"];
    add(&registry, operator, "subscription", &labels, subscriptions.collect()).await?;

    let status = operator.status(Vec::new());
    let totals = [
        ("start_time_seconds", "When the broker started.", status.started / 1000),
        ("queues", "Queues, temporary ones too.", status.queues),
        ("topics", "Topics, temporary ones too.", status.topics),
        ("subscriptions", "Durable and shared subscriptions.", status.subscriptions),
        ("connections", "Clients that are logged in.", status.connections),
        ("in_doubt_branches", "Prepared XA branches.", status.in_doubt),
        ("memory_bytes", "The size of the messages in memory.", status.memory_bytes),
        ("memory_limit_bytes", "The memory budget.", status.memory_limit_bytes),
        ("disk_full", "1 while sends are refused for want of disk.", status.disk_is_full.into()),
        ("unlisted", "Destinations and subscriptions that have no series.", unlisted as u64),
    ];
    let sums = GAUGES[..3].iter().map(|&(name, help, read)| (name, help, read(&status.totals)));
    for (name, help, value) in totals.into_iter().chain(sums) {
        gauge(&registry, Opts::new(name, help), &[])?
            .with_label_values::<&str>(&[])
            .set(value as f64);
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// Returns how many it has left out.
fn keep_fullest<T>(rows: &mut Vec<T>, counters: fn(&T) -> &Counters) -> usize {
    let fullness = |it: &Counters| Reverse((it.waiting + it.in_flight, it.enqueued));
    if rows.len() > LABELLED {
        rows.select_nth_unstable_by_key(LABELLED, |row| fullness(counters(row)));
    }
    rows.drain(LABELLED.min(rows.len())..).len()
}

async fn add(
    registry: &Registry,
    operator: &Operator,
    subsystem: &str,
    labels: &[&str],
    rows: Vec<Row>,
) -> prometheus::Result<()> {
    let options = |name, help| Opts::new(name, help).subsystem(subsystem);
    for (name, help, read) in COUNTERS {
        let counter = IntCounterVec::new(options(name, help), labels)?;
        rows.iter().for_each(|it| counter.with_label_values(&it.labels).inc_by(read(&it.counters)));
        registry.register(Box::new(counter))?;
    }
    for (name, help, read) in GAUGES {
        let gauge = gauge(registry, options(name, help), labels)?;
        rows.iter()
            .for_each(|it| gauge.with_label_values(&it.labels).set(read(&it.counters) as f64));
    }
    let bytes =
        gauge(registry, options("bytes", "The size of the messages that it holds."), labels)?;
    let help = "How long its oldest message has been there; 0 if it is empty.";
    let age = gauge(registry, options("oldest_message_age_seconds", help), labels)?;
    let depths = rows.iter().map(async |row| {
        let depth = operator.depth(row.backlog.as_ref()?).await.ok()?;
        Some((&row.labels, depth))
    });
    for (labels, depth) in join_all(depths).await.into_iter().flatten() {
        let millis = depth.oldest.map_or(0, |oldest| operator.now().saturating_sub(oldest));
        bytes.with_label_values(labels).set(depth.bytes as f64);
        age.with_label_values(labels).set(millis as f64 / 1000.0);
    }
    Ok(())
}

fn gauge(registry: &Registry, options: Opts, labels: &[&str]) -> prometheus::Result<GaugeVec> {
    let gauge = GaugeVec::new(options, labels)?;
    registry.register(Box::new(gauge.clone())).map(|()| gauge)
}
