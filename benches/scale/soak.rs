//! A mixed load at a fixed rate, in which everything comes and goes; then an idle broker.

use std::time::Duration;

use postino::{AckMode, Session, Vote, Xid};
use tokio::{
    time::{Instant, MissedTickBehavior, interval, sleep, sleep_until},
    try_join,
};

use crate::{
    Result, scaled,
    server::Server,
    traffic::{numbered, receive, send, take},
};

const MINUTES: u32 = scaled(20, 3) as u32;
const MINUTE: Duration = Duration::from_secs(scaled(60, 1));

/// Each kind of work does one round in this time.
const ROUND: Duration = Duration::from_millis(100);

/// What the steady queue always holds, and what passes through it in a round.
const BACKLOG: u64 = scaled(20_000, 200);
const BATCH: u64 = scaled(100, 10);

/// The destinations that are meant to stay.
const LASTING: [&str; 6] = ["expiring", "ledger", "news", "picked", "steady", "visits"];

pub async fn run(minutes: Option<u32>) -> Result {
    let minutes = minutes.unwrap_or(MINUTES);
    let server = Server::start("").await?;
    let soak = Soak { server: &server, end: Instant::now() + MINUTE * minutes };
    println!("a mixed load with churn, for {minutes} times {MINUTE:?}");
    let (rounds, ..) = try_join!(
        soak.steady_queue(),
        soak.subscriptions(),
        soak.queues(),
        soak.temporary_destinations(),
        soak.consumers(),
        soak.transactions(),
        soak.connections(),
        soak.expiry(),
        soak.watch(minutes),
    )?;
    println!("  {} messages passed through the steady queue", rounds * BATCH);

    // Time for the last messages to expire, and for the store to give space back.
    let _listening = server.session().await?.queue("visits").consumer().start().await?;
    sleep(MINUTE / 4).await;
    let names: Vec<_> = server.destinations().await?.into_iter().map(|row| row.name).collect();
    let strays: Vec<_> = names.iter().filter(|name| !LASTING.contains(&name.as_str())).collect();
    check!("destinations left behind", strays, Vec::<&String>::new());
    check!("messages left behind", server.holds("").await?, 0);

    let (before, idle) = (server.cpu_time()?, MINUTE / 2);
    sleep(idle).await;
    let cpu = server.cpu_time()? - before;
    println!("  idle for {idle:?} with one consumer: {cpu:?} of CPU, {}", usage(&server)?);
    Ok(())
}

fn usage(server: &Server) -> Result<String> {
    let (resident, disk, files) = (server.resident_mib()?, server.disk_mib(), server.open_files()?);
    Ok(format!("resident {resident:.1} MiB, disk {disk:.1} MiB, {files} open files"))
}

struct Soak<'a> {
    server: &'a Server,
    end: Instant,
}

impl Soak<'_> {
    async fn watch(&self, minutes: u32) -> Result {
        let mut before = self.server.cpu_time()?;
        for minute in 1..=minutes {
            sleep_until(self.end - MINUTE * (minutes - minute)).await;
            let cpu = self.server.cpu_time()?;
            let percent = 100.0 * (cpu - before).div_duration_f64(MINUTE);
            println!("  {minute:3}: {}, {percent:.0}% of a core", usage(self.server)?);
            before = cpu;
        }
        Ok(())
    }

    /// Does numbered rounds until the end, and returns how many.
    async fn repeat(&self, mut round: impl AsyncFnMut(u64) -> Result) -> Result<u64> {
        let (mut ticks, mut count) = (interval(ROUND), 0);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while ticks.tick().await < self.end {
            round(count).await?;
            count += 1;
        }
        Ok(count)
    }

    async fn steady_queue(&self) -> Result<u64> {
        let session = self.server.session().await?;
        let queue = session.queue("steady");
        send(&session, &queue, (0..BACKLOG).map(numbered)).await?;
        let mut consumer = queue.consumer().start().await?;
        let rounds = self.repeat(async |round| {
            let batch = round * BATCH..(round + 1) * BATCH;
            send(&session, &queue, batch.clone().map(|number| numbered(BACKLOG + number))).await?;
            take(&mut consumer, batch).await
        });
        let rounds = rounds.await?;
        take(&mut consumer, rounds * BATCH..rounds * BATCH + BACKLOG).await?;
        session.connection().close().await?;
        Ok(rounds)
    }

    /// One durable subscription stays. The others go with messages still in them.
    async fn subscriptions(&self) -> Result {
        let session = self.server.session_as("subscriber").await?;
        let topic = session.topic("news");
        let mut lasting = topic.consumer().durable("lasting").start().await?;
        let rounds = self.repeat(async |round| {
            let (name, first) = (format!("passing-{round}"), round * 10);
            topic.consumer().durable(&name).start().await?.close().await?;
            let plain = topic.consumer().start().await?;
            let shared = session.topic("news.>").consumer().shared(&name).start().await?;
            send(&session, &topic, (first..first + 10).map(numbered)).await?;
            take(&mut lasting, first..first + 10).await?;
            for mut consumer in [plain, shared, topic.consumer().durable(&name).start().await?] {
                take(&mut consumer, first..first + 5).await?;
                consumer.close().await?;
            }
            Ok(session.unsubscribe(name).await?)
        });
        rounds.await?;
        close(&session).await
    }

    async fn queues(&self) -> Result {
        let session = self.server.session().await?;
        let rounds = self.repeat(async |round| {
            let queue = session.queue(format!("passing.{round}.queue"));
            send(&session, &queue, (0..10).map(numbered)).await?;
            let mut consumer = queue.consumer().start().await?;
            take(&mut consumer, 0..5).await?;
            consumer.close().await?;
            Ok(queue.delete().await?)
        });
        rounds.await?;
        close(&session).await
    }

    async fn temporary_destinations(&self) -> Result {
        let session = self.server.session().await?;
        let rounds = self.repeat(async |_| {
            for endpoint in [session.temporary_queue().await?, session.temporary_topic().await?] {
                let mut consumer = endpoint.consumer().start().await?;
                send(&session, &endpoint, (0..4).map(numbered)).await?;
                take(&mut consumer, 0..2).await?;
                consumer.close().await?;
                endpoint.delete().await?;
            }
            Ok(())
        });
        rounds.await?;
        close(&session).await
    }

    /// Each round has a session, message groups and selectors of its own.
    async fn consumers(&self) -> Result {
        let first = self.server.session().await?;
        let rounds = self.repeat(async |round| {
            let session = first.connection().session(AckMode::Client).await?;
            let (queue, pair) = (session.queue("picked"), round * 2..round * 2 + 2);
            let message = |it: u64| numbered(it).correlation_id(it.to_string());
            let messages = pair.clone().map(|it| message(it).group(format!("group-{it}")));
            send(&session, &queue, messages).await?;
            for number in pair.rev() {
                let selector = format!("JMSCorrelationID = '{number}'");
                let mut consumer = queue.consumer().selector(selector).start().await?;
                take(&mut consumer, number..number + 1).await?;
                consumer.close().await?;
            }
            Ok(session.close().await?)
        });
        rounds.await?;
        close(&first).await
    }

    /// A rollback, a commit and an XA branch send; a transaction consumes what they leave.
    async fn transactions(&self) -> Result {
        let first = self.server.session().await?;
        let session = first.connection().session(AckMode::Transacted).await?;
        let (ledger, xa) = (session.queue("ledger"), first.connection().xa_session().await?);
        let mut consumer = ledger.consumer().start().await?;
        let rounds = self.repeat(async |round| {
            ledger.send(numbered(u64::MAX)).await?;
            session.rollback().await?;
            ledger.send(numbered(round * 2)).await?;
            session.commit().await?;

            let xid = Xid::new(1, round.to_string(), "soak");
            xa.start(&xid).await?;
            xa.queue("ledger").send(numbered(round * 2 + 1)).await?;
            xa.end().await?;
            check!("the vote", xa.prepare(&xid).await?, Vote::Prepared);
            xa.commit(&xid).await?;

            take(&mut consumer, round * 2..round * 2 + 2).await?;
            Ok(session.commit().await?)
        });
        rounds.await?;
        close(&first).await
    }

    /// Each leaves a temporary queue, a consumer and a delivery for the broker to clear up.
    async fn connections(&self) -> Result {
        let rounds = self.repeat(async |round| {
            let session = self.server.session_as(&format!("visitor-{round}")).await?;
            let (visits, temporary) = (session.queue("visits"), session.temporary_queue().await?);
            visits.send(numbered(round)).await?;
            let mut visit = visits.consumer().start().await?;
            take(&mut visit, round..round + 1).await?;
            temporary.send(numbered(round)).await?;
            let mut consumer = temporary.consumer().start().await?;
            let _unsettled = receive(&mut consumer).await?;
            close(&session).await
        });
        rounds.await.map(drop)
    }

    /// Nobody consumes these.
    async fn expiry(&self) -> Result {
        let session = self.server.session().await?;
        let queue = session.queue("expiring");
        let message = |it| numbered(it).persistent(it % 2 == 0).time_to_live(MINUTE / 30);
        self.repeat(async |_| send(&session, &queue, (0..10).map(message)).await).await?;
        close(&session).await
    }
}

async fn close(session: &Session) -> Result {
    Ok(session.connection().close().await?)
}
