//! A message's body, in the encoding that it arrived in.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::amqp::Sections;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BodyKind {
    Empty,
    Bytes,
    Map,
    Object,
    Stream,
    Text,
    /// The address of a payload that clients fetch by themselves.
    Blob,
}

/// One variant for each encoding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Body {
    OpenWire { kind: BodyKind, compressed: bool, content: Option<Bytes> },
    Amqp(Sections),
}

impl Default for Body {
    fn default() -> Self {
        Self::OpenWire { kind: BodyKind::Empty, compressed: false, content: None }
    }
}

impl Body {
    pub fn encoded_len(&self) -> usize {
        match self {
            Self::OpenWire { content, .. } => content.as_ref().map_or(0, Bytes::len),
            Self::Amqp(sections) => sections.head.len() + sections.tail.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::OpenWire { .. } => self.encoded_len() == 0,
            Self::Amqp(sections) => sections.is_empty(),
        }
    }

    pub fn kind(&self) -> BodyKind {
        match self {
            Self::OpenWire { kind, .. } => *kind,
            Self::Amqp(sections) => sections.kind(),
        }
    }

    /// Its very bytes and their content type, for a consumer that it cannot be decoded for.
    pub fn opaque(&self) -> (Bytes, &'static str) {
        match self {
            Self::OpenWire { content, .. } => {
                (content.clone().unwrap_or_default(), "application/x-openwire-body")
            }
            Self::Amqp(sections) => (sections.tail.clone(), "application/x-amqp-body"),
        }
    }
}
