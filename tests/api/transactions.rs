//! Local transactions.

use postino::{AckMode, Error, Message, Result};

use crate::world::*;

embedded_and_remote!(
    sends_and_receipts_take_effect_at_the_commit,
    a_rollback_discards_sends_and_uses_up_attempts,
    a_transaction_can_be_larger_than_the_prefetch,
    a_refused_send_fails_the_commit,
    an_empty_transaction_can_be_ended,
    other_modes_cannot_commit,
);

async fn sends_and_receipts_take_effect_at_the_commit(world: &mut World) -> Result<()> {
    world.fill("in", &["a", "left"]).await?;
    let session = world.session(AckMode::Transacted).await?;
    let mut consumer = session.queue("in").consumer().prefetch(0).start().await?;
    session.queue("out").send(consumer.receive().await?.to_message()).await?;
    assert_eq!(world.drain("out").await?, [""; 0]);
    session.commit().await?;
    world.restart().await;
    assert_eq!(world.drain("in").await?, ["left"]);
    assert_eq!(world.drain("out").await?, ["a"]);
    Ok(())
}

async fn a_rollback_discards_sends_and_uses_up_attempts(world: &mut World) -> Result<()> {
    world.fill("in", &["a"]).await?;
    let session = world.session(AckMode::Transacted).await?;
    let mut consumer = session.queue("in").consumer().start().await?;
    for attempt in 1..=3 {
        assert_eq!(consumer.receive().await?.delivery_count(), attempt);
        session.queue("out").send("b").await?;
        session.rollback().await?;
    }
    world.until(DEAD_LETTERS, |counters| counters.waiting == 1).await;
    assert_eq!(world.drain("out").await?, [""; 0]);
    Ok(())
}

async fn a_transaction_can_be_larger_than_the_prefetch(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Transacted).await?;
    send_all(&session.queue("q"), &numbers(10_000)).await?;
    session.commit().await?;
    let mut consumer = session.queue("q").consumer().prefetch(100).start().await?;
    assert!(take(&mut consumer, 10_000).await? == numbers(10_000));
    assert_eq!(world.counters("q").dequeued, 0);
    session.commit().await?;
    assert_eq!(world.counters("q").dequeued, 10_000);
    Ok(())
}

async fn a_refused_send_fails_the_commit(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Transacted).await?;
    let queue = session.queue("q");
    for bytes in [MESSAGE_BYTES + 1, 8 * MESSAGE_BYTES] {
        queue.send_pipelined("with the large one").await?;
        queue.send_pipelined(Message::bytes(vec![0; bytes])).await?;
        assert_fails!(session.commit().await, Error::RolledBack(_));
    }
    queue.send("next").await?;
    session.commit().await?;
    assert_eq!(world.drain("q").await?, ["next"]);
    Ok(())
}

async fn an_empty_transaction_can_be_ended(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Transacted).await?;
    assert_eq!((session.commit().await, session.rollback().await), (Ok(()), Ok(())));
    Ok(())
}

async fn other_modes_cannot_commit(world: &mut World) -> Result<()> {
    assert_fails!(world.session(AckMode::Client).await?.commit().await, Error::IllegalState(_));
    Ok(())
}
