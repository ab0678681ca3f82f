//! Why the broker said no.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub cause: Cause,
    /// For people: what went wrong, and what to do.
    pub reason: String,
}

/// For programs. Each protocol maps these to its own codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    InvalidSelector,
    InvalidClientId,
    /// A bad name, a missing or foreign temporary destination, or an unknown subscription.
    InvalidDestination,
    InvalidMessage,
    /// The subscription or destination has a consumer.
    InUse,
    TooLarge,
    /// A limit is reached: it may work later.
    Full,
    /// The command makes no sense in this state.
    OutOfOrder,
    UnknownTransaction,
    RolledBack,
    Unsupported,
    /// The broker is stopping, or has given this connection up.
    Closed,
    /// The user is unknown, the password is wrong, or the user's access has been taken away.
    BadLogin,
    /// The user has not been granted this.
    Denied,
    /// An operator has named something that does not exist.
    NotFound,
}

impl Cause {
    pub fn because(self, reason: impl Into<String>) -> Refusal {
        Refusal { cause: self, reason: reason.into() }
    }
}
