//! What the broker tells a client.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Consume, ConsumerId, Receipt, Refusal, Tag, Xid};
use crate::message::{Destination, Message, Text};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Reply(Receipt, Result<Answer, Refusal>),
    /// A command without a receipt failed.
    Failed(Refusal),
    Deliveries(ConsumerId, Vec<Delivery>),
    /// A pull found nothing, or a browser has reached the end.
    Empty(ConsumerId),
    /// For a consumer of an advisory topic. It is outside the window and needs no ack.
    Advisory(ConsumerId, Arc<Message>, Arc<Advisory>),
    /// The broker has ended the connection. What had no reply yet may or may not have been done.
    Closed(Refusal),
}

impl Event {
    /// About the memory that it takes if it answers a request. Other events are paced.
    pub(super) fn answer_bytes(&self) -> usize {
        const OVERHEAD: usize = 128;
        match self {
            Self::Deliveries(..) | Self::Advisory(..) => 0,
            Self::Reply(_, Err(refusal)) | Self::Failed(refusal) => OVERHEAD + refusal.reason.len(),
            Self::Reply(_, Ok(Answer::InDoubt(xids))) => OVERHEAD * (1 + xids.len()),
            Self::Reply(_, Ok(Answer::Subscription(it))) => {
                OVERHEAD
                    + it.destination.name().len()
                    + it.selector.as_ref().map_or(0, |it| it.len())
            }
            _ => OVERHEAD,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Prepared,
    /// The branch had nothing to commit, and is finished.
    ReadOnly,
    InDoubt(Vec<Xid>),
    /// What to consume in order to resume a durable subscription.
    Subscription(Box<Consume>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delivery {
    pub tag: Tag,
    pub message: Arc<Message>,
    /// `JMSXDeliveryCount` less one: at least 1 if it may have been delivered before.
    pub redeliveries: u32,
    /// The consumer has just become the owner of this message's group.
    pub first_of_group: bool,
}

/// What an advisory message is about. Connections go by their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Advisory {
    DestinationAdded(Destination),
    DestinationRemoved(Destination),
    Connected {
        connection: Text,
        client_id: Option<Text>,
    },
    Disconnected {
        connection: Text,
    },
    ConsumerOpened {
        connection: Text,
        consumer: ConsumerId,
        consume: Box<Consume>,
    },
    ConsumerClosed {
        connection: Text,
        consumer: ConsumerId,
    },
    /// The message, without its body, that was dead-lettered or expired.
    Discarded(Box<Message>),
}
