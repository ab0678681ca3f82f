//! What can go wrong, and what to do about it.

use crate::command::{Cause, Refusal};

/// What the client's calls return.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. The texts are for people, and the variants for programs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The URL is not an address, or a list of them.
    #[error("`{0}` is not a broker's address: write tcp://host:port or ssl://host:port")]
    InvalidUrl(String),
    /// A certificate or key in the [`ConnectOptions`](crate::ConnectOptions) cannot be used.
    #[error("TLS cannot be set up: {0}")]
    InvalidCertificate(String),
    /// No address led to a broker.
    #[error("no broker answered ({0}): check the address, and that the broker is running")]
    Unreachable(String),
    /// The connection has ended for good, and the operation was not carried out.
    #[error("the connection is lost ({0}): connect again")]
    ConnectionLost(String),
    /// This program closed the consumer, its session or its connection.
    #[error("this consumer, session or connection has been closed: open another")]
    Closed,
    /// The connection broke before the answer came: the operation may or may not have been done.
    #[error(
        "the connection broke before the broker answered ({0}), so this may or may not have \
         been done: repeat it only if doing it twice is harmless"
    )]
    OutcomeUnknown(String),
    /// None of the transaction took effect. Do its work again.
    #[error("the transaction was rolled back: {0}")]
    RolledBack(String),
    /// The delivery can no longer be acknowledged.
    #[error(
        "this delivery went back to the broker when its consumer closed or its connection \
         broke: expect it again, marked as redelivered"
    )]
    Returned,
    /// A consumer of a temporary destination, or of a topic without a durable subscription, was
    /// cut off for a while; or one of advisories fell far behind. It goes on after this error.
    #[error(
        "messages may have been missed ({0}): keep receiving, and use a queue or a durable \
         subscription if none may be missed"
    )]
    Gap(String),
    /// A request got no reply in the time allowed.
    #[error("no reply came in time: check that something answers on this destination")]
    Timeout,
    /// The body is of another type than was asked for, or is malformed.
    #[error("the body cannot be read: {0}")]
    UnreadableBody(String),
    /// The selector does not parse, or is past a limit.
    #[error("{0}")]
    InvalidSelector(String),
    /// The client id is in use, or one is needed.
    #[error("{0}")]
    InvalidClientId(String),
    /// A bad name, a missing or foreign temporary destination, or an unknown subscription.
    #[error("{0}")]
    InvalidDestination(String),
    /// A property, header or schedule makes no sense.
    #[error("{0}")]
    InvalidMessage(String),
    /// The subscription or destination has a consumer.
    #[error("{0}")]
    InUse(String),
    /// It is past a limit on size, and will never be taken.
    #[error("{0}")]
    TooLarge(String),
    /// A limit is reached: it may work later.
    #[error("{0}")]
    Full(String),
    /// The call makes no sense in this mode or state.
    #[error("{0}")]
    IllegalState(String),
    /// The broker knows no such XA branch.
    #[error("{0}")]
    UnknownTransaction(String),
    /// The broker does not have this feature, or speaks another version of the protocol.
    #[error("{0}")]
    Unsupported(String),
    /// The user is unknown, the password is wrong, or the user's access has been taken away.
    #[error("{0}")]
    BadLogin(String),
    /// The user has not been granted this.
    #[error("{0}")]
    Denied(String),
}

impl From<Refusal> for Error {
    fn from(Refusal { cause, reason }: Refusal) -> Self {
        match cause {
            Cause::InvalidSelector => Self::InvalidSelector(reason),
            Cause::InvalidClientId => Self::InvalidClientId(reason),
            Cause::InvalidDestination | Cause::NotFound => Self::InvalidDestination(reason),
            Cause::InvalidMessage => Self::InvalidMessage(reason),
            Cause::InUse => Self::InUse(reason),
            Cause::TooLarge => Self::TooLarge(reason),
            Cause::Full => Self::Full(reason),
            Cause::OutOfOrder => Self::IllegalState(reason),
            Cause::UnknownTransaction => Self::UnknownTransaction(reason),
            Cause::RolledBack => Self::RolledBack(reason),
            Cause::Unsupported => Self::Unsupported(reason),
            Cause::BadLogin => Self::BadLogin(reason),
            Cause::Denied => Self::Denied(reason),
            Cause::Closed => Self::ConnectionLost(reason),
        }
    }
}
