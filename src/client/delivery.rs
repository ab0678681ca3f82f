//! A message in a consumer's hands.

use std::{ops::Deref, time::Duration};

use super::{
    Error, Received, Result,
    state::{Claim, Mode, Shared},
};
use crate::command::Outcome;

/// A [`Received`] message that the broker has given to this consumer.
///
/// In an [`AckMode::Client`](super::AckMode::Client) session, dropping it unsettled is a
/// [`nack`](Self::nack), so that an early return, a panic or a cancelled future loses nothing.
///
/// ```
/// # use postino::{AckMode};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let broker = postino::Broker::builder().temporary().start().await?;
/// # let connection = broker.connect().await?;
/// let orders = connection.session(AckMode::Client).await?.queue("orders");
/// orders.send("mocha").await?;
/// let mut consumer = orders.consumer().start().await?;
/// consumer.receive().await?.nack_after(std::time::Duration::ZERO).await?;
///
/// let again = consumer.receive().await?;
/// assert_eq!(again.delivery_count(), 2);
/// again.ack().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Delivery {
    pub(super) received: Received,
    /// `None` if the session settles it, or it is settled already.
    pub(super) claim: Option<(Shared, Claim)>,
    pub(super) mode: Mode,
}

impl Delivery {
    /// Consumes the message. In the other modes than `Client` the session does, and this is idle.
    ///
    /// It does not wait for the broker, so a crash just after it can bring the message again,
    /// marked as redelivered. Flushing the session or closing the connection waits.
    pub async fn ack(mut self) -> Result<()> {
        let Some((shared, claim)) = self.claim.take() else { return Ok(()) };
        shared.with(|state| state.settle(claim, Outcome::Consumed))
    }

    /// Consumes the message, and waits until the broker has stored that: it never comes again.
    pub async fn ack_confirmed(mut self) -> Result<()> {
        let (shared, claim) = self.take_claim()?;
        shared.call(|state| state.settle_confirmed(claim)).await
    }

    /// Uses up an attempt. The message comes again as its destination's redelivery policy says,
    /// or goes to the dead-letter queue if that was the last.
    pub async fn nack(self) -> Result<()> {
        self.settle(Outcome::Failed(None))
    }

    /// As [`nack`](Self::nack), with this delay in place of the policy's.
    pub async fn nack_after(self, delay: Duration) -> Result<()> {
        self.settle(Outcome::Failed(Some(delay)))
    }

    /// Moves the message to the dead-letter queue at once, with this as the cause.
    pub async fn dead_letter(self, cause: impl AsRef<str>) -> Result<()> {
        self.settle(Outcome::Poison(cause.as_ref().into()))
    }

    fn settle(mut self, outcome: Outcome) -> Result<()> {
        let (shared, claim) = self.take_claim()?;
        shared.with(|state| state.settle(claim, outcome))
    }

    fn take_claim(&mut self) -> Result<(Shared, Claim)> {
        self.claim.take().ok_or_else(|| {
            Error::IllegalState(String::from(if self.received.advisory.is_some() {
                "an advisory is delivered once, and needs no acknowledgement"
            } else if self.mode.is_transacted() {
                "this delivery is settled with its transaction: commit it or roll it back"
            } else {
                "this delivery was acknowledged as it was handed over: use `AckMode::Client`"
            }))
        })
    }
}

impl Deref for Delivery {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.received
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if let Some((shared, claim)) = self.claim.take() {
            // It fails only if the message is back with the broker already.
            let _ = shared.with(|state| state.settle(claim, Outcome::Failed(None)));
        }
    }
}
