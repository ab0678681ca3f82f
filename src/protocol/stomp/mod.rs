//! STOMP 1.0, 1.1 and 1.2, with ActiveMQ's names for destinations and headers.
//!
//! `cutter` and `head` read frames, and `requests` turns them into commands. `events` turns what
//! the broker says into frames, through `writer`.

mod cutter;
mod events;
mod head;
mod json;
mod login;
mod message;
mod names;
mod receipts;
mod requests;
mod subscriptions;
#[cfg(test)]
mod tests;
mod writer;

use std::collections::VecDeque;

use bytes::{Buf, BytesMut};
use foldhash::HashMap;

use self::{
    cutter::Cutter,
    events::{Item, Unsent},
    head::{Head, Version},
    login::HeartBeats,
    names::Names,
    receipts::Receipts,
    requests::Transaction,
    subscriptions::Subscriptions,
    writer::Writer,
};
use super::{Envelope, Hangup, Liveness, Output, Protocol};
use crate::{
    command::{Command, Event, Receipt, Request, SessionId},
    config::{Clock, Limits},
    message::Text,
};

/// What WebSocket clients call it.
pub const SUBPROTOCOLS: &[&str] = &["v12.stomp", "v11.stomp", "v10.stomp", "stomp"];

/// STOMP has no sessions, so all of a connection's work is in one.
const SESSION: SessionId = SessionId(1);

/// With more than this unsent, a client counts as not reading.
const BEHIND_BYTES: usize = 16 << 10;

/// Whether a connection that starts with these bytes speaks STOMP. One that forgets to connect
/// first is told so.
pub fn is_greeting(start: &[u8]) -> bool {
    ["CONN", "STOM", "SEND", "SUBS", "\n", "\r\n"].iter().any(|it| start.starts_with(it.as_bytes()))
}

/// What is wrong with a frame, for the ERROR that answers it.
type Mistake = String;

/// One connection's state.
pub struct Stomp {
    name: Text,
    message_bytes: usize,
    clock: Clock,
    phase: Phase,
    heart_beats: HeartBeats,
    is_logged_in: bool,
    cutter: Cutter,
    writer: Writer,
    names: Names,
    receipts: Receipts,
    subscriptions: Subscriptions,
    transactions: HashMap<Text, Transaction>,
    /// The last number given to a message, a subscription or a transaction.
    serial: i64,
    /// Written only as the socket takes them, since a converted body can be far larger.
    waiting: VecDeque<(i64, Item)>,
    unsent: Unsent,
}

enum Phase {
    New,
    Open,
    Closing(Farewell),
}

/// The last frame. It waits until the broker has let go of the connection, so that the client
/// finds its id free and its messages returned.
#[derive(Default)]
struct Farewell {
    receipt: Option<Text>,
    error: Option<String>,
    /// The error is the broker's.
    is_refusal: bool,
    disconnect: Disconnect,
    /// The client is not reading, and may be stuck in a write until we do.
    is_behind: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Disconnect {
    #[default]
    Due,
    Asked(Receipt),
    Done,
}

impl Stomp {
    /// `name` is the connection's, and the start of its messages' ids.
    pub fn new(name: Text, limits: &Limits, envelope: Envelope) -> Self {
        Self {
            names: Names::new(name.clone()),
            name,
            message_bytes: limits.message_bytes,
            clock: Clock::default(),
            phase: Phase::New,
            heart_beats: HeartBeats::default(),
            is_logged_in: false,
            cutter: Cutter::default(),
            writer: Writer::new(envelope),
            receipts: Receipts::default(),
            subscriptions: Subscriptions::default(),
            transactions: HashMap::default(),
            serial: 0,
            waiting: VecDeque::new(),
            unsent: Unsent::default(),
        }
    }

    fn version(&self) -> Version {
        self.writer.version
    }

    fn next_serial(&mut self) -> i64 {
        self.serial += 1;
        self.serial
    }

    /// Takes one frame off `input`, and says whether there was one.
    fn read_frame(&mut self, input: &mut BytesMut, requests: &mut Vec<Request>) -> bool {
        let body_limit = (!matches!(self.phase, Phase::New)).then_some(self.message_bytes);
        match self.cutter.next(input, body_limit) {
            Ok(None) => return false,
            Ok(Some(frame)) => {
                if let Err(mistake) = self.perform(&frame, requests) {
                    self.blame(frame.head(), mistake);
                }
            }
            Err(mistake) => self.blame(self.cutter.whole_lines(input), mistake),
        }
        true
    }

    fn blame(&mut self, head: &[u8], mistake: Mistake) {
        let head = Head::parse(head, self.version().into()).ok();
        let receipt = head.and_then(|head| head.id("receipt").ok()?.map(Text::from));
        self.phase =
            Phase::Closing(Farewell { receipt, error: Some(mistake), ..Farewell::default() });
    }

    fn close(&mut self, requests: &mut Vec<Request>, output: &mut Output) -> Result<(), Hangup> {
        let Phase::Closing(farewell) = &mut self.phase else { return Ok(()) };
        farewell.is_behind = output.remaining() > BEHIND_BYTES;
        match (farewell.disconnect, &farewell.error) {
            (Disconnect::Due, _) => {
                let receipt = self.receipts.next_number();
                farewell.disconnect = Disconnect::Asked(receipt);
                self.unsent.acknowledge_all(requests);
                let command = Command::Disconnect(self.subscriptions.seen());
                requests.push(Request { receipt: Some(receipt), command });
                Ok(())
            }
            (Disconnect::Done, Some(error)) => {
                self.writer.error(error, farewell.receipt.as_deref(), output);
                Err(Hangup::Broken(error.clone()))
            }
            // A send to a full queue is confirmed late, and its receipt must still be sent.
            (Disconnect::Done, None) if self.receipts.is_empty() => {
                farewell.receipt.iter().for_each(|id| self.writer.receipt(id, output));
                Err(Hangup::Done)
            }
            _ => Ok(()),
        }
    }
}

impl Protocol for Stomp {
    fn decode(
        &mut self,
        input: &mut BytesMut,
        requests: &mut Vec<Request>,
        output: &mut Output,
    ) -> Result<(), Hangup> {
        while !matches!(self.phase, Phase::Closing(_)) {
            if !self.read_frame(input, requests) {
                return Ok(());
            }
        }
        input.clear();
        self.close(requests, output)
    }

    fn encode(&mut self, event: Event, output: &mut Output) {
        self.take_event(event, output);
    }

    fn follow_up(
        &mut self,
        requests: &mut Vec<Request>,
        output: &mut Output,
    ) -> Result<(), Hangup> {
        if let Phase::Open = self.phase {
            self.unsent.acknowledge_sent(output, requests);
            self.write_waiting(output);
        }
        self.close(requests, output)
    }

    /// A client that has shut its side of the socket must still get the last frame.
    fn wants_input(&self) -> bool {
        match &self.phase {
            Phase::New | Phase::Open => true,
            Phase::Closing(farewell) => {
                farewell.is_behind || farewell.disconnect == Disconnect::Done
            }
        }
    }

    fn liveness(&self) -> Option<Liveness> {
        self.is_logged_in.then(|| self.heart_beats.liveness())
    }

    fn is_logged_in(&self) -> bool {
        self.is_logged_in
    }

    fn heartbeat(&mut self, output: &mut Output) {
        self.writer.heart_beat(output);
    }
}
