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
    DestinationAdded(Destination),
    DestinationRemoved(Destination),
    Connected {
        connection: String,
        client_id: Option<String>,
    },
    Disconnected {
        connection: String,
    },
    ConsumerOpened {
        consumer: String,
        destination: Destination,
        selector: Option<String>,
    },
    ConsumerClosed {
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
