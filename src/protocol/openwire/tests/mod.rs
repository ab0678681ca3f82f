mod commands;
mod connecting;
pub mod frames;
mod messages;
mod robustness;

use std::sync::Arc;

use bytes::{Buf, BytesMut};

use self::frames::*;
use super::OpenWire;
use crate::{
    command::{Answer, Command, ConsumerId, Delivery, Event, Refusal, Request, SessionId, Tag},
    config::Limits,
    message::{Message, Properties, Value},
    protocol::{Hangup, Output, Protocol},
};

const OUR_CONSUMER: ConsumerId = ConsumerId { session: SessionId(SESSION), number: CONSUMER };
const MESSAGE_LIMIT: usize = 200_000;

pub fn offer(version: i32, options: &[(&str, Value)]) -> Wire {
    let options = options.iter().map(|(name, value)| ((*name).into(), value.clone()));
    let map = Properties::new(&options.collect::<Vec<_>>()).encoded().clone();
    wire_format_info(version, &map)
}

/// Plays the client on one side of the protocol, and the broker on the other.
struct Bench {
    protocol: OpenWire,
    input: BytesMut,
    requests: Vec<Request>,
    output: Output,
}

impl Bench {
    fn new() -> Self {
        let limits = Limits { message_bytes: MESSAGE_LIMIT, ..Limits::default() };
        let protocol = OpenWire::new("broker-1".into(), &limits);
        Self { protocol, input: BytesMut::new(), requests: Vec::new(), output: Output::default() }
    }

    fn greeted(version: i32, options: &[(&str, Value)]) -> Self {
        let mut bench = Self::new();
        bench.send(offer(version, options)).unwrap();
        assert_eq!(bench.heard().len(), 2);
        bench
    }

    fn log_in(mut self, fault_tolerant: bool) -> Self {
        let login = self.request(connection_info(1, fault_tolerant));
        assert_eq!(self.reply(&login, Ok(Answer::Done)), [response(1)]);
        self
    }

    fn logged_in() -> Self {
        Self::greeted(12, &[]).log_in(false)
    }

    fn feed(&mut self, bytes: &[u8]) -> Result<(), Hangup> {
        self.input.extend_from_slice(bytes);
        self.protocol.decode(&mut self.input, &mut self.requests, &mut self.output)
    }

    fn send(&mut self, frame: Wire) -> Result<(), Hangup> {
        self.feed(&frame.framed())
    }

    /// The one request that a frame comes to.
    fn request(&mut self, frame: Wire) -> Request {
        self.send(frame).unwrap();
        assert_eq!(self.requests.len(), 1);
        self.requests.remove(0)
    }

    fn command(&mut self, frame: Wire) -> Command {
        self.request(frame).command
    }

    fn message(&mut self, frame: Wire) -> Arc<Message> {
        match self.command(frame) {
            Command::Send { message, .. } => message,
            other => panic!("not a send: {other:?}"),
        }
    }

    /// What the protocol says to a frame that the broker never hears of.
    fn own_answer(&mut self, frame: Wire) -> Vec<Wire> {
        self.send(frame).unwrap();
        assert!(self.requests.is_empty());
        self.heard()
    }

    /// Why a frame ends the connection.
    fn fault(&mut self, frame: Wire) -> String {
        match self.send(frame) {
            Err(Hangup::Broken(reason)) if self.requests.is_empty() => reason,
            other => panic!("{other:?}, with {:?}", self.requests),
        }
    }

    /// The frames written since the last call.
    fn heard(&mut self) -> Vec<Wire> {
        let mut frames = Vec::new();
        while self.output.has_remaining() {
            let length = self.output.get_u32() as usize;
            frames.push(Wire(self.output.copy_to_bytes(length).into()));
        }
        frames
    }

    fn event(&mut self, event: Event) -> Vec<Wire> {
        self.protocol.encode(event, &mut self.output);
        self.heard()
    }

    fn reply(&mut self, request: &Request, result: Result<Answer, Refusal>) -> Vec<Wire> {
        self.event(Event::Reply(request.receipt.expect("a receipt"), result))
    }

    fn deliver(&mut self, tag: u64, message: Arc<Message>) -> Wire {
        let delivery = Delivery { tag: Tag(tag), message, redeliveries: 2, first_of_group: true };
        self.event(Event::Deliveries(OUR_CONSUMER, vec![delivery])).remove(0)
    }
}
