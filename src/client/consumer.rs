//! Receiving.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::Stream;
use tokio::task::coop;

use super::{Browser, Delivery, Error, Result, Session, state::Patience};
use crate::{
    command::{Consume, ConsumerId},
    message::Destination,
};

const DEFAULT_PREFETCH: u32 = 1000;

/// The optional parts of a consumer.
///
/// ```
/// # use postino::{AckMode, Message};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let broker = postino::Broker::builder().temporary().start().await?;
/// # let connection = broker.connect().await?;
/// let orders = connection.session(AckMode::Client).await?.queue("orders");
/// orders.send(Message::text("tea").property("country", "GB")).await?;
/// orders.send(Message::text("espresso").property("country", "IT")).await?;
///
/// let mut italian = orders.consumer().selector("country = 'IT'").start().await?;
/// assert_eq!(italian.receive().await?.text()?, "espresso");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is received until `start`, `browse` or `pool` is awaited"]
pub struct ConsumerBuilder {
    pub(super) session: Session,
    pub(super) consume: Consume,
    pub(super) prefetch: Option<u32>,
}

impl ConsumerBuilder {
    pub(super) fn new(session: Session, destination: Destination) -> Self {
        Self { session, consume: Consume::new(destination, 0), prefetch: None }
    }

    fn set(mut self, change: impl FnOnce(&mut Consume)) -> Self {
        change(&mut self.consume);
        self
    }

    /// Only the messages that a JMS selector, such as `country = 'IT' AND cups > 1`, matches.
    pub fn selector(self, selector: impl AsRef<str>) -> Self {
        self.set(|consume| consume.selector = Some(selector.as_ref().into()))
    }

    /// How many messages the broker sends ahead: 1,000 by default. With 0, each is asked for when
    /// the program wants it, so that none waits behind a slow consumer.
    pub fn prefetch(self, messages: u32) -> Self {
        Self { prefetch: Some(messages), ..self }
    }

    /// Leaves out what this connection publishes.
    pub fn no_local(self) -> Self {
        self.set(|consume| consume.no_local = true)
    }

    /// A subscription to a topic that collects messages while it has no consumer.
    /// The connection needs a [client id](super::ConnectOptions::client_id).
    pub fn durable(self, name: impl AsRef<str>) -> Self {
        self.subscription(name.as_ref(), true, false)
    }

    /// A subscription to a topic whose consumers share its messages. It ends with the last of them.
    pub fn shared(self, name: impl AsRef<str>) -> Self {
        self.subscription(name.as_ref(), false, true)
    }

    /// A shared subscription that also collects messages while it has no consumer.
    pub fn shared_durable(self, name: impl AsRef<str>) -> Self {
        self.subscription(name.as_ref(), true, true)
    }

    fn subscription(self, name: &str, durable: bool, shared: bool) -> Self {
        self.set(|consume| {
            consume.subscription = Some(name.into());
            (consume.durable, consume.shared) = (durable, shared);
        })
    }

    /// Gets all of a queue's messages for as long as it is the first exclusive consumer.
    pub fn exclusive(self) -> Self {
        self.set(|consume| consume.exclusive = true)
    }

    /// Consumers of a lower priority get only what this one has no room for. The default is 0.
    pub fn priority(self, priority: i8) -> Self {
        self.set(|consume| consume.priority = priority)
    }

    /// Starts with each topic's [retained](super::Message::retain) message.
    pub fn retroactive(self) -> Self {
        self.set(|consume| consume.retroactive = true)
    }

    /// Returns once the broker has the consumer: it misses nothing that is published later.
    pub async fn start(self) -> Result<Consumer> {
        let Self { session, mut consume, prefetch } = self;
        consume.prefetch = prefetch.unwrap_or(DEFAULT_PREFETCH);
        let (id, ticket) =
            session.shared().with(|state| state.open_consumer(session.id(), consume))?;
        let consumer = Consumer { session, id, has_ended: false };
        consumer.session.shared().reply(ticket).await?;
        Ok(consumer)
    }

    /// Looks at a queue's messages without consuming them.
    pub async fn browse(self) -> Result<Browser> {
        let prefetch = self.prefetch.map(|messages| messages.max(1));
        Self { prefetch, ..self }.set(|consume| consume.browse = true).start().await.map(Browser)
    }
}

/// A stream of deliveries. Dropping it returns all that it has not acknowledged.
///
/// Waiting for a delivery is safe to cancel. The stream ends when its session or connection is
/// closed, and after an error that it cannot go on from.
#[derive(Debug)]
pub struct Consumer {
    session: Session,
    id: ConsumerId,
    has_ended: bool,
}

impl Consumer {
    /// Waits for the next delivery.
    pub async fn receive(&mut self) -> Result<Delivery> {
        poll_fn(|context| self.poll(Patience::Forever, context)).await?.ok_or(Error::Closed)
    }

    /// Waits at most this long. With a prefetch of 0, `None` means that the broker has searched
    /// all that it holds, even if `time` is zero.
    pub async fn receive_timeout(&mut self, time: Duration) -> Result<Option<Delivery>> {
        if !time.is_zero()
            && let Ok(result) = tokio::time::timeout(time, self.receive()).await
        {
            return result.map(Some);
        }
        self.session.shared().with(|state| state.pull_last(self.id));
        poll_fn(|context| self.poll(Patience::Spent, context)).await
    }

    /// As dropping it, but waits until the broker has taken back what it held.
    pub async fn close(self) -> Result<()> {
        self.session.shared().call(|state| Ok(state.close_consumer(self.id))).await
    }

    fn poll(&self, patience: Patience, context: &mut Context) -> Poll<Result<Option<Delivery>>> {
        // A loop over a full buffer must leave the runtime time to carry its acks.
        let budget = ready!(coop::poll_proceed(context));
        let shared = self.session.shared();
        let handed = ready!(shared.with(|state| state.poll_receive(self.id, patience, context)));
        budget.made_progress();
        Poll::Ready(Ok(handed?.map(|(received, claim)| Delivery {
            received,
            claim: claim.map(|claim| (shared.clone(), claim)),
            mode: self.session.mode(),
        })))
    }
}

impl Stream for Consumer {
    type Item = Result<Delivery>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let next = ready!(self.poll(Patience::Forever, context));
        self.has_ended = !matches!(
            next,
            Ok(Some(_)) | Err(Error::Gap(_) | Error::RolledBack(_) | Error::IllegalState(_))
        );
        Poll::Ready(next.transpose().filter(|next| !matches!(next, Err(Error::Closed))))
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let shared = self.session.shared();
        drop(shared.reply(shared.with(|state| state.close_consumer(self.id))));
    }
}
