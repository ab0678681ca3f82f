//! One very deep queue: memory, restarts and rates; and selectors and priorities in a deep one.

use std::{cell::Cell, ops::Range, time::Duration};

use nix::sys::signal::Signal;
use postino::{Message, Priority};
use tokio::{time::sleep, try_join};

use crate::{
    Result, scaled,
    server::Server,
    traffic::{numbered, percentile, receive, send, take, timed},
};

const FULL: u64 = scaled(10_000_000, 20_000);
const TENTH: u64 = FULL / 10;

/// How many messages a rate is measured over.
const SAMPLE: u64 = FULL / 20;

/// The rest of 256 MiB is for the store's buffers and the program.
const SETTINGS: &str = "limits.memory_bytes = \"64MiB\"";

const QUEUE: &str = "deep";

pub async fn run() -> Result {
    selector_and_priority().await?;
    rates_and_restarts().await
}

/// A broker, and the numbers that its queue must hold.
struct Deep {
    server: Server,
    numbers: Range<u64>,
}

impl Deep {
    fn depth(&self) -> u64 {
        self.numbers.end - self.numbers.start
    }

    async fn check_count(&self) -> Result {
        check!("messages in the queue", self.server.holds(QUEUE).await?, self.depth());
        Ok(())
    }

    async fn send(&mut self, count: u64) -> Result<Duration> {
        let session = self.server.session().await?;
        let messages = (self.numbers.end..).take(count as usize).map(numbered);
        let time = timed(send(&session, &session.queue(QUEUE), messages)).await?;
        self.numbers.end += count;
        self.check_count().await.and(Ok(time))
    }

    async fn drain(&mut self, count: u64) -> Result<Duration> {
        let session = self.server.session().await?;
        let time = timed(async {
            let mut consumer = session.queue(QUEUE).consumer().start().await?;
            take(&mut consumer, self.numbers.start..self.numbers.start + count).await?;
            Ok(consumer.close().await?)
        });
        let time = time.await?;
        self.numbers.start += count;
        self.check_count().await.and(Ok(time))
    }

    /// Sends up to this depth and drains from it. Returns the two rates.
    async fn rates_at(&mut self, depth: u64) -> Result<[f64; 2]> {
        self.send(depth - SAMPLE - self.depth()).await?;
        let times = [self.send(SAMPLE).await?, self.drain(SAMPLE).await?];
        let rates @ [sending, draining] = times.map(|time| SAMPLE as f64 / time.as_secs_f64());
        let (peak, disk) = (self.server.peak_mib()?, self.server.disk_mib());
        println!(
            "  at {depth}: {sending:.0} sent and {draining:.0} drained a second, \
             peak resident {peak:.0} MiB, disk {disk:.0} MiB"
        );
        Ok(rates)
    }

    /// The signal comes right after a burst of sends, so that the log has something to replay.
    async fn restart(&mut self, signal: Signal, what: &str) -> Result {
        self.send(FULL - self.depth()).await?;
        let ready = self.server.restart(signal).await?;
        self.check_count().await?;
        let first = self.drain(1).await?;
        println!("  after {what}: ready in {ready:.0?}, first message consumed {first:.0?} later");
        self.drain(SAMPLE / 10).await.map(drop)
    }
}

async fn rates_and_restarts() -> Result {
    println!("{FULL} persistent messages of 1 KiB in one queue, with {SETTINGS}");
    let mut deep = Deep { server: Server::start(SETTINGS).await?, numbers: 0..0 };
    let (tenth, full) = (deep.rates_at(TENTH).await?, deep.rates_at(FULL).await?);
    let [sending, draining] = [0, 1].map(|rate| 100.0 * full[rate] / tenth[rate]);
    println!("  full depth against a tenth: sending {sending:.0}%, draining {draining:.0}%");
    deep.restart(Signal::SIGTERM, "a clean stop").await?;
    deep.restart(Signal::SIGKILL, "kill -9").await?;
    println!("  peak resident memory over all of it: {:.0} MiB", deep.server.peak_mib()?);
    Ok(())
}

async fn selector_and_priority() -> Result {
    println!("{TENTH} persistent messages of 1 KiB and priority 1 in one queue, with {SETTINGS}");
    let mut server = Server::start(SETTINGS).await?;
    let session = server.session().await?;
    let queue = session.queue(QUEUE);
    let low = |number| numbered(number).priority(Priority::new(1)).property("n", number as i64);
    send(&session, &queue, (0..=TENTH).map(low)).await?;

    let quiet = async {
        sleep(Duration::from_millis(scaled(2000, 100))).await;
        Ok(())
    };
    println!("  with nothing else to do: {}", beside_another_client(&server, quiet).await?.1);
    let search = async {
        let mut consumer = queue.consumer().selector(format!("n >= {TENTH}")).start().await?;
        take(&mut consumer, TENTH..TENTH + 1).await?;
        Ok(consumer.close().await?)
    };
    let (found, meanwhile) = beside_another_client(&server, search).await?;
    println!("  a selector's one match at the end comes in {found:.0?}: {meanwhile}");

    queue.send(numbered(TENTH + 1).priority(Priority::HIGHEST)).await?;
    session.connection().close().await?;
    server.restart(Signal::SIGTERM).await?;
    check!("messages in the queue", server.holds(QUEUE).await?, TENTH + 1);
    let mut consumer = server.session().await?.queue(QUEUE).consumer().start().await?;
    let urgent = timed(take(&mut consumer, TENTH + 1..TENTH + 2)).await?;
    take(&mut consumer, 0..1).await?;
    println!("  after a restart priority 9 comes first, in {urgent:.0?}");
    println!("  peak resident memory: {:.0} MiB", server.peak_mib()?);
    Ok(())
}

/// Times the work, and describes the persistent round trips that another client made meanwhile.
async fn beside_another_client(
    server: &Server,
    work: impl Future<Output = Result>,
) -> Result<(Duration, String)> {
    let queue = server.session().await?.queue("bystander");
    let mut consumer = queue.consumer().start().await?;
    let (done, mut trips) = (Cell::new(false), Vec::new());
    let bystander = async {
        while trips.is_empty() || !done.get() {
            let trip = timed(async {
                queue.send(Message::empty()).await?;
                Ok(receive(&mut consumer).await?.ack().await?)
            });
            trips.push(trip.await?);
        }
        Ok(consumer.close().await?)
    };
    let (time, ()) = try_join!(async { timed(work).await.inspect(|_| done.set(true)) }, bystander)?;
    let [median, worst] = [50, 100].map(|percent| percentile(&mut trips, percent));
    Ok((time, format!("another client's round trip is {median:.1?}, and at worst {worst:.1?}")))
}
