//! Receipts, pipelining and limits.

use futures::FutureExt;
use postino::{AckMode, Destination, Error, Message, Result, Value};

use crate::world::*;

embedded_and_remote!(
    pipelined_sends_arrive_in_order,
    only_persistent_messages_survive_a_restart,
    each_receipt_has_its_own_outcome,
    flush_reports_a_failure_whose_receipt_was_dropped,
    close_reports_a_failure_whose_receipt_was_dropped,
    a_full_queue_holds_its_producer_until_there_is_room,
    an_oversized_message_is_refused_and_the_connection_goes_on,
    a_header_or_a_name_that_java_cannot_read_whole_is_refused,
    a_producer_is_refused_when_it_is_made,
);

async fn pipelined_sends_arrive_in_order(world: &mut World) -> Result<()> {
    // Several times the session's window and the consumer's.
    let texts = numbers(20_000);
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    let ((), received) =
        tokio::try_join!(send_all(&queue, &texts), take(&mut consumer, texts.len()))?;
    assert!(received == texts);
    world.until("q", |counters| counters.dequeued == 20_000).await;
    Ok(())
}

async fn only_persistent_messages_survive_a_restart(world: &mut World) -> Result<()> {
    let producer = world.queue("q").await?.producer().await?;
    producer.send(Message::text("fleeting").persistent(false)).await?;
    producer.send("kept").await?;
    assert_eq!(world.counters("q").waiting, 2);
    world.restart().await;
    assert_eq!(world.drain("q").await?, ["kept"]);
    Ok(())
}

async fn each_receipt_has_its_own_outcome(world: &mut World) -> Result<()> {
    world.fill("refusing", &["a", "b"]).await?;
    let session = world.session(AckMode::Auto).await?;
    let refused = session.queue("refusing").send_pipelined("c").await?;
    let taken = session.queue("q").send_pipelined("d").await?;
    assert_eq!(taken.await, Ok(()));
    assert_fails!(refused.await, Error::Full(_));
    session.flush().await
}

async fn flush_reports_a_failure_whose_receipt_was_dropped(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Auto).await?;
    for text in ["a", "b", "c"] {
        session.queue("refusing").send_pipelined(text).await?;
    }
    assert_fails!(session.flush().await, Error::Full(_));
    assert_eq!(session.flush().await, Ok(()));
    assert_eq!(world.drain("refusing").await?, ["a", "b"]);
    Ok(())
}

async fn close_reports_a_failure_whose_receipt_was_dropped(world: &mut World) -> Result<()> {
    world.fill("refusing", &["a", "b"]).await?;
    let connection = world.connect().await?;
    connection.session(AckMode::Auto).await?.queue("refusing").send_pipelined("c").await?;
    assert_fails!(connection.close().await, Error::Full(_));
    Ok(())
}

async fn a_full_queue_holds_its_producer_until_there_is_room(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Client).await?;
    let queue = session.queue("blocking");
    queue.send("a").await?;
    let (second, mut third) = (queue.send_pipelined("b").await?, queue.send_pipelined("c").await?);
    session.queue("other").send("goes on").await?;
    assert_eq!((&mut third).now_or_never(), None);

    assert_eq!(take(&mut queue.consumer().start().await?, 3).await?, ["a", "b", "c"]);
    second.await.and(third.await)
}

async fn an_oversized_message_is_refused_and_the_connection_goes_on(
    world: &mut World,
) -> Result<()> {
    let queue = world.queue("q").await?;
    for bytes in [MESSAGE_BYTES + 1, 8 * MESSAGE_BYTES] {
        assert_fails!(queue.send(Message::bytes(vec![0; bytes])).await, Error::TooLarge(_));
    }
    queue.send("small").await?;
    assert_eq!(world.drain("q").await?, ["small"]);
    Ok(())
}

async fn a_header_or_a_name_that_java_cannot_read_whole_is_refused(
    world: &mut World,
) -> Result<()> {
    let queue = world.queue("q").await?;
    let carrying = |text: &str| {
        [
            Message::empty().correlation_id(text),
            Message::empty().jms_type(text),
            Message::empty().group(text),
            Message::empty().reply_to(Destination::queue(text)),
            Message::empty().property(text, 1),
            Message::empty().property("nested", Value::Map(vec![(text.into(), Value::Null)])),
            Message::map([(text, 1)]),
        ]
    };
    for text in ["x".repeat(65_536), "😀".repeat(11_000)] {
        for message in carrying(&text) {
            assert_fails!(queue.send(message).await, Error::TooLarge(_));
        }
    }
    for message in carrying(&"x".repeat(65_535)) {
        queue.send(message).await?;
    }
    assert_eq!(world.drain_messages("q").await?.len(), 7);
    Ok(())
}

async fn a_producer_is_refused_when_it_is_made(world: &mut World) -> Result<()> {
    assert_fails!(world.queue("").await?.producer().await, Error::InvalidDestination(_));
    Ok(())
}
