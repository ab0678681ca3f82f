//! What is wrong, as the peer is told it.

use fe2o3_amqp_types::definitions::{Error, ErrorCondition};

use crate::{
    command::{Cause, Refusal},
    message::reader::Malformed,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(&'static str);

pub const DECODE: Condition = Condition("amqp:decode-error");
pub const FRAMING: Condition = Condition("amqp:connection:framing-error");
pub const FRAME_TOO_SMALL: Condition = Condition("amqp:frame-size-too-small");
pub const HANDLE_IN_USE: Condition = Condition("amqp:session:handle-in-use");
pub const ILLEGAL_STATE: Condition = Condition("amqp:illegal-state");
pub const INVALID_FIELD: Condition = Condition("amqp:invalid-field");
pub const LIMIT_EXCEEDED: Condition = Condition("amqp:resource-limit-exceeded");
pub const NO_CREDIT: Condition = Condition("amqp:link:transfer-limit-exceeded");
pub const NOT_IMPLEMENTED: Condition = Condition("amqp:not-implemented");
pub const TOO_LARGE: Condition = Condition("amqp:link:message-size-exceeded");
pub const UNATTACHED: Condition = Condition("amqp:session:unattached-handle");
pub const UNAUTHORIZED: Condition = Condition("amqp:unauthorized-access");

/// What a frame needs beside a description.
const FRAME_OVERHEAD: usize = 200;

#[derive(Clone, Debug)]
pub struct Fault {
    pub condition: Condition,
    pub reason: String,
}

impl Condition {
    pub fn because(self, reason: impl Into<String>) -> Fault {
        Fault { condition: self, reason: reason.into() }
    }
}

impl Fault {
    /// Cut to fit a frame of this size.
    pub fn error(&self, frame_bytes: usize) -> Error {
        let reason = &self.reason[..self.reason.floor_char_boundary(frame_bytes - FRAME_OVERHEAD)];
        Error::new(ErrorCondition::Custom(self.condition.0.into()), reason.to_owned(), None)
    }
}

impl From<Malformed> for Fault {
    fn from(malformed: Malformed) -> Self {
        DECODE.because(format!("a frame is malformed: {malformed}"))
    }
}

impl From<Refusal> for Fault {
    fn from(Refusal { cause, reason }: Refusal) -> Self {
        let condition = match cause {
            Cause::InvalidSelector | Cause::InvalidClientId | Cause::InvalidMessage => {
                INVALID_FIELD
            }
            Cause::InvalidDestination | Cause::NotFound => Condition("amqp:not-found"),
            Cause::InUse => Condition("amqp:resource-locked"),
            Cause::TooLarge => TOO_LARGE,
            Cause::Full => LIMIT_EXCEEDED,
            Cause::OutOfOrder => ILLEGAL_STATE,
            Cause::UnknownTransaction => Condition("amqp:transaction:unknown-id"),
            Cause::RolledBack => Condition("amqp:transaction:rollback"),
            Cause::Unsupported => NOT_IMPLEMENTED,
            Cause::Closed => Condition("amqp:connection:forced"),
            Cause::BadLogin | Cause::Denied => UNAUTHORIZED,
        };
        condition.because(reason)
    }
}

/// The value of a mandatory field.
pub fn required<T>(field: Result<Option<T>, Malformed>, name: &str) -> Result<T, Fault> {
    field?.ok_or_else(|| INVALID_FIELD.because(format!("a frame lacks its field {name}")))
}
