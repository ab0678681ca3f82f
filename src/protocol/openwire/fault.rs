//! The ways in which a peer can break the protocol. Each ends its connection.

use super::codes;
use crate::message::reader::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("malformed OpenWire frame: {0}")]
    Malformed(#[from] Malformed),
    #[error("malformed OpenWire frame: {0} bytes follow its last field")]
    Trailing(usize),
    #[error("malformed OpenWire frame: it has no {0}")]
    Missing(&'static str),
    #[error("malformed OpenWire frame: {1} is not a kind of {0}")]
    NoSuch(&'static str, u8),
    #[error("a frame of {length} bytes is over the limit of {limit} {when}")]
    TooLong { length: usize, limit: usize, when: &'static str },
    #[error("the first frame is not OpenWire's WireFormatInfo")]
    NoHandshake,
    #[error("OpenWire version {0} is not supported: use a client that speaks 9 to 12")]
    OldVersion(i32),
    #[error("{0} are not supported")]
    Unsupported(&'static str),
    #[error("OpenWire type {0} is unknown, or not a client's to send")]
    Unexpected(u8),
}

impl Fault {
    pub fn unexpected(code: u8) -> Self {
        codes::foreign_feature(code).map_or(Self::Unexpected(code), Self::Unsupported)
    }
}
