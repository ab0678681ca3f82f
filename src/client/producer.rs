//! Sending.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, ready},
    time::Duration,
};

use tokio::task::coop;

use super::{
    Error, Message, Receipt, Received, Result, Session,
    state::{Shared, State},
};
use crate::message::{self as wire, Destination, Text};

/// Sends to one destination. Clones are cheap. A session's sends arrive in the order of the calls.
///
/// A send that is cancelled has sent the whole message, or nothing.
#[derive(Clone, Debug)]
pub struct Producer {
    pub(super) session: Session,
    pub(super) destination: Destination,
}

impl Producer {
    /// Where it sends.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Returns once the broker has the message, and has stored it if it is persistent.
    /// In a transaction it is stored by the commit.
    pub async fn send(&self, message: impl Into<Message>) -> Result<()> {
        self.send_pipelined(message).await?.await
    }

    /// Returns once the message is on its way, so that many can share a write and a sync.
    /// Waits only while the session has 8 MiB of sends unconfirmed, or 1 MiB of non-persistent ones.
    pub async fn send_pipelined(&self, message: impl Into<Message>) -> Result<Receipt> {
        let id = self.session.id();
        let ticket =
            self.when_ready(message.into(), |state, sealed| state.send(id, sealed)).await?;
        Ok(Receipt(self.session.shared().reply(ticket)))
    }

    /// Sends a request and waits for the reply that carries its correlation id.
    ///
    /// This sets `reply_to`. Unless the message has its own, the correlation id is its message id
    /// and its time to live is `timeout`.
    ///
    /// ```
    /// # use postino::{AckMode};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let broker = postino::Broker::builder().temporary().start().await?;
    /// # let connection = broker.connect().await?;
    /// let session = connection.session(AckMode::Auto).await?;
    /// let prices = session.queue("prices");
    /// let answering = async {
    ///     let question = prices.consumer().start().await?.receive().await?;
    ///     session.reply(&question, "1.20").await
    /// };
    /// let asking = prices.request("espresso", std::time::Duration::from_secs(30));
    /// let (reply, ()) = tokio::try_join!(asking, answering)?;
    /// assert_eq!(reply.text()?, "1.20");
    /// # Ok(()) }
    /// ```
    pub async fn request(
        &self,
        message: impl Into<Message>,
        timeout: Duration,
    ) -> Result<Received> {
        let mut message = message.into();
        message.time_to_live.get_or_insert(timeout);
        let (shared, session) = (self.session.shared(), self.session.id());
        let exchange = async {
            let opening = shared.with(|state| state.open_replies(session))?;
            let [created, started] = opening.map(|ticket| shared.reply(ticket));
            // Both are awaited, so that the next request finds a refusal on the books.
            created.await.and(started.await)?;
            let request = |state: &mut State, sealed| state.request(session, sealed);
            let (ticket, id, reply) = self.when_ready(message, request).await?;
            let _awaited = Awaited { shared, id };
            shared.reply(ticket).await?;
            reply.await.map_err(|_| shared.with(|state| state.why_no_reply()))
        };
        tokio::time::timeout(timeout, exchange).await.unwrap_or(Err(Error::Timeout))
    }

    /// Runs `send` when the session's window has room.
    async fn when_ready<T>(
        &self,
        message: Message,
        send: impl Fn(&mut State, Arc<wire::Message>) -> Result<T>,
    ) -> Result<T> {
        let now = self.session.connection().clock().now();
        let mut sealed = Some(message.seal(&self.destination, now)?);
        poll_fn(move |context| {
            // A loop of sends must leave the runtime time to carry them.
            let budget = ready!(coop::poll_proceed(context));
            self.session.shared().with(|state| {
                ready!(state.poll_window(self.session.id(), context));
                budget.made_progress();
                Poll::Ready(send(state, sealed.take().expect("it is sent once")))
            })
        })
        .await
    }
}

/// Stops the wait for a reply, however the request ends.
struct Awaited<'a> {
    shared: &'a Shared,
    id: Text,
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        self.shared.with(|state| state.forget_request(&self.id));
    }
}
