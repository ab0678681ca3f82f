//! Backlogs that are deep, unread or expired, and what is left when they have gone.

use std::{fs, ops::Range, path::Path, sync::mpsc, thread, time::Duration};

use futures::future::try_join_all;
use postino::{
    AckMode, Broker, ConnectOptions, Consumer, Counters, Destination, Endpoint, Limits, Message,
    Priority, Result, Xid,
};
use rocksdb::{DB, IteratorMode, Options};
use tempfile::TempDir;
use tokio::{runtime, sync::oneshot, time::sleep};

use crate::world::{HOUR, World, hold, take, url};

embedded_and_remote!(
    requesters_find_their_replies_among_orphans,
    an_urgent_message_overtakes_a_deep_backlog_after_a_restart,
    a_subscriber_that_stops_reading_holds_nobody_up_and_misses_nothing,
    expired_messages_leave_every_kind_of_backlog_unasked,
    expired_messages_leave_from_behind_live_ones_after_a_restart,
);

/// Of bulky messages, this is more than a socket holds, or an idle backlog keeps in memory.
const DEEP: usize = 1500;

fn bulky(number: usize) -> Message {
    Message::text(number.to_string() + &" ".repeat(8 << 10))
}

async fn send_bulky(
    to: &Endpoint,
    count: usize,
    adapt: fn(usize, Message) -> Message,
) -> Result<()> {
    let mut receipts = Vec::new();
    for number in 0..count {
        receipts.push(to.send_pipelined(adapt(number, bulky(number))).await?);
    }
    try_join_all(receipts).await.map(drop)
}

async fn take_bulky(consumer: &mut Consumer, numbers: Range<usize>) -> Result<()> {
    for number in numbers {
        assert_eq!(take(consumer, 1).await?[0].trim_end(), number.to_string());
    }
    Ok(())
}

fn half_persistent(number: usize, message: Message) -> Message {
    message.persistent(number.is_multiple_of(2))
}

fn held(counters: Counters) -> usize {
    (counters.waiting + counters.in_flight) as usize
}

async fn requesters_find_their_replies_among_orphans(world: &mut World) -> Result<()> {
    let orphan = |number, message: Message| message.correlation_id(format!("orphan-{number}"));
    send_bulky(&world.queue("replies").await?, DEEP, orphan).await?;
    for _ in ["as sent", "as recovered"] {
        let requester = async |requester| -> Result<()> {
            let replies = world.queue("replies").await?;
            for turn in 0..2 {
                let id = format!("{requester}-{turn}");
                let wanted = replies.consumer().selector(format!("JMSCorrelationID = '{id}'"));
                let reply = Message::text(&id).correlation_id(&id);
                let mut consumer = match turn {
                    0 => replies.send(reply).await.and(wanted.start().await)?,
                    _ => tokio::try_join!(biased; wanted.start(), replies.send(reply))?.0,
                };
                assert_eq!(take(&mut consumer, 1).await?, [id]);
                consumer.close().await?;
            }
            Ok(())
        };
        try_join_all((0..10).map(requester)).await?;
        assert_eq!(held(world.counters("replies")), DEEP);
        world.restart().await;
    }
    take_bulky(&mut world.queue("replies").await?.consumer().start().await?, 0..DEEP).await
}

async fn an_urgent_message_overtakes_a_deep_backlog_after_a_restart(
    world: &mut World,
) -> Result<()> {
    let urgent = |text| Message::text(text).priority(Priority::HIGHEST);
    let orders = world.queue("orders").await?;
    send_bulky(&orders, DEEP, |_, message| message.priority(Priority::new(1))).await?;
    orders.send(urgent("before")).await?;
    world.restart().await;

    let orders = world.queue("orders").await?;
    orders.send(urgent("after")).await?;
    let mut consumer = orders.consumer().start().await?;
    assert_eq!(take(&mut consumer, 2).await?, ["before", "after"]);
    take_bulky(&mut consumer, 0..DEEP).await
}

async fn a_subscriber_that_stops_reading_holds_nobody_up_and_misses_nothing(
    world: &mut World,
) -> Result<()> {
    let away = world.session_as("away").await?.topic("news");
    away.consumer().durable("news").start().await?.close().await?;

    let ((subscribed, is_subscribed), (resume, resumes)) = (oneshot::channel(), mpsc::channel());
    let (finished, has_finished) = oneshot::channel();
    let url = url(world.address());
    let frozen = async move {
        let connection = ConnectOptions::new().client_id("frozen").connect(url).await?;
        let news = connection.session(AckMode::Client).await?.topic("news");
        let mut plain = news.consumer().prefetch(32_767).start().await?;
        let mut durable = news.consumer().prefetch(32_767).durable("news").start().await?;
        subscribed.send(()).unwrap();
        // This blocks the only thread that reads its socket.
        resumes.recv().unwrap();
        take_bulky(&mut plain, 0..DEEP).await?;
        take_bulky(&mut durable, 0..DEEP).await
    };
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    thread::spawn(move || finished.send(runtime.block_on(frozen)));
    is_subscribed.await.unwrap();

    let mut lively = world.topic("news").await?.consumer().start().await?;
    send_bulky(&world.topic("news").await?, DEEP, half_persistent).await?;
    take_bulky(&mut lively, 0..DEEP).await?;

    resume.send(()).unwrap();
    has_finished.await.unwrap()?;
    take_bulky(&mut away.consumer().durable("news").start().await?, 0..DEEP).await
}

async fn expired_messages_leave_every_kind_of_backlog_unasked(world: &mut World) -> Result<()> {
    let session = world.session_as("idler").await?;
    let (news, temporary) = (session.topic("news"), session.temporary_queue().await?);
    news.consumer().durable("away").start().await?.close().await?;
    let idle = || news.consumer().prefetch(0);
    let _online = [
        idle().start().await?,
        idle().durable("online").start().await?,
        idle().shared("shared").start().await?,
    ];
    let mortal = |number, message| half_persistent(number, message).time_to_live(HOUR);
    let all = [&news, &temporary, &session.queue("orders")];
    for endpoint in all {
        send_bulky(endpoint, DEEP, mortal).await?;
    }

    world.broker().advance_clock(2 * HOUR);
    for (endpoint, backlogs) in all.into_iter().zip([4, 1, 1]) {
        let counters = until(world, endpoint.destination(), |it| held(it) == 0).await;
        assert_eq!((counters.expired, counters.dequeued), (backlogs * DEEP as u64, 0));
    }
    Ok(())
}

async fn expired_messages_leave_from_behind_live_ones_after_a_restart(
    world: &mut World,
) -> Result<()> {
    let session = world.session_as("away").await?;
    session.topic("news").consumer().durable("news").start().await?.close().await?;
    let both = session.queue("orders,topic://news");
    send_bulky(&both, DEEP, |_, message| message).await?;
    send_bulky(&both, 10, |_, message| message.time_to_live(HOUR)).await?;
    world.restart().await;

    world.broker().advance_clock(2 * HOUR);
    for destination in [Destination::queue("orders"), Destination::topic("news")] {
        assert_eq!(until(world, &destination, |it| held(it) <= DEEP).await.expired, 10);
    }
    take_bulky(&mut world.queue("orders").await?.consumer().start().await?, 0..DEEP).await
}

async fn until(world: &World, name: &Destination, wanted: fn(Counters) -> bool) -> Counters {
    loop {
        let mut all = world.broker().counters().into_iter();
        if let Some((_, counters)) = all.find(|(it, counters)| it == name && wanted(*counters)) {
            return counters;
        }
        sleep(Duration::from_millis(2)).await;
    }
}

#[tokio::test]
async fn what_comes_and_goes_leaves_no_destination_and_no_record() -> Result<()> {
    let folder = TempDir::new().unwrap();
    let mut records = Vec::new();
    for rounds in [0, 5] {
        // With so little memory, messages that are not persistent go to disk too.
        let mut limits = Limits::default();
        limits.memory_bytes = 1 << 20;
        let builder = Broker::builder().data(folder.path()).listen("127.0.0.1:0").limits(limits);
        let broker = builder.start().await.unwrap();
        for round in 0..rounds {
            come_and_go(&url(broker.addresses()[0]), &format!("passing-{round}")).await?;
        }
        assert_eq!(broker.counters(), []);
        broker.stop().await;
        records.push(keys_in(folder.path()));
    }
    assert!(!records[0].is_empty());
    assert_eq!(records[1], records[0]);
    Ok(())
}

/// Makes one of everything, fills it, uses a part, and removes it.
async fn come_and_go(url: &str, name: &str) -> Result<()> {
    let connection = ConnectOptions::new().client_id(name).connect(url).await?;
    let session = connection.session(AckMode::Client).await?;
    let (queue, topic) = (session.queue(name), session.topic(name));
    let temporary = session.temporary_queue().await?;
    let consumers = [
        queue.consumer(),
        temporary.consumer(),
        topic.consumer(),
        topic.consumer().durable("one"),
        topic.consumer().shared_durable("other"),
        session.topic(format!("{name}.>")).consumer().shared("pattern"),
    ];
    let consumers = try_join_all(consumers.map(|it| it.prefetch(2).start())).await?;
    for endpoint in [&queue, &topic, &temporary] {
        send_bulky(endpoint, 100, half_persistent).await?;
    }

    let (xa, xid) = (connection.xa_session().await?, Xid::new(1, name.to_owned(), "branch"));
    xa.start(&xid).await?;
    xa.queue(name).send("prepared").await?;
    xa.end().await?;
    xa.prepare(&xid).await?;
    xa.commit(&xid).await?;

    for mut consumer in consumers {
        take_bulky(&mut consumer, 0..10).await?;
        hold(&mut consumer, 1).await?.remove(0).nack_after(HOUR).await?;
        consumer.close().await?;
    }
    session.unsubscribe("one").await?;
    session.unsubscribe("other").await?;
    queue.delete().await?;
    topic.delete().await?;
    connection.close().await
}

/// Of every record in a stopped broker's database.
fn keys_in(data: &Path) -> Vec<String> {
    let mut paths = fs::read_dir(data).unwrap().map(|entry| entry.unwrap().path());
    let (path, options) =
        (paths.find(|it| it.join("CURRENT").exists()).unwrap(), Options::default());
    let families = DB::list_cf(&options, &path).unwrap();
    let database = DB::open_cf_for_read_only(&options, &path, &families, false).unwrap();
    let records = families.iter().flat_map(|family| {
        database.iterator_cf(database.cf_handle(family).unwrap(), IteratorMode::Start)
    });
    records.map(|record| record.unwrap().0.escape_ascii().to_string()).collect()
}
