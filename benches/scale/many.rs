//! Many queues, connections and durable subscriptions, each at a tenth of its size and in full.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::Signal,
};

use crate::{
    Result, scaled,
    server::Server,
    traffic::{numbered, send, take},
};

const QUEUES: u64 = scaled(100_000, 500);
const CONNECTIONS: u64 = scaled(10_000, 100);
const SUBSCRIPTIONS: u64 = scaled(10_000, 100);

/// To each subscription.
const PUBLISHES: u64 = scaled(100, 10);

/// How many calls the client has under way.
const AT_ONCE: usize = 200;

pub async fn run() -> Result {
    let files = Resource::RLIMIT_NOFILE;
    getrlimit(files).and_then(|(_, hard)| setrlimit(files, hard, hard))?;
    compare("queues with a message each", QUEUES, queues).await?;
    compare("connections with a queue consumer each", CONNECTIONS, connections).await?;
    let what = format!("durable subscriptions to {PUBLISHES} messages on one topic");
    compare(&what, SUBSCRIPTIONS, subscriptions).await
}

/// A fresh broker, and the steps that it has been through.
struct Trial {
    server: Server,
    since: Instant,
    steps: Vec<Step>,
}

struct Step {
    name: &'static str,
    time: Duration,
    resident_mib: f64,
}

impl Trial {
    /// Notes a step that has just ended, and checks how many messages the broker has left.
    async fn step(&mut self, name: &'static str, holds: u64) -> Result {
        let (time, resident_mib) = (self.since.elapsed(), self.server.resident_mib()?);
        self.steps.push(Step { name, time, resident_mib });
        check!(format!("messages after {name}"), self.server.holds("").await?, holds);
        self.since = Instant::now();
        Ok(())
    }
}

async fn compare(what: &str, full: u64, job: impl AsyncFn(&mut Trial, u64) -> Result) -> Result {
    let steps_at = async |size| -> Result<Vec<Step>> {
        let since = Instant::now();
        let mut trial = Trial { since, server: Server::start("").await?, steps: Vec::new() };
        trial.step("start", 0).await?;
        job(&mut trial, size).await?;
        Ok(trial.steps)
    };
    println!("{what}: time and resident memory at {} and at {full}", full / 10);
    for (tenth, full) in steps_at(full / 10).await?.iter().zip(steps_at(full).await?) {
        println!(
            "  {:8} {:>8.1?} {:>8.1?} ({:4.1}x) {:6.0} MiB {:6.0} MiB ({:4.1}x)",
            full.name,
            tenth.time,
            full.time,
            full.time.div_duration_f64(tenth.time),
            tenth.resident_mib,
            full.resident_mib,
            full.resident_mib / tenth.resident_mib,
        );
    }
    Ok(())
}

/// Does the work for each item, many at once.
pub async fn each<I, T>(
    items: impl IntoIterator<Item = I>,
    work: impl AsyncFn(I) -> Result<T>,
) -> Result<Vec<T>> {
    stream::iter(items).map(|item| work(item)).buffered(AT_ONCE).try_collect().await
}

async fn queues(trial: &mut Trial, count: u64) -> Result {
    let name = |number| format!("queue.{number}");
    let session = trial.server.session().await?;
    each(0..count, async |number| Ok(session.queue(name(number)).create().await?)).await?;
    trial.step("create", 0).await?;
    each(0..count, async |number| Ok(session.queue(name(number)).send(numbered(number)).await?))
        .await?;
    trial.step("publish", count).await?;
    trial.server.restart(Signal::SIGTERM).await?;
    trial.step("restart", count).await?;

    let session = trial.server.session().await?;
    let consume = async |number| {
        let mut consumer = session.queue(name(number)).consumer().start().await?;
        take(&mut consumer, number..number + 1).await?;
        Ok(consumer.close().await?)
    };
    each(0..count, consume).await?;
    trial.step("consume", 0).await?;
    each(0..count, async |number| Ok(session.queue(name(number)).delete().await?)).await?;
    trial.step("delete", 0).await?;
    check!("queues left", trial.server.destinations().await?.len(), 0);
    Ok(())
}

/// Each sends to a queue of its own, and consumes from it after a restart.
async fn connections(trial: &mut Trial, count: u64) -> Result {
    let name = |number| format!("inbox.{number}");
    let sessions = each(0..count, async |_| trial.server.session().await).await?;
    trial.step("connect", 0).await?;
    let session = |number| &sessions[number as usize];
    each(0..count, async |it| Ok(session(it).queue(name(it)).send(numbered(it)).await?)).await?;
    trial.step("publish", count).await?;
    trial.server.restart(Signal::SIGTERM).await?;
    each(sessions, async |session| {
        // This waits until its socket is closed. That the broker has gone is no news.
        let _ = session.connection().close().await;
        Ok(())
    })
    .await?;
    trial.step("restart", count).await?;

    let consume = async |number| {
        let session = trial.server.session().await?;
        let mut consumer = session.queue(name(number)).consumer().start().await?;
        take(&mut consumer, number..number + 1).await?;
        session.flush().await?;
        Ok((session, consumer))
    };
    let clients = each(0..count, consume).await?;
    trial.step("consume", 0).await?;
    each(clients, async |(session, _consumer)| Ok(session.connection().close().await?)).await?;
    trial.step("close", 0).await
}

async fn subscriptions(trial: &mut Trial, count: u64) -> Result {
    let name = |number| format!("subscription-{number}");
    let session = trial.server.session_as("subscriber").await?;
    let topic = session.topic("news");
    let subscribe =
        async |it| Ok(topic.consumer().durable(name(it)).start().await?.close().await?);
    each(0..count, subscribe).await?;
    trial.step("create", 0).await?;
    send(&session, &topic, (0..PUBLISHES).map(numbered)).await?;
    trial.step("publish", count * PUBLISHES).await?;
    trial.server.restart(Signal::SIGTERM).await?;
    trial.step("restart", count * PUBLISHES).await?;

    let session = trial.server.session_as("subscriber").await?;
    let consume = async |number| {
        let mut consumer = session.topic("news").consumer().durable(name(number)).start().await?;
        take(&mut consumer, 0..PUBLISHES).await?;
        Ok(consumer.close().await?)
    };
    each(0..count, consume).await?;
    trial.step("consume", 0).await?;
    each(0..count, async |number| Ok(session.unsubscribe(name(number)).await?)).await?;
    trial.step("delete", 0).await
}
