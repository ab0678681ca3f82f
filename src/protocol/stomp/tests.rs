//! Orders of events that a real broker seldom shows, and input that is cut up or hostile.
//! `tests/clients` has the rest, with real clients.

use std::{mem, sync::Arc};

use bytes::Buf;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

use super::{subscriptions::consumer, *};
use crate::{
    command::{Answer, Cause, Delivery, DeliveryRef, Tag},
    message::{Body, Content, Destination, Message, MessageId, Properties, Value},
    protocol::NO_ENVELOPE,
};

const MESSAGE_BYTES: usize = 100_000;

struct Bench {
    stomp: Stomp,
    input: BytesMut,
    requests: Vec<Request>,
    output: Output,
    ending: Result<(), Hangup>,
}

impl Bench {
    fn new() -> Self {
        let limits = Limits { message_bytes: MESSAGE_BYTES, ..Limits::default() };
        let stomp = Stomp::new("ID:anna:1".into(), &limits, NO_ENVELOPE);
        let (input, output) = Default::default();
        Self { stomp, input, requests: Vec::new(), output, ending: Ok(()) }
    }

    fn connected(version: &str) -> Self {
        let mut bench = Self::new();
        bench.feed(format!("CONNECT\naccept-version:{version}\n\n\0")).grant_all();
        assert!(bench.written().starts_with(&format!("CONNECTED\nversion:{version}\n")));
        bench
    }

    fn subscribed(version: &str, headers: &str) -> Self {
        let mut bench = Self::connected(version);
        bench.feed(format!("SUBSCRIBE\nid:s\ndestination:q\n{headers}\n\0"));
        bench
    }

    fn feed(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.input.extend_from_slice(bytes.as_ref());
        self.stomp.decode(&mut self.input, &mut self.requests, &mut self.output).unwrap();
        self
    }

    fn follow_up(&mut self) {
        if self.ending.is_ok() {
            self.ending = self.stomp.follow_up(&mut self.requests, &mut self.output);
        }
    }

    fn tell(&mut self, event: Event) {
        self.stomp.encode(event, &mut self.output);
        self.follow_up();
    }

    fn grant(&mut self, request: &Request) {
        request.receipt.inspect(|it| self.tell(Event::Reply(*it, Ok(Answer::Done))));
    }

    fn grant_all(&mut self) -> &mut Self {
        mem::take(&mut self.requests).iter().for_each(|request| self.grant(request));
        self
    }

    fn deliver(&mut self, tag: u64, message: impl Into<Arc<Message>>) {
        let (tag, message) = (Tag(tag), message.into());
        let delivery = Delivery { tag, message, redeliveries: 0, first_of_group: false };
        self.tell(Event::Deliveries(consumer(1), vec![delivery]));
    }

    fn take_bytes(&mut self) -> bytes::Bytes {
        self.output.copy_to_bytes(self.output.remaining())
    }

    fn written(&mut self) -> String {
        String::from_utf8_lossy(&self.take_bytes()).into()
    }

    /// The command and the `receipt-id` of each frame that has been written.
    fn outline(&mut self) -> Vec<String> {
        let outline = |frame: &str| {
            let head = Head::parse(frame.as_bytes(), None).unwrap();
            format!("{} {}", head.command, head.get("receipt-id").unwrap_or("-"))
        };
        self.written().split_terminator('\0').map(outline).collect()
    }

    /// Why the connection ends, once the broker has done all that it was asked.
    fn error(&mut self) -> String {
        self.grant_all();
        let Err(Hangup::Broken(reason)) = mem::replace(&mut self.ending, Ok(())) else {
            panic!("it goes on")
        };
        assert!(self.written().ends_with(&format!("\n\n{reason}\n\0")));
        reason
    }

    fn sent(&mut self) -> Arc<Message> {
        match self.requests.pop().unwrap().command {
            Command::Send { message, .. } => message,
            other => panic!("{other:?}"),
        }
    }

    fn acknowledged(&mut self) -> Vec<DeliveryRef> {
        self.follow_up();
        let last = |request: Request| match request.command {
            Command::Ack(ack) => Some(ack.last),
            _ => None,
        };
        self.requests.drain(..).filter_map(last).collect()
    }
}

fn message(content: Content) -> Message {
    Message { body: content.into(), ..Message::new(MessageId::default(), Destination::queue("q")) }
}

const THREE_SENDS: &str = "SEND\ndestination:q\nreceipt:a\n\n\0\
    SEND\ndestination:q\nreceipt:b\n\n\0SEND\ndestination:q\nreceipt:c\n\n\0";

#[test]
fn a_refusal_withholds_the_receipts_of_later_frames_only() {
    let mut bench = Bench::connected("1.2");
    bench.feed(THREE_SENDS).feed("DISCONNECT\nreceipt:bye\n\n\0");
    let refused = bench.requests.remove(1).receipt.unwrap();
    bench.tell(Event::Reply(refused, Err(Cause::Full.because("full"))));
    assert_eq!(bench.grant_all().outline(), ["RECEIPT a", "ERROR b"]);
}

#[test]
fn no_receipt_follows_the_refusal_of_a_frame_that_asked_for_none() {
    let mut bench = Bench::connected("1.2");
    bench.feed(THREE_SENDS).tell(Event::Failed(Cause::Full.because("full")));
    assert_eq!(bench.grant_all().outline(), ["ERROR -"]);
}

#[test]
fn the_receipt_of_a_disconnect_is_the_last() {
    let mut bench = Bench::connected("1.2");
    bench.feed(THREE_SENDS).feed("DISCONNECT\nreceipt:bye\n\n\0SEND\n\n\0").requests.reverse();
    assert_eq!(bench.grant_all().outline(), ["RECEIPT c", "RECEIPT b", "RECEIPT a", "RECEIPT bye"]);
    assert_eq!(bench.ending, Err(Hangup::Done));
}

#[test]
fn messages_wait_for_the_receipt_of_their_subscription() {
    let mut bench = Bench::subscribed("1.2", "receipt:r\n");
    bench.deliver(1, message(Content::Empty));
    assert_eq!(bench.grant_all().outline(), ["RECEIPT r", "MESSAGE -"]);
}

#[test]
fn an_automatic_ack_waits_until_the_last_byte_has_left() {
    let mut bench = Bench::subscribed("1.2", "");
    (1..=3).for_each(|tag| bench.deliver(tag, message(Content::Text("x".into()))));
    assert_eq!(bench.acknowledged(), []);
    bench.output.advance(bench.output.remaining() - 1);
    assert_eq!(bench.acknowledged(), [DeliveryRef::Tag(Tag(2))]);
    bench.output.advance(1);
    assert_eq!(bench.acknowledged(), [DeliveryRef::Tag(Tag(3))]);
}

#[test]
fn of_two_messages_with_one_id_an_ack_takes_the_one_that_it_names() {
    let mut bench = Bench::subscribed("1.1", "ack:client-individual\n");
    let id = MessageId { text: Some("ID:same".into()), ..MessageId::default() };
    let names = [1, 2].map(|tag| {
        bench.deliver(tag, Message { id: id.clone(), ..message(Content::Empty) });
        let written = bench.written();
        Head::parse(written.as_bytes(), None).unwrap().get("message-id").unwrap().to_owned()
    });
    for (name, tag) in [(&names[1], 2), (&names[0], 1)] {
        bench.feed(format!("ACK\nsubscription:s\nmessage-id:{name}\n\n\0"));
        assert_eq!(bench.acknowledged(), [DeliveryRef::Tag(Tag(tag))]);
    }
}

#[test]
fn messages_are_converted_only_as_the_socket_takes_them() {
    let mut bench = Bench::subscribed("1.2", "");
    let large = Arc::new(message(Content::Map(vec![("a".into(), vec![7; 300_000].into())])));
    (1..=3).for_each(|tag| bench.deliver(tag, large.clone()));
    for _ in 0..3 {
        assert_eq!(bench.outline(), ["MESSAGE -"]);
        bench.follow_up();
    }
}

#[test]
fn a_client_that_is_behind_is_read_from_while_its_error_waits() {
    let mut bench = Bench::subscribed("1.2", "");
    bench.deliver(1, message(Content::Bytes(vec![0; 100_000].into())));
    assert!(bench.feed("SEND\n\n\0").stomp.wants_input());
    bench.take_bytes();
    bench.follow_up();
    assert!(!bench.stomp.wants_input());
}

#[test]
fn no_property_can_break_a_frame_or_pose_as_the_brokers_header() {
    let names = ["content-length", "subscription", "", "a:b\nack", "priority"];
    let properties = names.map(|name| (name.into(), Value::from("1\n\n\0MESSAGE\n")));
    let hostile = Message { properties: Properties::new(&properties), ..message(Content::Empty) };
    for version in Version::ALL {
        let mut bench = Bench::subscribed(version.name(), "");
        bench.deliver(1, hostile.clone());
        let written = bench.written();
        assert_eq!(written.find("\n\n"), written.find('\0').map(|end| end - 2));
        assert_eq!(written.matches('\0').count(), 1);
        let head = Head::parse(written.as_bytes(), Some(version)).unwrap();
        let seen = ["content-length", "ack", "subscription", "priority"].map(|it| head.get(it));
        assert_eq!(seen, [None, None, Some("s"), Some("4")]);
    }
}

#[test]
fn no_property_names_a_reply_address_or_a_sender_however_it_is_padded() {
    let names = ["reply-to", "reply-to ", "\u{FEFF}reply-to", " JMSXUserID", "JMSXUserID\t"];
    let properties = Properties::new(&names.map(|name| (name.into(), Value::from("forged"))));
    let mut bench = Bench::subscribed("1.2", "");
    bench.deliver(1, Message { properties, ..message(Content::Empty) });
    let written = bench.written();
    assert!(written.starts_with("MESSAGE") && !written.contains("forged"), "{written}");
}

#[test]
fn a_body_that_stomp_has_no_form_for_says_what_it_is() {
    let values = [Value::Float(0.1), f64::NAN.into(), Value::Char(0xE8), vec![0, 255].into()];
    let broken = Body::OpenWire {
        kind: crate::message::BodyKind::Map,
        compressed: true,
        content: Some("junk".into()),
    };
    let cases = [
        (Content::Stream(values.into()).into(), "json", r#"[0.1,"NaN","è","AP8="]"#),
        (Content::Map(vec![("n".into(), 1.into())]).into(), "json", r#"{"n":1}"#),
        (Content::Object("java".into()).into(), "x-java-serialized-object", "java"),
        (broken, "x-openwire-body", "junk"),
    ];
    for (body, kind, shown) in cases {
        let mut bench = Bench::subscribed("1.2", "");
        bench.deliver(1, Message { body, ..message(Content::Empty) });
        let written = bench.written();
        assert!(written.contains(&format!("\ncontent-type:application/{kind}\n")), "{written}");
        assert!(written.ends_with(&format!("\n\n{shown}\0")), "{written}");
    }
}

#[test]
fn each_version_reads_values_in_its_own_way() {
    let cases = [
        ("1.0", "\n", r" a\c:b ", r"a\c:b"),
        ("1.1", "\n", " a\\c:b\\\\n\r", " a::b\\n\r"),
        ("1.1", "\r\n", "a", "a"),
        ("1.2", "\n", " \\r\\n \r", " \r\n "),
    ];
    for (version, end, written, meant) in cases {
        let mut bench = Bench::connected(version);
        bench.feed(format!("SEND{end}destination:q{end}x:{written}{end}x:again{end}{end}\0"));
        assert_eq!(bench.sent().properties.entries(), [("x".into(), meant.into())]);
    }
    let mut bench = Bench::connected("1.1");
    assert!(bench.feed("SEND\ndestination:q\nx:\\r\n\n\0").error().contains("STOMP 1.1 lacks"));
}

#[test]
fn what_is_too_large_is_refused_before_it_has_all_come() {
    let cases = [
        ("SEND\ncontent-length:100001\n\n".to_owned(), "limit of 100000 bytes"),
        ("SEND\ncontent-length:99999999999999999999\n".into(), "content-length must be"),
        (format!("SEND\n\n{}", "x".repeat(MESSAGE_BYTES + 1)), "limit of 100000 bytes"),
        (format!("SEND\nx:{}", "x".repeat(1 << 20)), "limited to 1048576 bytes"),
        (format!("SEND\n{}", "x:y\n".repeat(1001)), "1000 headers"),
        ("S".repeat(16), "no STOMP command"),
    ];
    for (start, reason) in cases {
        let error = Bench::connected("1.2").feed(start).error();
        assert!(error.contains(reason), "{error}");
    }
    let long = "x".repeat(64 << 10);
    for start in [format!("CONNECT\nx:{long}"), format!("CONNECT\n\n{long}")] {
        assert!(Bench::new().feed(start).error().contains("limit"));
    }
}

#[test]
fn the_largest_frames_are_taken_byte_by_byte_in_linear_time() {
    let head = format!("SEND\ndestination:q\n{}", format!("x:{}\n", "y".repeat(1000)).repeat(999));
    let mut bench = Bench::connected("1.2");
    for byte in format!("{head}\n{}\0", "z".repeat(MESSAGE_BYTES)).bytes() {
        bench.feed([byte]);
    }
    assert_eq!(bench.sent().body, Body::text(&"z".repeat(MESSAGE_BYTES)));
}

const CONVERSATION: &str = "STOMP\naccept-version:1.1,1.2\nheart-beat:5,0\n\n\0\n\
    SUBSCRIBE\r\nid:s\r\ndestination:/topic/a,/temp-queue/b\r\nack:client\r\nreceipt:1\r\n\r\n\0\
    BEGIN\ntransaction:t\n\n\0\r\n\
    SEND\ndestination:q\ntimestamp:1\nreply-to:/temp-topic/r\ntransaction:t\nx\\c:\\\\\n\ntext\0\
    SEND\ndestination:q\ntimestamp:1\ncontent-length:3\npriority:9\n\n\0\n\0\0\
    ACK\nid:1-1\nreceipt:2\n\n\0NACK\nid:1-2\nreceipt:3\n\n\0COMMIT\ntransaction:t\n\n\0\
    UNSUBSCRIBE\nid:s\n\n\0DISCONNECT\nreceipt:4\n\n\0";

/// Feeds `bytes` in pieces, answers whatever can be made of them, and describes the outcome.
fn outcome(bytes: &[u8], piece: usize) -> (Vec<String>, String) {
    let mut bench = Bench::new();
    bytes.chunks(piece).for_each(|piece| _ = bench.feed(piece));
    let mut requests = bench.requests.clone();
    for request in &mut requests {
        if let Command::Send { message, .. } = &mut request.command {
            Arc::make_mut(message).timestamp = 0;
            bench.deliver(1, message.clone());
        }
    }
    (requests.iter().map(|it| format!("{it:?}")).collect(), bench.grant_all().written())
}

#[test]
fn the_conversation_that_is_damaged_below_is_sound() {
    let (requests, written) = outcome(CONVERSATION.as_bytes(), 1);
    assert_eq!(requests.len(), 12, "{requests:#?}");
    assert!(written.ends_with("RECEIPT\nreceipt-id:4\n\n\0"), "{written}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(61613),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_input_never_panics_and_means_the_same_however_it_is_split(
        damage in vec(
            (any::<Index>(), prop_oneof![prop::sample::select(&b"\0\n\r:\\9"[..]), any::<u8>()]),
            0..4,
        ),
        piece in 1..100usize,
    ) {
        let mut bytes = CONVERSATION.as_bytes().to_vec();
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        prop_assert_eq!(outcome(&bytes, piece), outcome(&bytes, usize::MAX));
    }

    #[test]
    fn a_message_frame_sent_back_is_the_same_message(
        version in prop::sample::select(&["1.1", "1.2"][..]),
        headers in prop::collection::btree_map("x[a:\\\\\n\rè ]{0,4}", "[cnr:\\\\\n\r😀 ]{0,6}", 0..4),
        content in prop_oneof![
            "[a\0\n😀]{0,6}".prop_map(|text| Content::Text(text.into())),
            vec(any::<u8>(), 0..6).prop_map(|bytes| Content::Bytes(bytes.into())),
        ],
    ) {
        let entries: Vec<_> = headers.into_iter().map(|(name, it)| (name.into(), it.into())).collect();
        let original = Message { properties: Properties::new(&entries), ..message(content) };
        let mut bench = Bench::subscribed(version, "");
        bench.deliver(1, original.clone());
        let frame = bench.take_bytes();
        let back = bench.feed("SEND").feed(&frame["MESSAGE".len()..]).sent();
        prop_assert_eq!(&Message { id: back.id.clone(), ..original }, &*back);
    }
}
