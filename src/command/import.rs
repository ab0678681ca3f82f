//! Messages that come over from another broker.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::message::{Destination, Message, MessageId, Text};

/// Stores messages as they are, all or none, in one queue or subscription, which it makes if need
/// be. They are neither routed nor scheduled.
///
/// The broker remembers their ids until it hears that they have left their source. Until then,
/// importing one again stores nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    /// Stands for the broker that they come from.
    pub source: u32,
    pub into: Holder,
    pub messages: Vec<Imported>,
    pub gone: Gone,
    /// Only refuse what would be refused.
    pub trial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    pub message: Arc<Message>,
    /// The source may have delivered it.
    pub redelivered: bool,
}

/// Which of the messages that were imported earlier are no longer at their source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Gone {
    These(Vec<MessageId>),
    All,
}

/// A queue, or a durable subscription to a topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub destination: Destination,
    pub subscriber: Option<Subscriber>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subscriber {
    pub client_id: Text,
    pub name: Text,
    pub selector: Option<Text>,
    pub no_local: bool,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subscriber {
            Some(subscriber) => write!(f, "{subscriber} on {}", self.destination),
            None => self.destination.fmt(f),
        }
    }
}

impl fmt::Display for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.client_id, self.name)
    }
}
