//! What a client can ask.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Cause, ConsumerId, Import, Login, Receipt, Refusal, SessionId, Tag, TransactionId, Xid,
};
use crate::message::{Destination, Message, Text};

/// Selectors search properties, and decoded ones take many times their size.
pub const PROPERTY_BYTES: usize = 1 << 20;

/// With a receipt, a command gets exactly one reply, after all that it stored is synced.
/// Without one, it is heard of again only if it fails.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub receipt: Option<Receipt>,
    pub command: Command,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    /// Comes before all else, and may come again after `Disconnect`.
    Connect(Box<Login>),
    /// Rolls back open transactions and closes everything. Answered once all acks are synced.
    Disconnect(Seen),
    CloseSession(SessionId, Seen),

    /// Creates a destination unless it exists. A temporary one belongs to this connection, and
    /// its name starts with the connection's name.
    CreateDestination(Destination),
    DeleteDestination(Destination),
    /// Refuses now what a send to this destination would be refused later.
    OpenProducer(Destination),
    Send {
        session: SessionId,
        transaction: Option<TransactionId>,
        message: Arc<Message>,
    },
    /// Stands in for a send that the protocol could not take, so that its transaction fails too.
    RefusedSend {
        transaction: Option<TransactionId>,
        refusal: Refusal,
    },

    /// Deliveries may come before the reply.
    Consume(ConsumerId, Box<Consume>),
    CloseConsumer(ConsumerId, Seen),
    SetPrefetch(ConsumerId, u32),
    /// Asks a consumer with prefetch 0 for one delivery, or else [`Empty`](super::Event::Empty).
    /// It replaces a pull that is still waiting.
    Pull(ConsumerId, Wait),
    Ack(Ack),
    /// Deletes a durable subscription of this connection's client id, with its messages.
    Unsubscribe(Text),

    /// Opens a transaction, or joins an XA branch.
    Begin(TransactionId),
    /// Commits in one phase. If it is refused, the transaction has been rolled back.
    Commit(TransactionId),
    Rollback(TransactionId),
    /// Hands this connection's work to the branch, so that any connection can finish it.
    End(Xid),
    Prepare(Xid),
    CommitPrepared(Xid),
    /// Lists the prepared branches.
    Recover,
    Forget(Xid),

    /// Does nothing. Its reply follows the sync of all that the connection has stored so far.
    Flush,

    /// Gives a connection that logged in without a client id this one. Unless it is to be the
    /// `sole` connection of that id, others may have it too.
    Identify {
        client_id: Text,
        sole: bool,
    },
    /// Replaces the credit of a consumer that was opened [`on_credit`](Consume::on_credit).
    Credit(ConsumerId, Credit),
    /// Asks for the terms of a durable subscription of this client id, or a `global` one.
    FindSubscription {
        name: Text,
        global: bool,
    },
    /// As `Unsubscribe`, for a [`global`](Consume::global) subscription.
    UnsubscribeGlobal(Text),

    Import(Box<Import>),
    /// Refused unless this is the broker of that id.
    CheckBroker(Text),
}

impl Command {
    /// The send of a message that came off the wire, or its refusal if no client could read it.
    pub fn checked_send(
        session: SessionId,
        transaction: Option<TransactionId>,
        message: Arc<Message>,
    ) -> Self {
        // The broker refuses longer ones, and walking them could take long.
        let is_short = message.properties.encoded_len() <= PROPERTY_BYTES;
        match if is_short { message.properties.check() } else { Ok(()) } {
            Ok(()) => Self::Send { session, transaction, message },
            Err(malformed) => {
                let reason = format!("the message's properties are malformed: {malformed}");
                Self::RefusedSend { transaction, refusal: Cause::InvalidMessage.because(reason) }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consume {
    pub destination: Destination,
    pub selector: Option<Text>,
    /// How many deliveries may be out that the application has not seen. With 0, it pulls.
    pub prefetch: u32,
    /// Leave out what this connection published.
    pub no_local: bool,
    /// The name of a durable or shared subscription to a topic.
    pub subscription: Option<Text>,
    pub durable: bool,
    pub shared: bool,
    /// Receive copies and then one [`Empty`](super::Event::Empty). Acks only open the window.
    pub browse: bool,
    pub exclusive: bool,
    pub priority: i8,
    /// Start with each topic's retained message.
    pub retroactive: bool,
    /// After a rollback the client redelivers from its own memory, so its messages stay with it.
    /// Otherwise they go back, and the broker's redelivery policy applies.
    pub retries_itself: bool,
    /// It has no window: it gets what [`Command::Credit`] allows, whatever it has acknowledged.
    #[serde(skip)]
    pub on_credit: bool,
    /// Its shared subscription belongs to no client id, even if the connection has one.
    #[serde(skip)]
    pub global: bool,
}

impl Consume {
    pub fn new(destination: Destination, prefetch: u32) -> Self {
        Self {
            destination,
            selector: None,
            prefetch,
            no_local: false,
            subscription: None,
            durable: false,
            shared: false,
            browse: false,
            exclusive: false,
            priority: 0,
            retroactive: false,
            retries_itself: false,
            on_credit: false,
            global: false,
        }
    }
}

/// A consumer of several queues may get more than its credit, and so may one that lowers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credit {
    /// How many deliveries it may have had since it opened.
    pub total: u64,
    /// What cannot be used now lapses, and then one [`Empty`](super::Event::Empty) follows.
    pub drain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    Forever,
    /// Even with no time at all, `Empty` comes only once the whole backlog has been searched.
    AtMost(Duration),
}

/// Which unacknowledged deliveries reached the application, beside those that an ack has named.
/// They use up an attempt when their consumer closes; the others come back as new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    Nothing,
    UpTo(Tag),
    /// Any may have: all come back flagged, and the oldest uses up an attempt.
    Unknown,
}

/// Covers a consumer's unacknowledged deliveries from `first` to `last`, in delivery order.
/// One that names no such delivery is ignored, but fails its transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ack {
    pub consumer: ConsumerId,
    /// Only [`Outcome::Consumed`] can be part of a transaction.
    pub transaction: Option<TransactionId>,
    /// `None` is the oldest.
    pub first: Option<DeliveryRef>,
    pub last: DeliveryRef,
    pub outcome: Outcome,
    /// How many deliveries the client means, if it may have taken them in another order. It then
    /// took `first` first and `last` last, and covers only those that it is sure to have taken.
    #[serde(skip)]
    pub count: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DeliveryRef {
    Tag(Tag),
    /// By the fingerprint of the message's id, for a client that has it from an earlier connection.
    Message(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// The application has them. They stay unacknowledged, but leave the prefetch window.
    Seen,
    Consumed,
    /// The application failed, and the client will retry by itself.
    Retrying,
    /// The application failed: redeliver after this delay, or else the policy's.
    Failed(Option<Duration>),
    /// The application never saw them: they go back as they came.
    Unseen,
    /// Dead-letter them, with this cause.
    Poison(Text),
    Expired,
}
