//! A conversation that is damaged, with a stand-in for the broker.

use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use fe2o3_amqp_types::{
    messaging::{Source, TerminusDurability},
    performatives::{End, Flow, Transfer},
    primitives::Value,
};

use super::frames::*;
use crate::{
    command::{Answer, Cause, Command, Delivery, Event, Request, Tag},
    config::Limits,
    message::{Body, Message, Properties, amqp},
    protocol::{Output, Protocol, amqp::Amqp},
};

/// A message with every section.
pub fn full_message() -> Vec<u8> {
    let map = |key: Value, value: Value| Value::Map([(key, value)].into_iter().collect());
    let symbol = |name: &str| Value::Symbol(name.into());
    let array = Value::Array(vec![Value::Int(1), Value::Int(2)].into());
    let properties =
        [Value::Ulong(7), Value::Null, "q".into(), "subject".into(), "topic://r".into()];
    let sections = [
        section(0x70, Value::List(vec![true.into(), Value::Ubyte(9), Value::Uint(60_000)])),
        section(0x71, map(symbol("x-hop"), 1.into())),
        section(0x72, map(symbol("x-opt-delivery-period"), 10.into())),
        section(0x73, Value::List(properties.into())),
        section(0x74, map("name".into(), array.clone())),
        section(0x77, map(Value::Uint(1), Value::List(vec![array, Value::Char('😀')]))),
        section(0x78, map(symbol("x-sum"), 1.into())),
    ];
    sections.concat()
}

/// Every kind of frame that a client sends.
pub fn conversation() -> Vec<Vec<u8>> {
    let selector = ("selector".into(), described(0x468C_0000_0004, "n > 1".into()));
    let durable = Source {
        durable: TerminusDurability::UnsettledState,
        filter: Some([selector].into_iter().collect()),
        capabilities: Some(vec!["topic".into(), "shared".into()].into()),
        ..source("news?consumer.priority=1")
    };
    let (message, transaction) = (full_message(), 8_i64.to_be_bytes());
    vec![
        SASL_GREETING.into(),
        plain_login("\0anna\0secret"),
        GREETING.into(),
        open(512),
        begin(3),
        sender(0, "orders"),
        coordinator(1),
        attach(2, Some(durable), None),
        attach(3, Some(Source { dynamic: true, ..Source::default() }), None),
        attach(4, None, None),
        carrying(transfer(0, 0), &message),
        carrying(Transfer { more: true, ..transfer(0, 1) }, &text(&"long".repeat(150))[..300]),
        carrying(transfer(0, 1), &text(&"long".repeat(150))[300..]),
        carrying(transfer(1, 2), &declare()),
        carrying(Transfer { state: within(&transaction), ..transfer(0, 3) }, &text("pending")),
        frame(&Flow { incoming_window: 2, ..credit(2, 0, 5) }),
        frame(&Flow { drain: true, echo: true, ..credit(2, 1, 5) }),
        accept(0, true),
        accept(1, false),
        carrying(transfer(1, 4), &commit(&transaction)),
        framed(&[]),
        detach(2),
        frame(&End { error: None }),
        close(),
    ]
}

/// Each four bytes insert, remove or change a byte of one frame, whose size is then put right.
pub fn damaged(edits: &[u8]) -> Vec<Vec<u8>> {
    let mut frames = conversation();
    for &[kind, which, place, byte] in edits.as_chunks().0 {
        let count = frames.len();
        let frame = &mut frames[usize::from(which) % count];
        let at = usize::from(place) % frame.len();
        match kind % 8 {
            0 => frame.insert(at, byte),
            1 if frame.len() > 8 => drop(frame.remove(at)),
            2 => frames.swap(usize::from(which) % count, usize::from(place) % count),
            _ => frame[at] = byte,
        }
        if kind % 8 < 2 {
            let frame = &mut frames[usize::from(which) % count];
            let size = (frame.len() as u32).to_be_bytes();
            frame[..4].copy_from_slice(&size);
        }
    }
    frames
}

/// Feeds the pieces, and returns the messages that were taken. Every `refusal`th reply is one.
pub fn converse(pieces: &[Vec<u8>], refusal: usize) -> Vec<Arc<Message>> {
    let limits = Limits { message_bytes: 2000, ..Limits::default() };
    let mut amqp = Amqp::new("broker".into(), &limits, false);
    let (mut input, mut output) = (BytesMut::new(), Output::default());
    let (mut messages, mut replies, mut tags) = (Vec::<Arc<Message>>::new(), 0, 0);
    for piece in pieces {
        input.extend_from_slice(piece);
        loop {
            let mut requests = Vec::new();
            if amqp.decode(&mut input, &mut requests, &mut output).is_err()
                || amqp.follow_up(&mut requests, &mut output).is_err()
            {
                return messages;
            }
            if requests.is_empty() {
                break;
            }
            for Request { receipt, command } in requests {
                match command {
                    Command::Send { message, .. } => messages.push(converted(message)),
                    Command::Credit(id, credit) => {
                        let deliver = |message: &Arc<Message>| {
                            tags += 1;
                            let message = message.clone();
                            Delivery {
                                tag: Tag(tags),
                                message,
                                redeliveries: 1,
                                first_of_group: false,
                            }
                        };
                        let all: Vec<_> = messages.iter().map(deliver).collect();
                        let supply = (tags < 20).then_some(Event::Deliveries(id, all));
                        for event in
                            supply.into_iter().chain(credit.drain.then_some(Event::Empty(id)))
                        {
                            amqp.encode(event, &mut output);
                        }
                    }
                    _ => {}
                }
                let Some(receipt) = receipt else { continue };
                replies += 1;
                let result = match replies % refusal {
                    0 => Err(Cause::Full.because("full")),
                    _ => Ok(Answer::Done),
                };
                amqp.encode(Event::Reply(receipt, result), &mut output);
            }
        }
        output.advance(output.remaining());
    }
    messages
}

/// Whatever is taken can be given to any consumer, and what AMQP is given can be read again.
fn converted(message: Arc<Message>) -> Arc<Message> {
    let foreign = Message {
        properties: Properties::new(&message.foreign_properties()),
        body: message.body.decode(0).map(Body::from).unwrap_or_default(),
        ..(*message).clone()
    };
    let mut moved = message.forwarded_to(message.destination.clone());
    moved.properties = moved.properties.edited(&["name"], &[("added", 1.into())]);
    for copy in [&*message, &foreign, &moved] {
        let mut bytes = Vec::new();
        let rest = amqp::encode(copy, (1, 1), 0, &mut bytes);
        let bytes = Bytes::from([&bytes[..], &rest].concat());
        let (id, destination) = (copy.id.clone(), Some(copy.destination.clone()));
        let again = amqp::Arrival { id, destination, now: 1 }.message(&bytes).unwrap();
        assert_eq!((again.priority, &again.group), (copy.priority, &copy.group));
    }
    message
}
