//! What clients can send, as raw bytes.

use std::{iter, sync::Arc, time::Duration};

use bytes::{Buf, BytesMut};

use super::{edited, frames::*};
use crate::{
    broker::schedule,
    command::{Answer, Cause, Command, ConsumerId, Delivery, Event, Request, SessionId, Tag},
    config::Limits,
    message::{Body, BodyKind, Destination, Message, MessageId, Properties, Value},
    protocol::{
        Output, Protocol,
        native::{ClientSide, Native},
        openwire::OpenWire,
    },
    selector::{Selector, SelectorIndex},
};

const MESSAGE_BYTES: usize = 2000;
const NOW: u64 = 1_800_000_000_000;

fn drain(mut output: Output) -> BytesMut {
    output.copy_to_bytes(output.remaining()).into()
}

fn message(properties: &[(&str, Value)]) -> Message {
    let properties = Properties::default().edited(&[], properties);
    Message { properties, ..Message::new(MessageId::default(), Destination::queue("q")) }
}

fn open_wire() -> OpenWire {
    OpenWire::new("broker".into(), &Limits { message_bytes: MESSAGE_BYTES, ..Limits::default() })
}

fn deliveries(message: Arc<Message>) -> Event {
    let delivery = Delivery { tag: Tag(9), message, redeliveries: 1, first_of_group: false };
    Event::Deliveries(ConsumerId { session: SessionId(1), number: 1 }, vec![delivery])
}

fn decode(protocol: &mut impl Protocol, bytes: &[u8], piece: usize) -> (bool, Vec<Request>) {
    let (mut input, mut requests) = (BytesMut::new(), Vec::new());
    let is_open = bytes.chunks(piece).all(|piece| {
        input.extend_from_slice(piece);
        protocol.decode(&mut input, &mut requests, &mut Output::default()).is_ok()
    });
    (is_open, requests)
}

/// Input means the same however it is split, and whatever is taken can be answered and delivered.
fn converse<P: Protocol>(new: impl Fn() -> P, bytes: &[u8]) -> Output {
    let (mut protocol, mut output) = (new(), Output::default());
    let whole = decode(&mut protocol, bytes, usize::MAX);
    assert_eq!(format!("{whole:?}"), format!("{:?}", decode(&mut new(), bytes, 7)));
    for Request { receipt, command } in whole.1 {
        for result in [Ok(Answer::Done), Err(Cause::Full.because("full"))] {
            receipt.inspect(|it| protocol.encode(Event::Reply(*it, result), &mut output));
        }
        if let Command::Send { message, .. } = command {
            protocol.encode(deliveries(message.clone()), &mut output);
            let mut java = open_wire();
            decode(&mut java, &wire_format_info(12, &[0; 4]).framed(), usize::MAX);
            java.encode(deliveries(message), &mut Output::default());
        }
    }
    output
}

/// The first byte chooses a sound frame, or none, and each four that follow edit it. Raw bytes
/// alone would seldom get to the end of a message.
pub fn openwire(data: &[u8]) {
    let [choice, rest @ ..] = data else { return };
    let sound = [
        wire_format_info(12, PROPERTIES),
        connection_info(1, true),
        producer_info(queue("orders"), 4096),
        consumer_info(ask(5, 2), 12),
        transaction_info(xa_transaction(), 0),
        Parcel { transaction: local_transaction(6), ..Parcel::default() }.wire(),
        Parcel { subject: consumer_info(object(5).zeros(5), 12), ..Parcel::default() }.wire(),
        Parcel { start: ask(29, 3), ..Parcel::default() }.wire().str("url").zeros(2),
        Parcel { content: Some(vec![0; MESSAGE_BYTES]), ..Parcel::default() }.wire(),
        ack(xa_transaction(), 1, message_id(1, 5), message_id(2, 6), throwable("a", "b")),
    ];
    let frames: Vec<_> = sound.iter().map(Wire::framed).collect();
    let place = usize::from(*choice % 16);
    let opening = frames[..place.min(2)].concat();
    let input = match sound.into_iter().nth(place) {
        Some(frame) => Wire(edited(frame.0, rest)).framed(),
        None if place == 10 => return drop(converse(open_wire, rest)),
        None if place == 11 => rest.to_vec(),
        None => Wire(rest.to_vec()).framed(),
    };
    converse(open_wire, &[opening, input, frames[5].clone()].concat());
}

/// Both sides: the bytes as they are, and as the inside of one frame.
pub fn native(data: &[u8]) {
    let mut greeting = Output::default();
    ClientSide::greet(Duration::from_secs(1), &mut greeting);
    let (greeting, framed) = (drain(greeting), Wire(data.to_vec()).framed());
    let new = || Native::new(MESSAGE_BYTES);
    converse(new, data);
    let mut welcome = Output::default();
    new().decode(&mut greeting.clone(), &mut Vec::new(), &mut welcome).unwrap();
    let mut client = ClientSide::greeted(&mut drain(welcome)).unwrap().unwrap();
    let mut answers = drain(converse(new, &[&greeting, &framed[..]].concat()));
    while client.decode(&mut answers).expect("the broker's own frames are sound").is_some() {}
    let _ = client.decode(&mut BytesMut::from(&framed[..]));
}

/// The index agrees with the selector that it stands for.
pub fn selector(data: &[u8]) {
    let selector = match Selector::parse(&String::from_utf8_lossy(data)) {
        Ok(Some(selector)) => Arc::new(selector),
        Ok(None) => return,
        Err(error) => return assert!(!error.to_string().is_empty()),
    };
    let mut index = SelectorIndex::default();
    index.insert(1_u64, Some(selector.clone()));
    let values: [[Value; 3]; 3] = [
        [1.into(), "a".into(), true.into()],
        [Value::Long(i64::MIN), "caffè, (1) $2 😀".into(), Value::Double(f64::NAN)],
        [Value::Float(1.0), "1".into(), Value::List(vec![Value::Null, "a".into()])],
    ];
    for [n, s, b] in values {
        let (message, mut found) = (message(&[("n", n), ("s", s), ("b", b)]), false);
        index.matching(&message, |_| found = true);
        assert_eq!(found, selector.matches(&message, 0));
    }
}

/// Bodies of each kind, and properties. What can be read can be written and read again.
pub fn content(data: &[u8]) {
    use BodyKind::*;
    let [choice, rest @ ..] = data else { return };
    let bytes = bytes::Bytes::copy_from_slice(rest);
    let kind = [Empty, Bytes, Map, Object, Stream, Text, Blob, Map][usize::from(choice % 8)];
    let body = Body::OpenWire { kind, compressed: *choice > 127, content: Some(bytes.clone()) };
    if let Ok(content) = body.decode(1 << 16) {
        Body::from(content).decode(0).expect("our own encoding is sound");
    }
    let properties = Properties::OpenWire(bytes);
    if properties.check().is_ok() {
        let edited = properties.edited(&["a"], &[("b", 7.into())]);
        assert_eq!((edited.check(), edited.get("b")), (Ok(()), Some(7.into())));
        assert!(edited.entries().len() <= properties.entries().len() + 1);
    }
}

/// A schedule never goes back in time.
pub fn cron(data: &[u8]) {
    let Some((choices, cron)) = data.split_first_chunk::<4>() else { return };
    let [delay, period, repeat, start] =
        choices.map(|choice| [0, 1, -1, 60_000, 1 << 46, i64::MAX][usize::from(choice % 6)]);
    let properties = [
        ("AMQ_SCHEDULED_DELAY", Value::Long(delay)),
        ("AMQ_SCHEDULED_PERIOD", Value::Long(period)),
        ("AMQ_SCHEDULED_REPEAT", Value::Long(repeat)),
        ("AMQ_SCHEDULED_CRON", String::from_utf8_lossy(cron).into_owned().into()),
    ];
    let message = Message { delivery_time: start as u64, ..message(&properties) };
    let Ok(plan) = schedule::first(&message, NOW) else { return };
    let plans = iter::successors(plan, |(due, again)| schedule::next(again.clone()?, *due, *due));
    assert!(iter::once(NOW).chain(plans.take(3).map(|(due, _)| due)).is_sorted());
}

/// Each member of a list of destinations covers itself, and reads back from how it is shown.
pub fn names(data: &[u8]) {
    let list = Destination::queue(String::from_utf8_lossy(data));
    for member in list.members() {
        assert!(member.covers(&member) && (!member.is_composite() || member == list));
        assert_eq!(Destination::parse(&member.to_string(), list.kind()), member);
        if !member.is_pattern() {
            assert!(!member.covers(&Destination::queue(format!("{}.more", member.name()))));
        }
    }
}
