//! Acks, nacks and the broker's redelivery policy.

use postino::{AckMode, Destination, Error, Result};

use crate::world::*;

embedded_and_remote!(
    auto_mode_consumes_only_what_is_handed_over,
    acks_are_individual_and_in_any_order,
    consumers_that_take_turns_each_ack_their_own,
    a_confirmed_ack_survives_a_restart,
    a_program_can_hold_more_than_its_prefetch,
    a_prefetch_of_one_sends_nothing_ahead,
    nacks_use_up_attempts_and_then_dead_letter,
    dead_letter_moves_it_at_once_with_the_cause,
    retries_back_off_and_block_nothing,
    a_nack_with_a_delay_survives_a_restart,
    only_client_mode_can_nack,
);

async fn auto_mode_consumes_only_what_is_handed_over(world: &mut World) -> Result<()> {
    world.fill("q", &["a", "b"]).await?;
    let mut consumer = world.session(AckMode::Auto).await?.queue("q").consumer().start().await?;
    assert_eq!(consumer.receive().await?.text()?, "a");
    consumer.close().await?;
    assert_eq!(world.drain_counted("q").await?, ["b#1"]);
    Ok(())
}

async fn acks_are_individual_and_in_any_order(world: &mut World) -> Result<()> {
    world.fill("q", &["0", "1", "2", "3", "4", "5"]).await?;
    let mut consumer = world.queue("q").await?.consumer().start().await?;
    let mut held: Vec<_> = hold(&mut consumer, 6).await?.into_iter().map(Some).collect();
    for index in [5, 0, 2, 3] {
        held[index].take().unwrap().ack().await?;
    }
    consumer.close().await?;
    assert_eq!(world.drain_counted("q").await?, ["1#2", "4#2"]);
    Ok(())
}

async fn consumers_that_take_turns_each_ack_their_own(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Client).await?;
    let mut first = session.queue("q").consumer().start().await?;
    let mut second = session.queue("q").consumer().start().await?;
    send_all(&session.queue("q"), &numbers(200)).await?;
    let mut texts = Vec::new();
    while texts.len() < 200 {
        let delivery =
            tokio::select! { next = first.receive() => next?, next = second.receive() => next? };
        texts.push(delivery.text()?);
        delivery.ack().await?;
    }
    session.flush().await?;
    world.until("q", |counters| (counters.dequeued, counters.in_flight) == (200, 0)).await;
    texts.sort_by_key(|text| text.parse::<u32>().ok());
    assert_eq!(texts, numbers(200));
    Ok(())
}

async fn a_confirmed_ack_survives_a_restart(world: &mut World) -> Result<()> {
    world.fill("q", &["acked", "held"]).await?;
    let mut consumer = world.queue("q").await?.consumer().start().await?;
    let (first, _second) = (consumer.receive().await?, consumer.receive().await?);
    first.ack_confirmed().await?;
    world.restart().await;
    assert_eq!(world.drain_counted("q").await?, ["held#2"]);
    Ok(())
}

async fn a_program_can_hold_more_than_its_prefetch(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    for prefetch in [0, 1, 2, 5] {
        send_all(&queue, &numbers(40)).await?;
        let mut consumer = queue.consumer().prefetch(prefetch).start().await?;
        let mut held = Vec::new();
        // It keeps every other one, so the newest that it has is often acknowledged.
        for _ in 0..20 {
            held.push(consumer.receive().await?);
            consumer.receive().await?.ack().await?;
        }
        for delivery in held {
            delivery.ack().await?;
        }
        consumer.close().await?;
        assert_eq!(world.drain("q").await?, [""; 0]);
    }
    Ok(())
}

async fn a_prefetch_of_one_sends_nothing_ahead(world: &mut World) -> Result<()> {
    world.fill("q", &["a", "b"]).await?;
    let session = world.session(AckMode::Client).await?;
    let mut busy = session.queue("q").consumer().prefetch(1).start().await?;
    let _at_work = busy.receive().await?;
    session.flush().await?;
    assert_eq!(world.drain("q").await?, ["b"]);
    Ok(())
}

async fn nacks_use_up_attempts_and_then_dead_letter(world: &mut World) -> Result<()> {
    world.fill("q", &["poison"]).await?;
    let mut consumer = world.queue("q").await?.consumer().start().await?;
    for attempt in 1..=3 {
        let delivery = consumer.receive().await?;
        assert_eq!((delivery.delivery_count(), delivery.is_redelivered()), (attempt, attempt > 1));
        delivery.nack().await?;
    }
    let dead = world.queue(DEAD_LETTERS).await?.consumer().start().await?.receive().await?;
    assert_eq!(dead.text()?, "poison");
    assert_eq!(dead.original_destination(), Some(&Destination::queue("q")));
    Ok(())
}

async fn dead_letter_moves_it_at_once_with_the_cause(world: &mut World) -> Result<()> {
    world.fill("q", &["decaf"]).await?;
    let mut consumer = world.queue("q").await?.consumer().start().await?;
    consumer.receive().await?.dead_letter("not served here").await?;
    let dead = world.queue(DEAD_LETTERS).await?.consumer().start().await?.receive().await?;
    let cause = dead.property("dlqDeliveryFailureCause").unwrap();
    assert!(cause.as_str().unwrap().contains("not served here"), "{cause:?}");
    Ok(())
}

async fn retries_back_off_and_block_nothing(world: &mut World) -> Result<()> {
    world.fill("slow", &["hard"]).await?;
    let session = world.session(AckMode::Client).await?;
    let mut consumer = session.queue("slow").consumer().start().await?;
    for wait in [HOUR, 2 * HOUR] {
        let delivery = consumer.receive().await?;
        assert_eq!(delivery.text()?, "hard");
        delivery.nack().await?;
        session.flush().await?;
        world.broker().advance_clock(wait - HOUR / 4);
        session.queue("slow").send("easy").await?;
        assert_eq!(take(&mut consumer, 1).await?, ["easy"]);
        world.broker().advance_clock(HOUR / 4);
    }
    assert_eq!(counted(&*consumer.receive().await?)?, "hard#3");
    Ok(())
}

async fn a_nack_with_a_delay_survives_a_restart(world: &mut World) -> Result<()> {
    world.fill("q", &["later"]).await?;
    let session = world.session(AckMode::Client).await?;
    let mut consumer = session.queue("q").consumer().start().await?;
    consumer.receive().await?.nack_after(HOUR).await?;
    session.connection().close().await?;
    world.restart().await;
    assert_eq!(world.drain("q").await?, [""; 0]);
    world.broker().advance_clock(HOUR);
    let again = world.queue("q").await?.consumer().start().await?.receive().await?;
    assert_eq!(counted(&again)?, "later#2");
    Ok(())
}

async fn only_client_mode_can_nack(world: &mut World) -> Result<()> {
    for mode in [AckMode::Auto, AckMode::Transacted] {
        world.fill("q", &["a"]).await?;
        let mut consumer = world.session(mode).await?.queue("q").consumer().start().await?;
        assert_fails!(consumer.receive().await?.nack().await, Error::IllegalState(_));
        consumer.close().await?;
    }
    Ok(())
}
