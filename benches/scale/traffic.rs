//! Numbered messages, sent and checked.

use std::{
    iter,
    ops::Range,
    sync::LazyLock,
    time::{Duration, Instant},
};

use postino::{Consumer, Delivery, Endpoint, Message, Session};
use tokio::time::timeout;

use crate::{Result, scaled};

/// A message that has not come in this time is lost.
pub const PATIENCE: Duration = Duration::from_secs(scaled(600, 30));

const BODY_BYTES: usize = 1024;

/// Random, so that no file system can compress it.
static FILLER: LazyLock<Vec<u8>> =
    LazyLock::new(|| iter::repeat_with(|| fastrand::u8(..)).take(BODY_BYTES).collect());

/// A persistent message of 1 KiB.
pub fn numbered(number: u64) -> Message {
    let mut body = FILLER.clone();
    body[..8].copy_from_slice(&number.to_be_bytes());
    Message::bytes(body)
}

/// Returns once all are confirmed.
pub async fn send(
    session: &Session,
    to: &Endpoint,
    messages: impl IntoIterator<Item = Message>,
) -> Result {
    for message in messages {
        to.send_pipelined(message).await?;
    }
    Ok(session.flush().await?)
}

pub async fn receive(consumer: &mut Consumer) -> Result<Delivery> {
    Ok(timeout(PATIENCE, consumer.receive()).await.map_err(|_| "a message never came")??)
}

/// Consumes exactly these messages, in order.
pub async fn take(consumer: &mut Consumer, numbers: Range<u64>) -> Result {
    for number in numbers {
        let delivery = receive(consumer).await?;
        let body = delivery.bytes()?;
        check!("the size of a body", body.len(), BODY_BYTES);
        check!("the next message", u64::from_be_bytes(body[..8].try_into()?), number);
        delivery.ack().await?;
    }
    Ok(())
}

pub async fn timed(work: impl Future<Output = Result>) -> Result<Duration> {
    let started = Instant::now();
    work.await?;
    Ok(started.elapsed())
}

/// Of at least one time.
pub fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    *times.select_nth_unstable((times.len() - 1) * percent / 100).1
}
