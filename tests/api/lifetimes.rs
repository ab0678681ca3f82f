//! Dropping, closing and cancelling.

use std::time::Duration;

use futures::{FutureExt, StreamExt};
use postino::{AckMode, Error, Result};
use tokio::task::yield_now;

use crate::world::*;

embedded_and_remote!(
    a_dropped_consumer_returns_what_it_held,
    a_dropped_delivery_comes_again,
    a_dropped_session_rolls_back,
    a_dropped_connection_frees_its_client_id,
    cancelled_receives_lose_nothing,
    a_cancelled_start_leaves_no_consumer,
    a_cancelled_send_is_whole_or_nothing,
    a_receive_that_times_out_leaves_the_next_message,
    closing_ends_every_handle,
    a_stopped_broker_fails_its_connections,
);

async fn a_dropped_consumer_returns_what_it_held(world: &mut World) -> Result<()> {
    world.fill("q", &["seen", "prefetched"]).await?;
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    let seen = consumer.receive().await?;
    drop(consumer);
    assert_eq!(seen.ack().await, Err(Error::Returned));
    world.until("q", |counters| (counters.consumers, counters.waiting) == (0, 2)).await;
    assert_eq!(world.drain_counted("q").await?, ["seen#2", "prefetched#1"]);
    Ok(())
}

async fn a_dropped_delivery_comes_again(world: &mut World) -> Result<()> {
    world.fill("q", &["a"]).await?;
    let mut consumer = world.queue("q").await?.consumer().start().await?;
    drop(consumer.receive().await?);
    assert_eq!(counted(&*consumer.receive().await?)?, "a#2");
    Ok(())
}

async fn a_dropped_session_rolls_back(world: &mut World) -> Result<()> {
    world.fill("in", &["a"]).await?;
    let connection = world.connect().await?;
    let session = connection.session(AckMode::Transacted).await?;
    session.queue("in").consumer().start().await?.receive().await?;
    session.queue("out").send("b").await?;
    drop(session);
    let again = world.queue("in").await?.consumer().start().await?.receive().await?;
    assert_eq!(counted(&again)?, "a#2");
    assert_eq!(world.drain("out").await?, [""; 0]);
    connection.close().await
}

async fn a_dropped_connection_frees_its_client_id(world: &mut World) -> Result<()> {
    let session = world.session_as("anna").await?;
    assert_fails!(world.session_as("anna").await, Error::InvalidClientId(_));
    session.queue("q").send_pipelined("last words").await?;
    drop(session);
    while let Err(error) = world.session_as("anna").await {
        assert!(matches!(error, Error::InvalidClientId(_)), "{error}");
    }
    world.until("q", |counters| counters.waiting == 1).await;
    Ok(())
}

async fn cancelled_receives_lose_nothing(world: &mut World) -> Result<()> {
    let queue = world.session(AckMode::Auto).await?.queue("q");
    for prefetch in [0, 3] {
        let mut consumer = queue.consumer().prefetch(prefetch).start().await?;
        // This one is cancelled for sure; those below are whenever the broker is the slower.
        assert!(consumer.receive().now_or_never().is_none());
        send_all(&queue, &numbers(100)).await?;
        let mut texts = Vec::new();
        while texts.len() < 100 {
            tokio::select! {
                biased;
                delivery = consumer.receive() => texts.push(delivery?.text()?),
                () = yield_now() => {}
            }
        }
        assert_eq!(texts, numbers(100));
    }
    Ok(())
}

async fn a_cancelled_start_leaves_no_consumer(world: &mut World) -> Result<()> {
    world.fill("q", &["a"]).await?;
    let session = world.session(AckMode::Auto).await?;
    assert!(session.queue("q").consumer().start().now_or_never().is_none());
    let first = session.queue("q").consumer().start().await?.receive().await?;
    assert_eq!(counted(&first)?, "a#1");
    Ok(())
}

async fn a_cancelled_send_is_whole_or_nothing(world: &mut World) -> Result<()> {
    let session = world.session(AckMode::Auto).await?;
    let queue = session.queue("q");
    drop(queue.send("never polled"));
    assert!(queue.send("on its way").now_or_never().is_none());
    session.flush().await?;
    assert_eq!(world.drain("q").await?, ["on its way"]);
    Ok(())
}

async fn a_receive_that_times_out_leaves_the_next_message(world: &mut World) -> Result<()> {
    let queue = world.session(AckMode::Auto).await?.queue("q");
    for prefetch in [0, 10] {
        let mut consumer = queue.consumer().prefetch(prefetch).start().await?;
        assert!(consumer.receive_timeout(Duration::from_millis(5)).await?.is_none());
        queue.send("a").await?;
        assert_eq!(consumer.receive_timeout(HOUR).await?.unwrap().text()?, "a");
    }
    Ok(())
}

async fn closing_ends_every_handle(world: &mut World) -> Result<()> {
    let connection = world.connect().await?;
    for whole_connection in [false, true] {
        let session = connection.session(AckMode::Client).await?;
        let mut consumer = session.queue("q").consumer().start().await?;
        let waiting = tokio::spawn(async move { (consumer.next().await.is_none(), consumer) });
        yield_now().await;
        if whole_connection {
            connection.close().await?
        } else {
            session.close().await?
        }
        let (has_ended, mut consumer) = waiting.await.unwrap();
        assert!(has_ended);
        assert_fails!(consumer.receive().await, Error::Closed);
        assert_fails!(session.queue("q").send("a").await, Error::Closed);
        session.close().await?;
    }
    assert_fails!(connection.session(AckMode::Auto).await, Error::Closed);
    connection.close().await
}

async fn a_stopped_broker_fails_its_connections(world: &mut World) -> Result<()> {
    let queue = world.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    world.stop().await;
    assert_fails!(consumer.next().await.unwrap(), Error::ConnectionLost(_));
    assert!(consumer.next().await.is_none());
    assert_fails!(queue.send("a").await, Error::ConnectionLost(_));
    Ok(())
}
