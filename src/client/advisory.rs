//! What the broker announces on its advisory topics.

use std::sync::Arc;

use super::Received;
use crate::{
    command::{self, ConsumerId},
    message::Destination,
};

/// What a message from an `ActiveMQ.Advisory` topic announces.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Advisory {
    /// A queue or topic has come into being.
    DestinationAdded(Destination),
    /// A queue or topic has been deleted.
    DestinationRemoved(Destination),
    /// A client has logged in.
    #[non_exhaustive]
    Connected {
        /// The connection's name.
        connection: String,
        /// Its client id, if it has one.
        client_id: Option<String>,
    },
    /// A connection has ended.
    #[non_exhaustive]
    Disconnected {
        /// The name with which it was announced.
        connection: String,
    },
    /// A consumer has started.
    #[non_exhaustive]
    ConsumerOpened {
        /// A name that no other consumer has.
        consumer: String,
        /// What it consumes from.
        destination: Destination,
        /// Its selector, if it has one.
        selector: Option<String>,
    },
    /// A consumer has ended.
    #[non_exhaustive]
    ConsumerClosed {
        /// The name with which it was announced.
        consumer: String,
    },
    /// The message, without its body, that was dead-lettered or expired.
    Discarded(Received),
}

impl Advisory {
    pub(super) fn new(advisory: &command::Advisory) -> Self {
        use command::Advisory as About;
        let name =
            |connection, id: ConsumerId| format!("{connection}:{}:{}", id.session.0, id.number);
        match advisory.clone() {
            About::DestinationAdded(destination) => Self::DestinationAdded(destination),
            About::DestinationRemoved(destination) => Self::DestinationRemoved(destination),
            About::Connected { connection, client_id } => Self::Connected {
                connection: connection.into(),
                client_id: client_id.map(Into::into),
            },
            About::Disconnected { connection } => {
                Self::Disconnected { connection: connection.into() }
            }
            About::ConsumerOpened { connection, consumer, consume } => Self::ConsumerOpened {
                consumer: name(connection, consumer),
                destination: consume.destination,
                selector: consume.selector.map(Into::into),
            },
            About::ConsumerClosed { connection, consumer } => {
                Self::ConsumerClosed { consumer: name(connection, consumer) }
            }
            About::Discarded(message) => Self::Discarded(Received::new(Arc::from(message))),
        }
    }
}
