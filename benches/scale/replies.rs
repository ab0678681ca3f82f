//! Requesters that share a reply queue, and pick their replies from it by correlation id.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use nix::sys::signal::Signal;
use postino::Session;

use crate::{
    Result, scaled,
    server::Server,
    traffic::{numbered, percentile, send, take, timed},
};

const REQUESTERS: usize = 50;
const ORPHANS: u64 = scaled(100_000, 500);
const TIME: Duration = Duration::from_millis(scaled(5000, 300));

pub async fn run() -> Result {
    println!("{REQUESTERS} requesters on one reply queue, with a consumer for each request");
    for (kind, persistent) in [("persistent", true), ("non-persistent", false)] {
        println!("  {kind} requests and replies of 1 KiB");
        let mut server = Server::start("").await?;
        let empty = measure(&server, persistent, "an empty queue", None).await?;
        check!("replies left", server.holds("replies").await?, 0);

        let session = server.session().await?;
        let orphans = (0..ORPHANS).map(|number| numbered(number).correlation_id(new_id()));
        send(&session, &session.queue("replies"), orphans).await?;
        session.connection().close().await?;
        measure(&server, persistent, &format!("{ORPHANS} orphans"), Some(empty)).await?;
        server.restart(Signal::SIGTERM).await?;
        measure(&server, persistent, "the same, restarted", Some(empty)).await?;
        check!("replies left", server.holds("replies").await?, ORPHANS);
    }
    Ok(())
}

fn new_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

/// Returns the median round trip, from opening the consumer to closing it.
async fn measure(
    server: &Server,
    persistent: bool,
    what: &str,
    empty: Option<Duration>,
) -> Result<Duration> {
    let responder = server.session().await?;
    let sessions = try_join_all((0..REQUESTERS).map(|_| server.session())).await?;
    let started = Instant::now();
    let requesters = sessions.iter().map(|session| request(session, persistent, started + TIME));
    let mut trips = tokio::select! {
        trips = try_join_all(requesters) => trips?.concat(),
        Err(error) = respond(&responder) => return Err(error),
    };
    let rate = trips.len() as f64 / started.elapsed().as_secs_f64();
    try_join_all(sessions.iter().chain([&responder]).map(|it| it.connection().close())).await?;
    check!("requests left", server.holds("requests").await?, 0);

    let [median, high, worst] = [50, 99, 100].map(|percent| percentile(&mut trips, percent));
    let ratio = median.div_duration_f64(empty.unwrap_or(median));
    println!(
        "    {what}: median {median:.1?} ({ratio:.2}x), 99% {high:.1?}, worst {worst:.1?}, \
         {rate:.0} a second, resident {:.0} MiB",
        server.resident_mib()?
    );
    Ok(median)
}

async fn request(session: &Session, persistent: bool, end: Instant) -> Result<Vec<Duration>> {
    let (requests, replies) = (session.queue("requests"), session.queue("replies"));
    let mut trips = Vec::new();
    while trips.is_empty() || Instant::now() < end {
        let (id, number) = (new_id(), fastrand::u64(..u64::MAX));
        let trip = timed(async {
            let selector = format!("JMSCorrelationID = '{id}'");
            let mut consumer = replies.consumer().selector(selector).start().await?;
            requests.send(numbered(number).correlation_id(&id).persistent(persistent)).await?;
            take(&mut consumer, number..number + 1).await?;
            Ok(consumer.close().await?)
        });
        trips.push(trip.await?);
    }
    Ok(trips)
}

/// Sends each request back as its reply, and ends only on an error.
async fn respond(session: &Session) -> Result {
    let replies = session.queue("replies");
    let mut requests = session.queue("requests").consumer().start().await?;
    loop {
        let request = requests.receive().await?;
        replies.send_pipelined(request.to_message()).await?;
        request.ack().await?;
    }
}
