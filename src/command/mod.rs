//! What clients ask of the broker and what it tells them, as plain data.
//!
//! Every protocol translates to and from these, and the Rust client speaks them directly.
//! A connection's requests take effect in the order in which they arrive; replies may overtake
//! each other.

mod counters;
mod event;
mod import;
mod lease;
mod link;
mod login;
mod refusal;
#[cfg(feature = "admin")]
pub mod reports;
mod request;

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use counters::Counters;
pub use event::{Advisory, Answer, Delivery, Event};
pub use import::{Gone, Holder, Import, Imported, Subscriber};
pub use lease::Lease;
pub use link::{Link, Outbox, Pace, Submission, link};
pub use login::{Login, Origin, Password};
pub use refusal::{Cause, Refusal};
pub use request::{
    Ack, Command, Consume, Credit, DeliveryRef, Outcome, PROPERTY_BYTES, Request, Seen, Wait,
};

/// The client's number for a request, repeated in the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Receipt(pub u64);

/// The client's number for a session. A session opens when it is first used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(pub i64);

/// The client's number for a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ConsumerId {
    pub session: SessionId,
    pub number: i64,
}

/// The broker's number for a delivery. It rises with each delivery on a connection, and does not
/// come again on a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tag(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TransactionId {
    /// Known to one connection only.
    Local(i64),
    Xa(Xid),
}

/// The name of one branch of a distributed transaction.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Xid {
    /// The transaction manager's format id.
    pub format: i32,
    /// The global transaction id, which its branches share.
    pub global: Bytes,
    /// The branch qualifier.
    pub branch: Bytes,
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{:x}:{:x}", self.format, self.global, self.branch)
    }
}
