//! The handshake and the frames, against tungstenite's client side.

use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use tungstenite::protocol::frame::Frame;

use super::*;

const REQUEST: &str = "GET /any HTTP/1.1\r\nHost: broker\r\nConnection: keep-alive, Upgrade\r\n\
    Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

/// Keeps what it is given.
#[derive(Default)]
struct Recorder(Vec<u8>);

impl Protocol for Recorder {
    fn decode(
        &mut self,
        input: &mut BytesMut,
        _: &mut Vec<Request>,
        _: &mut Output,
    ) -> Result<(), Hangup> {
        self.0.extend(input.split());
        Ok(())
    }

    fn encode(&mut self, _: Event, _: &mut Output) {}

    fn liveness(&self) -> Option<Liveness> {
        None
    }

    fn is_logged_in(&self) -> bool {
        false
    }

    fn heartbeat(&mut self, _: &mut Output) {}
}

#[derive(Debug, PartialEq)]
struct Outcome {
    ending: Result<(), Hangup>,
    carried: Vec<u8>,
    answer: Vec<u8>,
}

fn converse(bytes: &[u8], piece: usize) -> Outcome {
    let mut socket = WebSocket::new(Origins::default(), &["new", "old"], |_| Recorder::default());
    let (mut input, mut output) = (BytesMut::new(), Output::default());
    let ending = bytes.chunks(piece).try_for_each(|piece| {
        input.extend_from_slice(piece);
        socket.decode(&mut input, &mut Vec::new(), &mut output)
    });
    Outcome { ending, carried: socket.inner.0, answer: output.bytes }
}

fn answer(headers: &str) -> String {
    String::from_utf8(converse(format!("{REQUEST}{headers}\r\n").as_bytes(), 7).answer).unwrap()
}

fn opened(frames: impl IntoIterator<Item = Frame>) -> Vec<u8> {
    let mut bytes = format!("{REQUEST}\r\n").into_bytes();
    for mut frame in frames {
        frame.header_mut().mask = Some([1, 2, 4, 8]);
        frame.format(&mut bytes).unwrap();
    }
    bytes
}

fn data(kind: Data, is_final: bool, payload: &[u8]) -> Frame {
    Frame::message(payload.to_vec(), OpCode::Data(kind), is_final)
}

#[test]
fn the_best_subprotocol_is_chosen_and_a_foreign_one_refused() {
    assert!(answer("").starts_with("HTTP/1.1 101 ") && !answer("").contains("protocol:"));
    assert!(answer("Sec-WebSocket-Protocol: old, new\r\n").contains("protocol: new\r\n"));
    assert!(answer("Sec-WebSocket-Protocol: mqtt\r\n").starts_with("HTTP/1.1 400 "));
}

#[test]
fn a_foreign_page_gets_no_byte_through() {
    assert!(answer("Origin: http://localhost:81\r\n").starts_with("HTTP/1.1 101 "));
    let mut bytes = opened([data(Data::Text, true, b"secret")]);
    bytes.splice(REQUEST.len()..REQUEST.len(), *b"Origin: https://far.example\r\n");
    let Outcome { ending, carried, answer } = converse(&bytes, usize::MAX);
    assert!(ending.is_err() && carried.is_empty() && answer.starts_with(b"HTTP/1.1 403 "));
}

#[test]
fn an_ordinary_or_endless_request_is_refused() {
    assert!(converse(b"GET / HTTP/1.1\r\n\r\n", 1).answer.starts_with(b"HTTP/1.1 400 "));
    let unfinished = b"GET / HTTP/1.1\r\n\xFF";
    assert_eq!(converse(unfinished, 1), converse(unfinished, usize::MAX));
    assert!(answer(&format!("Cookie: {}", "x".repeat(64 << 10))).starts_with("HTTP/1.1 431 "));
}

#[test]
fn a_ping_is_answered_even_within_a_message_and_a_close_ends_it() {
    let frames = [
        data(Data::Text, false, b"caf"),
        Frame::ping("hello"),
        data(Data::Continue, true, b"fe"),
        Frame::close(None),
        data(Data::Text, true, b"late"),
    ];
    let Outcome { ending, carried, answer } = converse(&opened(frames), 1);
    assert_eq!((ending, &carried[..]), (Err(Hangup::Done), &b"caffe"[..]));
    assert!(answer.ends_with(b"\r\n\r\n\x8A\x05hello\x88\x02\x03\xE8"));
}

#[test]
fn a_frame_that_breaks_a_rule_closes_the_connection() {
    let raw = |bytes: &[u8]| [&opened([]), bytes].concat();
    let cases = [
        raw(b"\x81\x01x"),
        raw(b"\xC1\x80mask"),
        raw(b"\x83\x80mask"),
        raw(b"\x09\x80mask"),
        raw(b"\x89\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFFmask"),
        opened([data(Data::Continue, true, b"")]),
        opened([data(Data::Text, false, b""), data(Data::Text, true, b"")]),
    ];
    for bytes in cases {
        let Outcome { ending, answer, .. } = converse(&bytes, 3);
        assert!(matches!(ending, Err(Hangup::Broken(_))) && answer.ends_with(b"\x88\x02\x03\xEA"));
    }
}

#[test]
fn a_declared_length_is_not_waited_for() {
    let bytes =
        [&opened([])[..], b"\x82\xFF\x7F\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0\0\0\0start"].concat();
    assert_eq!(converse(&bytes, usize::MAX).carried, b"start");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(61614),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn payloads_arrive_whole_and_damage_means_the_same_however_it_is_split(
        payloads in vec(vec(any::<u8>(), 0..200), 0..4),
        (at, byte) in (any::<Index>(), any::<u8>()),
        piece in 1..100usize,
    ) {
        let mut bytes = opened(payloads.iter().map(|it| data(Data::Binary, true, it)));
        prop_assert_eq!(converse(&bytes, piece).carried, payloads.concat());
        *at.get_mut(&mut bytes) = byte;
        prop_assert_eq!(converse(&bytes, piece), converse(&bytes, usize::MAX));
    }
}
