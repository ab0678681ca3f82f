//! A message's body, in the encoding that it arrived in.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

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
}

impl Default for Body {
    fn default() -> Self {
        Self::OpenWire { kind: BodyKind::Empty, compressed: false, content: None }
    }
}

impl Body {
    pub fn encoded_len(&self) -> usize {
        let Self::OpenWire { content, .. } = self;
        content.as_ref().map_or(0, Bytes::len)
    }

    /// Its very bytes and their content type, for a consumer that it cannot be decoded for.
    pub fn opaque(&self) -> (Bytes, &'static str) {
        let Self::OpenWire { content, .. } = self;
        (content.clone().unwrap_or_default(), "application/x-openwire-body")
    }
}
