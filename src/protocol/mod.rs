//! Bytes to commands and events to bytes. No I/O, and no messaging rules.

mod advisory;
pub mod amqp;
mod framing;
pub mod native;
pub mod openwire;
mod output;
pub mod stomp;
pub mod websocket;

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

    /// Does what follows from events, or from bytes having left `output`. It is called after each
    /// step of the connection, so it must be cheap when there is nothing to do.
    fn follow_up(&mut self, _: &mut Vec<Request>, _: &mut Output) -> Result<(), Hangup> {
        Ok(())
    }

    /// While this is false, the socket is not read. If an event ends that, `decode` is called.
    fn wants_input(&self) -> bool {
        true
    }

    /// How much input it has taken and keeps, until the rest of a message has come.
    fn kept_bytes(&self) -> usize {
        0
    }

    /// `None` until the handshake is over.
    fn liveness(&self) -> Option<Liveness>;

    /// Whether the broker has accepted a login.
    fn is_logged_in(&self) -> bool;

    /// Tells the peer that we are alive.
    fn heartbeat(&mut self, output: &mut Output);
}

/// Writes what goes in front of a frame of this length, which is UTF-8 or not.
pub type Envelope = fn(usize, bool, &mut Output);

/// For a frame that goes straight onto the socket.
pub const NO_ENVELOPE: Envelope = |_, _, _| {};

/// How each side learns that the other has died.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Unwatched,
    /// Either side may give up after this long a silence.
    Within(Duration),
    /// The peer must hear from us within `ours`, and we give up after `theirs` of silence.
    Apart {
        ours: Option<Duration>,
        theirs: Option<Duration>,
    },
}

impl Liveness {
    fn between(ours: Duration, theirs: Duration) -> Self {
        if ours == theirs {
            Self::Within(ours)
        } else {
            Self::Apart { ours: Some(ours), theirs: Some(theirs) }
        }
    }
}

/// Why a protocol reads no further.
#[derive(Debug, PartialEq, Eq)]
pub enum Hangup {
    /// The peer said goodbye.
    Done,
    /// The peer broke the protocol in this way.
    Broken(String),
}
