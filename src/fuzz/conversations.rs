//! Sound conversations in which one frame is edited, with a broker that grants everything.

use std::sync::Arc;

use bytes::BytesMut;

use super::{edited, frames::*};
use crate::{
    command::{Answer, Command, Delivery, Event, Request, Tag},
    config::Limits,
    protocol::{
        Output, Protocol,
        amqp::Amqp,
        openwire::{OpenWire, client::ClientSide},
    },
};

fn limits() -> Limits {
    Limits { message_bytes: 2000, ..Limits::default() }
}

/// The first byte chooses a frame and the others edit it; or they come after all the frames.
fn one_edited(mut frames: Vec<Vec<u8>>, data: &[u8]) -> Vec<Vec<u8>> {
    let [choice, rest @ ..] = data else { return frames };
    let place = usize::from(*choice) % (frames.len() + 1);
    match frames.get_mut(place) {
        Some(frame) => *frame = edited(frame.clone(), rest),
        None => frames.push(rest.to_vec()),
    }
    frames
}

/// Each message that is sent goes to the last consumer, and to an OpenWire client. Returns how
/// many did.
fn talk(mut protocol: impl Protocol, frames: Vec<Vec<u8>>) -> usize {
    let (mut input, output, mut requests) = (BytesMut::new(), &mut Output::default(), Vec::new());
    let (mut consumer, mut delivered) = (None, 0);
    let mut java = OpenWire::new("broker".into(), &limits());
    let mut greeting = BytesMut::from(&wire_format_info(12, &[0; 4]).framed()[..]);
    java.decode(&mut greeting, &mut requests, output).expect("a sound greeting");
    for frame in frames {
        input.extend_from_slice(&frame);
        if protocol.decode(&mut input, &mut requests, output).is_err() {
            break;
        }
        while !requests.is_empty() {
            for Request { receipt, command } in std::mem::take(&mut requests) {
                receipt.inspect(|it| protocol.encode(Event::Reply(*it, Ok(Answer::Done)), output));
                match (command, consumer) {
                    (Command::Consume(id, _), _) => consumer = Some(id),
                    (Command::Send { message, .. }, Some(id)) => {
                        delivered += 1;
                        let (tag, message) = (Tag(delivered as u64), Arc::clone(&message));
                        let one = Delivery { tag, message, redeliveries: 1, first_of_group: false };
                        java.encode(Event::Deliveries(id, vec![one.clone()]), output);
                        protocol.encode(Event::Deliveries(id, vec![one]), output);
                    }
                    _ => {}
                }
            }
            if protocol.follow_up(&mut requests, output).is_err() {
                return delivered;
            }
        }
    }
    delivered
}

pub fn amqp(data: &[u8]) -> usize {
    let list = |code: u8, items: &[&[u8]]| {
        let bytes = items.concat();
        [vec![0, 0x53, code, 0xC0, bytes.len() as u8 + 1, items.len() as u8], bytes].concat()
    };
    let [null, yes, no, zero] = [&[0x40][..], &[0x41], &[0x42], &[0x43]];
    let [one, many, name] = [&[0x52, 1][..], &[0x52, 100], b"\xA1\x01q"];
    let (source, target) = (list(0x28, &[name]), list(0x29, &[name]));
    let message = [
        &list(0x70, &[yes, &[0x50, 9], many])[..],
        b"\0\x53\x72\xC1\x06\x02\xA3\x01x\x51\x01",
        &list(0x73, &[name, null, name, name, name, one]),
        b"\0\x53\x74\xC1\x06\x02\xA1\x01n\x54\x01",
        b"\0\x53\x77\xC1\x09\x02\xA1\x01a\xE0\x03\x01\x54\x01",
    ];
    let bodies = vec![
        list(0x10, &[name]),
        list(0x11, &[null, zero, many, many]),
        list(0x12, &[b"\xA1\x01s", zero, no, null, null, &source, &target, null, null, zero]),
        list(0x12, &[b"\xA1\x01r", one, yes, null, null, &source, &target]),
        list(0x13, &[zero, many, zero, many, one, zero, many]),
        [list(0x14, &[zero, zero, b"\xA0\x01t", zero]), message.concat()].concat(),
        list(0x15, &[yes, zero, null, yes, &list(0x24, &[])]),
        list(0x16, &[one, yes]),
        list(0x17, &[]),
    ];
    let framed =
        |body: Vec<u8>| [&(body.len() as u32 + 8).to_be_bytes()[..], &[2, 0, 0, 0], &body].concat();
    let frames = one_edited(bodies, data).into_iter().map(framed);
    let frames = [b"AMQP\0\x01\0\0".to_vec()].into_iter().chain(frames);
    talk(Amqp::new("broker".into(), &limits(), false), frames.collect())
}

/// What an ActiveMQ says to an import. Returns how many frames were read.
pub fn activemq(data: &[u8]) -> usize {
    let parcel = Parcel { start: object(28).zeros(5), ..Parcel::default() }.wire();
    let subscription = consumer_info(object(5).zeros(5), 12);
    let frames = [
        wire_format_info(12, PROPERTIES),
        tell(30).i32(1),
        tell(31).i32(2).then(throwable("a", "b")),
        tell(21).then(consumer_id()).then(queue("q")).then(parcel).i32(1),
        tell(92).zeros(2).then(Wire(vec![1, 0, 1])).then(subscription),
    ];
    let frames = one_edited(frames.map(|frame| frame.0).into(), data);
    let mut input: BytesMut = frames.into_iter().flat_map(|frame| Wire(frame).framed()).collect();
    let Ok(Some(client)) = ClientSide::greeted(&"ID:1".into(), &mut input) else { return 0 };
    std::iter::from_fn(|| client.decode(&mut input).ok()?).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unedited_conversations_go_through() {
        assert_eq!([amqp, activemq].map(|target| target(&[])), [1, 4]);
    }
}
