//! Bytes to commands and events to bytes. No I/O, and no messaging rules.

mod framing;
pub mod native;
pub mod openwire;
mod output;

use std::time::Duration;

use bytes::BytesMut;

pub use framing::{LOGIN_FRAME_BYTES, take_frame};
pub use output::Output;

use crate::command::{Event, Request};

/// One connection's side of a wire protocol.
pub trait Protocol {
    /// Takes every whole frame off the front of `input`. Frames that the protocol answers by
    /// itself are answered into `output`. After an error, the requests so far are still carried
    /// out, and `output` is sent.
    ///
    /// Nothing is read while a first login awaits its answer. This is called again after that.
    fn decode(
        &mut self,
        input: &mut BytesMut,
        requests: &mut Vec<Request>,
        output: &mut Output,
    ) -> Result<(), Hangup>;

    fn encode(&mut self, event: Event, output: &mut Output);

    /// `None` until the handshake is over.
    fn liveness(&self) -> Option<Liveness>;

    /// Whether the broker has accepted a login.
    fn is_logged_in(&self) -> bool;

    /// Tells the peer that we are alive.
    fn heartbeat(&mut self, output: &mut Output);
}

/// How each side learns that the other has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Unwatched,
    /// Either side may give up after this long a silence.
    Within(Duration),
}

/// Why a protocol reads no further.
#[derive(Debug, PartialEq, Eq)]
pub enum Hangup {
    /// The peer said goodbye.
    Done,
    /// The peer broke the protocol in this way.
    Broken(String),
}
