//! The time of day jumps under a running broker.

use std::time::Duration;

use postino::Result;

use crate::{
    server::{Server, Volume, number, numbered, soon},
    shim::{Dial, Shim},
};

const HOUR: Duration = Duration::from_secs(3600);
const YEAR_SECONDS: i64 = 365 * 24 * 3600;

#[tokio::test]
async fn a_jump_forward_expires_nothing() -> Result<()> {
    let (volume, shim) = (Volume::new(), Shim::new());
    let server = Server::start(&volume, Some(&shim)).await;
    let queue = server.queue("q").await?;
    queue.send(numbered(0, 8).time_to_live(HOUR)).await?;
    shim.set(Dial::SecondsAhead, YEAR_SECONDS);
    queue.send(numbered(1, 8).time_to_live(HOUR)).await?;
    queue.send(numbered(2, 8)).await?;
    assert_eq!(server.consume("q", "", 1).await?, [0]);
    assert!(server.said().contains("clock has jumped"));
    shim.set(Dial::SecondsAhead, 0);
    assert_eq!(server.browse("q").await?, [1, 2]);
    Ok(())
}

#[tokio::test]
async fn a_jump_back_holds_up_no_retry() -> Result<()> {
    let (volume, shim) = (Volume::new(), Shim::new());
    let server = Server::start(&volume, Some(&shim)).await;
    let queue = server.queue("q").await?;
    let mut consumer = queue.consumer().start().await?;
    queue.send(numbered(0, 8)).await?;
    consumer.receive().await?.nack().await?;
    // Once this has come round, the retry is waiting.
    queue.send(numbered(1, 8)).await?;
    shim.set(Dial::SecondsAhead, -YEAR_SECONDS);
    let (one, other) = (soon(consumer.receive()).await?, soon(consumer.receive()).await?);
    assert_eq!(number(&one) + number(&other), 1);
    one.ack_confirmed().await?;
    other.ack_confirmed().await?;
    assert!(server.browse("q").await?.is_empty());
    Ok(())
}
