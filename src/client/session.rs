//! A session: one order of sends, one way to acknowledge, one transaction at a time.

use std::sync::Arc;

use super::{
    Connection, Endpoint, Error, Message, Received, Result,
    state::{Mode, Shared},
};
use crate::{
    command::{Command, SessionId},
    message::{Destination, DestinationKind},
};

/// When a session's deliveries count as consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AckMode {
    /// As each is handed to the program. One that the program then fails on does not come again.
    Auto,
    /// When the program calls [`ack`](super::Delivery::ack) on each, in any order.
    Client,
    /// At [`commit`](Session::commit), atomically with the session's sends.
    Transacted,
}

/// Sends and receives on a connection. Clones are cheap and share it, transaction included.
///
/// It closes when the last clone is dropped, with all endpoints and consumers made from it.
///
/// ```
/// # use postino::{AckMode};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let broker = postino::Broker::builder().temporary().start().await?;
/// # let connection = broker.connect().await?;
/// let session = connection.session(AckMode::Transacted).await?;
/// session.queue("orders").send("mocha").await?;
/// session.topic("audit").send("one mocha ordered").await?;
/// session.commit().await?; // Both, or neither.
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Session(Arc<Open>);

#[derive(Debug)]
struct Open {
    connection: Connection,
    id: SessionId,
    mode: Mode,
}

impl Session {
    pub(super) fn open(connection: &Connection, mode: Mode) -> Result<Self> {
        let id = connection.shared().with(|state| state.open_session(mode))?;
        Ok(Self(Arc::new(Open { connection: connection.clone(), id, mode })))
    }

    pub(super) fn id(&self) -> SessionId {
        self.0.id
    }

    pub(super) fn mode(&self) -> Mode {
        self.0.mode
    }

    pub(super) fn shared(&self) -> &Shared {
        self.0.connection.shared()
    }

    /// The connection that it belongs to.
    pub fn connection(&self) -> &Connection {
        &self.0.connection
    }

    /// A queue, which is made when it is first used; or a list (`a,b`) or pattern (`a.*`, `a.>`).
    pub fn queue(&self, name: impl AsRef<str>) -> Endpoint {
        self.endpoint(Destination::queue(name))
    }

    /// A topic, which is made when it is first used; or a list or pattern, as for queues.
    pub fn topic(&self, name: impl AsRef<str>) -> Endpoint {
        self.endpoint(Destination::topic(name))
    }

    /// Any destination, such as a message's [`reply_to`](Received::reply_to).
    pub fn endpoint(&self, destination: impl Into<Destination>) -> Endpoint {
        Endpoint::new(self.clone(), destination.into())
    }

    /// A queue that only this connection can consume from, and that ends with it.
    pub async fn temporary_queue(&self) -> Result<Endpoint> {
        self.temporary(DestinationKind::TempQueue).await
    }

    /// A topic that only this connection can consume from, and that ends with it.
    pub async fn temporary_topic(&self) -> Result<Endpoint> {
        self.temporary(DestinationKind::TempTopic).await
    }

    async fn temporary(&self, kind: DestinationKind) -> Result<Endpoint> {
        let endpoint = self.endpoint(self.shared().with(|state| state.name_temporary(kind)));
        let forget =
            |_: &Error| self.shared().with(|it| it.forget_temporary(endpoint.destination()));
        endpoint.create().await.inspect_err(forget)?;
        Ok(endpoint)
    }

    /// Sends `reply` where `request` asks, with the correlation id that its sender looks for.
    pub async fn reply(&self, request: &Received, reply: impl Into<Message>) -> Result<()> {
        let (to, reply) = request.address_reply(reply.into())?;
        self.endpoint(to).send(reply).await
    }

    /// Deletes a durable subscription that has no consumer, with its messages.
    pub async fn unsubscribe(&self, name: impl AsRef<str>) -> Result<()> {
        self.command(Command::Unsubscribe(name.as_ref().into())).await
    }

    /// Makes all that was sent and received since the last commit or rollback take effect at once.
    ///
    /// After [`Error::OutcomeUnknown`] all of it took effect, or none. After any other error from
    /// the broker, none did. Either way the session is ready for its next transaction.
    pub async fn commit(&self) -> Result<()> {
        self.shared().call(|state| state.finish(self.id(), Command::Commit)).await
    }

    /// Discards the transaction's sends. What it received uses up an attempt, and comes again as
    /// its destination's redelivery policy says.
    pub async fn rollback(&self) -> Result<()> {
        match self.shared().call(|state| state.finish(self.id(), Command::Rollback)).await {
            Err(Error::RolledBack(_)) => Ok(()),
            result => result,
        }
    }

    /// Waits until the broker has stored the sends and acknowledgements so far.
    ///
    /// Reports the first failure, since the last flush, of a send whose receipt was dropped; or
    /// [`Error::OutcomeUnknown`] if the connection broke with acknowledgements unconfirmed.
    pub async fn flush(&self) -> Result<()> {
        self.shared().call(|state| state.flush(self.id())).await?;
        self.shared().with(|state| state.take_unreported(self.id()))
    }

    /// Rolls back its transaction, closes its consumers, and waits until what they held is back.
    pub async fn close(&self) -> Result<()> {
        self.shared().call(|state| Ok(state.close_session(self.id()))).await
    }

    pub(crate) async fn command(&self, command: Command) -> Result<()> {
        self.shared().call(|state| state.ask(command)).await
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let shared = self.connection.shared();
        drop(shared.reply(shared.with(|state| state.close_session(self.id))));
    }
}
