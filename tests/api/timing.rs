//! Delays, schedules and expiry, on a clock that the test moves.

use std::time::Duration;

use postino::{AckMode, Error, Message, Result};

use crate::world::*;

embedded_and_remote!(
    a_delayed_message_waits_through_a_restart,
    a_delayed_message_obeys_its_transaction,
    a_message_repeats_so_many_times,
    a_cron_message_comes_at_each_time,
    a_bad_schedule_is_refused_at_the_send,
    an_expired_message_is_not_delivered,
    a_message_that_expires_after_its_prefetch_is_not_handed_over,
);

async fn a_delayed_message_waits_through_a_restart(world: &mut World) -> Result<()> {
    world.queue("q").await?.send(Message::text("later").delay(HOUR)).await?;
    world.restart().await;
    assert_eq!(world.drain("q").await?, [""; 0]);
    world.broker().advance_clock(HOUR);
    assert_eq!(take(&mut world.queue("q").await?.consumer().start().await?, 1).await?, ["later"]);
    Ok(())
}

async fn a_delayed_message_obeys_its_transaction(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Transacted).await?;
    session.queue("q").send(Message::text("rolled back").delay(HOUR)).await?;
    session.rollback().await?;
    session.queue("q").send(Message::text("committed").delay(2 * HOUR)).await?;
    session.commit().await?;
    world.broker().advance_clock(2 * HOUR);
    assert_eq!(
        take(&mut world.queue("q").await?.consumer().start().await?, 1).await?,
        ["committed"]
    );
    Ok(())
}

async fn a_message_repeats_so_many_times(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    queue.send(Message::text("end").delay(4 * HOUR)).await?;
    queue.send(Message::text("tick").delay(HOUR).repeat(2, HOUR)).await?;
    for _ in 0..3 {
        world.broker().advance_clock(HOUR);
        assert_eq!(take(&mut consumer, 1).await?, ["tick"]);
    }
    world.broker().advance_clock(HOUR);
    assert_eq!(take(&mut consumer, 1).await?, ["end"]);
    world.broker().advance_clock(HOUR);
    queue.send("no more ticks").await?;
    assert_eq!(take(&mut consumer, 1).await?, ["no more ticks"]);
    Ok(())
}

async fn a_cron_message_comes_at_each_time(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    queue.send(Message::text("chime").cron("0 * * * *")).await?;
    for _ in 0..2 {
        world.broker().advance_clock(HOUR);
        assert_eq!(take(&mut consumer, 1).await?, ["chime"]);
    }
    Ok(())
}

async fn a_bad_schedule_is_refused_at_the_send(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    assert_fails!(queue.send(Message::empty().cron("at teatime")).await, Error::InvalidMessage(_));
    Ok(())
}

async fn an_expired_message_is_not_delivered(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    for (text, life) in
        [("stale", HOUR), ("zero is never", Duration::ZERO), ("fresh", Duration::MAX)]
    {
        queue.send(Message::text(text).time_to_live(life)).await?;
    }
    world.broker().advance_clock(HOUR);
    assert_eq!(world.drain("q").await?, ["zero is never", "fresh"]);
    world.until("q", |counters| counters.expired == 1).await;
    Ok(())
}

async fn a_message_that_expires_after_its_prefetch_is_not_handed_over(
    world: &mut World,
) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    // A remote client has only the real clock.
    let life = Duration::from_millis(200);
    queue.send(Message::text("stale").time_to_live(life)).await?;
    queue.send("fresh").await?;
    tokio::time::sleep(life).await;
    assert_eq!(take(&mut consumer, 1).await?, ["fresh"]);
    world.until("q", |counters| counters.expired == 1).await;
    Ok(())
}
