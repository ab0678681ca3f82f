//! What the STOMP fuzzer does with its bytes.

use std::sync::Arc;

use bytes::BytesMut;

use crate::{
    command::{Answer, Cause, Command, ConsumerId, Delivery, Event, SessionId, Tag},
    config::{Limits, Origins},
    protocol::{
        NO_ENVELOPE, Output, Protocol,
        stomp::{SUBPROTOCOLS, Stomp},
        websocket::WebSocket,
    },
};

const UPGRADE: &[u8] = b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
    Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

/// The first byte chooses the version, the carrier, and what has been said before the rest.
pub fn stomp(data: &[u8]) {
    let [choice, rest @ ..] = data else { return };
    let opening = format!(
        "CONNECT\naccept-version:1.{}\n\n\0SUBSCRIBE\nid:s\ndestination:q\nack:{}\n\n\0\
         SEND\ndestination:q\n\n\0SEND\ndestination:q\n\n\0",
        choice % 3,
        ["auto", "client", "client-individual"][usize::from(choice / 3 % 3)],
    );
    let limits = Limits { message_bytes: 2000, ..Limits::default() };
    let stomp = |envelope| Stomp::new("ID:a".into(), &limits, envelope);
    let bare = || stomp(NO_ENVELOPE);
    let carried = || WebSocket::new(Origins::default(), SUBPROTOCOLS, stomp);
    let header = [0x81, 0xFE, 0, opening.len() as u8, 0, 0, 0, 0];
    match choice / 9 % 6 {
        0 => compare(bare, b"", rest),
        1 => compare(carried, UPGRADE, rest),
        2 => compare(carried, &[UPGRADE, b"\r\n", &header, opening.as_bytes()].concat(), rest),
        _ => compare(bare, opening.as_bytes(), rest),
    }
}

fn compare<P: Protocol>(new: impl Fn() -> P, opening: &[u8], rest: &[u8]) {
    assert_eq!(outcome(new(), [opening, rest], usize::MAX), outcome(new(), [opening, rest], 7));
}

/// After each part the broker delivers what was sent, and grants all but an unsubscription.
fn outcome(mut protocol: impl Protocol, parts: [&[u8]; 2], piece: usize) -> (String, Vec<u8>) {
    let (mut input, mut output, mut asked) = (BytesMut::new(), Output::default(), String::new());
    let mut tags = (1..).map(Tag);
    for part in parts {
        let mut requests = Vec::new();
        let ending = part.chunks(piece).try_for_each(|piece| {
            input.extend_from_slice(piece);
            protocol.decode(&mut input, &mut requests, &mut output)
        });
        for mut request in requests {
            if let Command::Send { message, .. } = &mut request.command {
                Arc::make_mut(message).timestamp = 0;
                let (tag, message) = (tags.next().unwrap(), message.clone());
                let delivery = Delivery { tag, message, redeliveries: 1, first_of_group: false };
                let consumer = ConsumerId { session: SessionId(1), number: 1 };
                protocol.encode(Event::Deliveries(consumer, vec![delivery]), &mut output);
            }
            let result = match request.command {
                Command::Unsubscribe(_) => Err(Cause::InUse.because("in use")),
                _ => Ok(Answer::Done),
            };
            request.receipt.inspect(|it| protocol.encode(Event::Reply(*it, result), &mut output));
            asked += &format!("{request:?}");
        }
        if ending.and_then(|()| protocol.follow_up(&mut Vec::new(), &mut output)).is_err() {
            break;
        }
    }
    (asked, output.bytes)
}
