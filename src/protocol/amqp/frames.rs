//! Frames. Those that come with every message are written in place, and the rest from the
//! library's types.

use fe2o3_amqp_types::{
    definitions::Role,
    messaging::DeliveryState,
    performatives::Disposition,
    primitives::{Array, Symbol},
};
use serde::Serialize;

use super::fault::{FRAMING, Fault};
use crate::{
    message::amqp::{Item, Put, codes},
    protocol::Output,
};

/// Of a frame, and of the greeting too.
pub const HEADER_BYTES: usize = 8;

/// The largest frame that we take: room for the largest selector.
pub const FRAME_BYTES: usize = 2 << 20;

/// What every peer must take.
pub const LEAST_FRAME_BYTES: usize = 512;

/// More than a transfer takes in front of its payload.
pub const TRANSFER_BYTES: usize = 48;

/// A session's window never closes: link credit and the socket hold a sender back.
pub const WINDOW: u32 = i32::MAX as u32;

pub const AMQP: u8 = 0;
pub const SASL: u8 = 1;

pub struct Frame<'a> {
    pub is_sasl: bool,
    pub channel: u16,
    /// A heartbeat has none.
    pub performative: Option<Item<'a>>,
    pub payload: &'a [u8],
}

impl<'a> Frame<'a> {
    /// `bytes` are a whole frame, so at least a header.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Fault> {
        let (start, kind) = (usize::from(bytes[4]) * 4, bytes[5]);
        let Some(mut payload) = bytes.get(start..).filter(|_| start >= HEADER_BYTES) else {
            return Err(FRAMING.because(format!("a frame's body cannot start at byte {start}")));
        };
        if kind > SASL {
            return Err(FRAMING.because(format!("{kind} is not a type of frame")));
        }
        let performative = (!payload.is_empty()).then(|| Item::read(&mut payload)).transpose()?;
        let channel = u16::from_be_bytes([bytes[6], bytes[7]]);
        Ok(Self { is_sasl: kind == SASL, channel, performative, payload })
    }
}

pub fn frame(kind: u8, channel: u16, output: &mut Output, body: impl FnOnce(&mut Output)) {
    let start = output.bytes.len();
    output.frame(|output| {
        output.bytes.raw(&[2, kind]).raw(&channel.to_be_bytes());
        body(output);
    });
    // An AMQP frame's size counts itself.
    if let Some(size) = output.bytes[start..].first_chunk_mut() {
        *size = (u32::from_be_bytes(*size) + 4).to_be_bytes();
    }
}

fn serialized(kind: u8, channel: u16, performative: &impl Serialize, output: &mut Output) {
    let bytes = serde_amqp::to_vec(performative).expect("our own performatives are well-formed");
    frame(kind, channel, output, |output| _ = output.bytes.raw(&bytes));
}

pub fn write(channel: u16, performative: &impl Serialize, output: &mut Output) {
    serialized(AMQP, channel, performative, output);
}

pub fn write_sasl(performative: &impl Serialize, output: &mut Output) {
    serialized(SASL, 0, performative, output);
}

pub fn symbols<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<Array<Symbol>> {
    Some(names.into_iter().map(Symbol::from).collect::<Array<_>>()).filter(|all| !all.is_empty())
}

/// A session's numbering of transfers, in both directions.
pub struct Channel {
    /// Ours.
    pub number: u16,
    pub next_incoming: u32,
    /// Its value when we last opened the window.
    pub announced: u32,
    pub next_outgoing: u32,
    /// How many more transfers the peer takes.
    pub window: u32,
}

/// What a flow says of one link.
pub struct LinkState {
    pub handle: u32,
    pub count: u32,
    pub credit: u32,
    pub drain: bool,
}

/// What each frame of one delivery says.
#[derive(Clone, Copy)]
pub struct Label {
    pub handle: u32,
    pub delivery: u32,
    pub settled: bool,
}

/// A run of the peer's deliveries that are accepted.
#[derive(Clone, Copy)]
pub struct Accepted {
    pub first: u32,
    pub last: u32,
    pub transaction: Option<i64>,
}

/// A run of our deliveries, whose outcome the peer has given and left to us to settle.
#[derive(Clone, Copy)]
pub struct Settlement {
    pub first: u32,
    pub last: u32,
    pub accepted: bool,
}

impl Channel {
    pub fn flow(&mut self, link: Option<LinkState>, output: &mut Output) {
        self.announced = self.next_incoming;
        frame(AMQP, self.number, output, |output| {
            output.bytes.composite(codes::FLOW, if link.is_some() { 9 } else { 4 }, |out| {
                out.uint(self.next_incoming).uint(WINDOW).uint(self.next_outgoing).uint(WINDOW);
                let Some(LinkState { handle, count, credit, drain }) = link else { return out };
                out.uint(handle).uint(count).uint(credit).null().flag(drain)
            });
        });
    }

    /// The window must be open.
    pub fn transfer(
        &mut self,
        Label { handle, delivery, settled }: Label,
        more: bool,
        output: &mut Output,
        payload: impl FnOnce(&mut Output),
    ) {
        (self.next_outgoing, self.window) = (self.next_outgoing.wrapping_add(1), self.window - 1);
        frame(AMQP, self.number, output, |output| {
            output.bytes.composite(codes::TRANSFER, 6, |out| {
                out.uint(handle).uint(delivery).binary(&delivery.to_be_bytes());
                out.uint(0).flag(settled).flag(more)
            });
            payload(output);
        });
    }

    pub fn accept(&self, Accepted { first, last, transaction }: Accepted, output: &mut Output) {
        self.disposition(true, (first, last), output, |out| match transaction {
            None => accepted(out),
            Some(id) => out.composite(codes::TRANSACTIONAL_STATE, 2, |out| {
                accepted(out.binary(&id.to_be_bytes()))
            }),
        });
    }

    pub fn settle(&self, settlement: Settlement, output: &mut Output) {
        self.disposition(false, (settlement.first, settlement.last), output, |out| {
            if settlement.accepted { accepted(out) } else { out.null() }
        });
    }

    /// Settles one of the peer's deliveries.
    pub fn answer(&self, delivery: u32, state: DeliveryState, output: &mut Output) {
        let disposition = Disposition {
            role: Role::Receiver,
            first: delivery,
            last: None,
            settled: true,
            state: Some(state),
            batchable: false,
        };
        write(self.number, &disposition, output);
    }

    fn disposition(
        &self,
        as_receiver: bool,
        (first, last): (u32, u32),
        output: &mut Output,
        state: impl FnOnce(&mut Vec<u8>) -> &mut Vec<u8>,
    ) {
        frame(AMQP, self.number, output, |output| {
            output.bytes.composite(codes::DISPOSITION, 5, |out| {
                state(out.flag(as_receiver).uint(first).uint(last).flag(true))
            });
        });
    }
}

fn accepted(out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.described(codes::ACCEPTED).raw(&[codes::LIST_0])
}
