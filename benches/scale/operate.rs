//! Each of the operator's commands on a small and on a huge broker, and what they cost its clients.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures::{FutureExt, TryFutureExt};
use postino::{Endpoint, Session};
use serde_json::Value as Json;
use tokio::{time::sleep, try_join};

use crate::{
    Result,
    many::each,
    scaled,
    server::Server,
    traffic::{numbered, percentile, send, take, timed},
};

const QUEUES: u64 = scaled(100_000, 300);
const DEPTH: u64 = scaled(1_000_000, 5_000);
const SMALL_QUEUES: u64 = 10;
const SMALL_DEPTH: u64 = 1000;

/// The messages that the selector `rare` matches, spread over the whole queue.
const RARE: u64 = 100;

/// They leave the broker as it was, so each is run several times.
const QUICK: [&str; 16] = [
    "status",
    "destinations --limit 50",
    "destinations --sort waiting --limit 50",
    "destinations queue.77",
    "destinations",
    "destinations --json",
    "subscriptions",
    "connections",
    "schedules",
    "branches",
    "show deep",
    "why deep",
    "browse deep",
    "browse deep --selector rare --limit 1",
    "pause deep",
    "resume deep",
];

/// In this order they put back what they take.
const LONG: [&str; 12] = [
    "create spare",
    "send spare espresso",
    "receive spare",
    "browse deep --selector rare --all",
    "export deep deep.jsonl --force",
    "backup backup.tar --force",
    "import deep.jsonl --to spare",
    "move spare other --yes",
    "purge other --selector rare --yes",
    "purge other --yes",
    "delete other --yes",
    "delete spare --yes",
];

/// How long a rate is measured for.
const WINDOW: Duration = Duration::from_millis(scaled(3000, 200));
/// Between two runs of a quick command, as from a dashboard.
const PAUSE: Duration = Duration::from_millis(scaled(500, 50));
/// The other clients' messages that are under way at once.
const BURST: u64 = 100;

pub async fn run() -> Result {
    let small = fill(SMALL_QUEUES, SMALL_DEPTH).await?;
    let huge = fill(QUEUES, DEPTH).await?;
    println!(
        "Each command, from its start to its exit, with {SMALL_QUEUES} queues and one of \
         {SMALL_DEPTH} messages of 1 KiB, and with {QUEUES} and {DEPTH}"
    );
    for line in QUICK {
        println!(
            "  {line:42} {:>8.1?} {:>8.1?}",
            median(&small, line).await?,
            median(&huge, line).await?
        );
    }
    for line in LONG {
        let (small, huge) =
            (long(&small, line, SMALL_DEPTH).await?, long(&huge, line, DEPTH).await?);
        println!("  {line:42} {small:>8.1?} {huge:>8.1?}");
    }
    let line = "restore backup.tar --data restored";
    let (small, large) = (long(&small, line, SMALL_DEPTH).await?, long(&huge, line, DEPTH).await?);
    println!("  {line:42} {small:>8.1?} {large:>8.1?}");
    beside_traffic(&huge).await
}

async fn fill(queues: u64, depth: u64) -> Result<Server> {
    let server = Server::start("").await?;
    let session = server.session().await?;
    let fill = async |it| Ok(session.queue(format!("queue.{it}")).send(numbered(it)).await?);
    each(0..queues, fill).await?;
    let message = |it: u64| numbered(it).property("rare", (it + 1).is_multiple_of(depth / RARE));
    send(&session, &session.queue("deep"), (0..depth).map(message)).await?;
    check!("messages", server.holds("").await?, queues + depth);
    Ok(server)
}

async fn median(server: &Server, line: &str) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..scaled(5, 1) {
        times.push(timed(server.operate(line).map_ok(drop)).await?);
    }
    Ok(percentile(&mut times, 50))
}

/// Checks the count that the command reports.
async fn long(server: &Server, line: &str, depth: u64) -> Result<Duration> {
    let started = Instant::now();
    let printed = server.operate(&format!("{line} --json")).await?;
    let time = started.elapsed();
    let expected = match line.split(' ').next() {
        Some("export" | "import" | "move") => depth,
        Some("purge") if line.contains("rare") => RARE,
        Some("purge") => depth - RARE,
        _ => return Ok(time),
    };
    check!(line, serde_json::from_slice::<Json>(&printed)?["count"], expected);
    Ok(time)
}

async fn beside_traffic(server: &Server) -> Result {
    let session = server.session().await?;
    let traffic = Traffic { queue: session.queue("bystander"), session };
    println!(
        "Persistent messages a second through another queue of the huge broker, before a command \
         and while it runs; a quick one is run again after {PAUSE:?}"
    );
    for line in QUICK {
        let again_and_again = async {
            let started = Instant::now();
            while started.elapsed() < WINDOW {
                server.operate(line).await?;
                sleep(PAUSE).await;
            }
            Ok(())
        };
        traffic.compare(line, again_and_again).await?;
    }
    for line in LONG {
        traffic.compare(line, long(server, line, DEPTH).map_ok(drop)).await?;
    }
    Ok(())
}

/// A producer and a consumer that go as fast as they can.
struct Traffic {
    session: Session,
    queue: Endpoint,
}

impl Traffic {
    async fn compare(&self, line: &str, work: impl Future<Output = Result>) -> Result {
        let before = self.rate(sleep(WINDOW).map(Ok)).await?;
        let during = self.rate(work).await?;
        println!("  {line:42} {before:8.0} {during:8.0} {:4.0}%", 100.0 * during / before);
        Ok(())
    }

    async fn rate(&self, work: impl Future<Output = Result>) -> Result<f64> {
        let mut consumer = self.queue.consumer().start().await?;
        let (is_done, mut count) = (Cell::new(false), 0);
        let flow = timed(async {
            while !is_done.get() {
                let numbers = count..count + BURST;
                send(&self.session, &self.queue, numbers.clone().map(numbered)).await?;
                take(&mut consumer, numbers).await?;
                count += BURST;
            }
            Ok(())
        });
        let (time, ()) = try_join!(flow, async { work.await.inspect(|()| is_done.set(true)) })?;
        consumer.close().await?;
        Ok(count as f64 / time.as_secs_f64())
    }
}
