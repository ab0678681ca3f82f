//! Each protocol's decoding and confirming of a send, and its encoding of a delivery.
//!
//! The OpenWire message has every header set, and the others only the usual ones.

use std::{hint::black_box, iter, sync::Arc, time::Duration};

use bytes::{Buf, Bytes, BytesMut};
use criterion::{Criterion, Throughput};
use fe2o3_amqp_types::{
    definitions::SenderSettleMode,
    messaging::{ApplicationProperties, Data, Header, Properties},
    performatives::Attach,
};
use memchr::memmem;
use postino::{
    Content, Destination, Limits,
    internals::{
        Amqp, Answer, ClientSide, Command, Consume, ConsumerId, Delivery, Event, Message,
        NO_ENVELOPE, Native, OpenWire, Output, Protocol, Receipt, Request, SessionId, Stomp, Tag,
        amqp, openwire,
    },
};

use crate::{LARGE_BYTES, order};

/// A name, the size of a body, and how many messages come together.
const SIZES: [(&str, usize, usize); 2] = [("small", 256, 100), ("large", LARGE_BYTES, 1)];

const READ_BYTES: usize = 128 << 10;

/// Makes a connection that has a consumer, and the frame that sends this body on it.
type Dial = fn(&[u8]) -> (Connection, Vec<u8>);

const PROTOCOLS: [(&str, Dial); 4] =
    [("openwire", open_wire), ("amqp", amqp), ("stomp", stomp), ("native", native)];

/// A protocol between a client's bytes and a broker that grants everything.
struct Connection {
    protocol: Box<dyn Protocol>,
    input: BytesMut,
    output: Output,
    requests: Vec<Request>,
    consumer: Option<ConsumerId>,
    sent: Vec<Arc<Message>>,
    delivered: u64,
}

impl Connection {
    fn open(protocol: impl Protocol + 'static, frames: &[Vec<u8>]) -> Self {
        let mut connection = Self {
            protocol: Box::new(protocol),
            input: BytesMut::new(),
            output: Output::default(),
            requests: Vec::new(),
            consumer: None,
            sent: Vec::new(),
            delivered: 0,
        };
        frames.iter().for_each(|frame| _ = connection.send(frame));
        connection
    }

    /// Copies the bytes in as reads of a socket would, and returns the messages in them.
    fn send(&mut self, mut bytes: &[u8]) -> &[Arc<Message>] {
        self.sent.clear();
        while !bytes.is_empty() {
            let Self { protocol, input, output, requests, .. } = self;
            if input.is_empty() || input.len() == input.capacity() {
                input.reserve(READ_BYTES);
            }
            let count = bytes.len().min(input.capacity() - input.len());
            input.extend_from_slice(&bytes[..count]);
            bytes.advance(count);
            protocol.decode(input, requests, output).unwrap();
            self.settle(|_| ());
        }
        &self.sent
    }

    fn deliver(&mut self, messages: &[Arc<Message>], socket: impl FnMut(&[u8])) {
        let deliveries = messages.iter().cloned().map(|message| {
            self.delivered += 1;
            Delivery { tag: Tag(self.delivered), message, redeliveries: 0, first_of_group: false }
        });
        let event = Event::Deliveries(self.consumer.expect("a consumer"), deliveries.collect());
        self.protocol.encode(event, &mut self.output);
        self.settle(socket);
    }

    /// Answers and writes until the protocol has no more to say.
    fn settle(&mut self, mut socket: impl FnMut(&[u8])) {
        let Self { protocol, output, requests, .. } = self;
        loop {
            for Request { receipt, command } in requests.drain(..) {
                match command {
                    Command::Send { message, .. } => self.sent.push(message),
                    Command::Consume(id, _) => self.consumer = Some(id),
                    _ => {}
                }
                receipt.inspect(|it| protocol.encode(Event::Reply(*it, Ok(Answer::Done)), output));
            }
            protocol.follow_up(requests, output).unwrap();
            if requests.is_empty() && !output.has_remaining() {
                return;
            }
            while let chunk @ [_, ..] = output.chunk() {
                socket(black_box(chunk));
                output.advance(chunk.len());
            }
        }
    }
}

fn open_wire(body: &[u8]) -> (Connection, Vec<u8>) {
    use openwire::{Parcel, ask, connection_info, consumer_info, wire_format_info};
    let opening =
        [wire_format_info(12, &[0; 4]), connection_info(1, false), consumer_info(ask(5, 2), 12)];
    let parcel = Parcel {
        start: ask(24, 3),
        content: Some(body.into()),
        properties: order(7).properties.encoded().to_vec(),
        compressed: false,
        ..Parcel::default()
    };
    let protocol = OpenWire::new("broker".into(), &Limits::default());
    (Connection::open(protocol, &opening.map(|frame| frame.framed())), parcel.wire().framed())
}

/// Its deliveries go out settled, so that they do not pile up.
fn amqp(body: &[u8]) -> (Connection, Vec<u8>) {
    let receiver: Attach = serde_amqp::from_slice(&amqp::receiver(1, "q")[8..]).unwrap();
    let opening = [
        amqp::GREETING.into(),
        amqp::open(1 << 20),
        amqp::begin(u32::MAX),
        amqp::sender(0, "q"),
        amqp::frame(&Attach { snd_settle_mode: SenderSettleMode::Settled, ..receiver }),
        amqp::frame(&amqp::credit(1, 0, u32::MAX)),
    ];
    let fields = Properties::builder().message_id("ID:host-1:1:1:1-1".to_string()).to("q");
    let own = ApplicationProperties::builder().insert("region", "europe").insert("team", "team-7");
    let sections = [
        serde_amqp::to_vec(&Header { durable: true, ..Header::default() }),
        serde_amqp::to_vec(&fields.build()),
        serde_amqp::to_vec(&own.insert("price", 7).build()),
        serde_amqp::to_vec(&Data(body.to_vec().into())),
    ];
    let send = amqp::carrying(amqp::transfer(0, 0), &sections.map(Result::unwrap).concat());
    (Connection::open(Amqp::new("broker".into(), &Limits::default(), false), &opening), send)
}

fn stomp(body: &[u8]) -> (Connection, Vec<u8>) {
    let opening = ["CONNECT\naccept-version:1.2\n\n\0", "SUBSCRIBE\nid:s\ndestination:q\n\n\0"];
    let head = format!(
        "SEND\ndestination:q\nreceipt:1\nregion:europe\nteam:team-7\nprice:7\ncontent-length:{}\n\n",
        body.len()
    );
    let protocol = Stomp::new("ID:host-1:1".into(), &Limits::default(), NO_ENVELOPE);
    (Connection::open(protocol, &opening.map(Vec::from)), [head.as_bytes(), body, b"\0"].concat())
}

fn native(body: &[u8]) -> (Connection, Vec<u8>) {
    let new = || Native::new(Limits::default().message_bytes);
    let (mut greeting, mut welcome) = (Output::default(), Output::default());
    ClientSide::greet(Duration::from_secs(30), &mut greeting);
    new().decode(&mut greeting.chunk().into(), &mut Vec::new(), &mut welcome).unwrap();
    let client = ClientSide::greeted(&mut welcome.chunk().into()).unwrap().unwrap();

    let (session, queue) = (SessionId(1), Destination::queue("q"));
    let message = Message { body: Content::Bytes(Bytes::copy_from_slice(body)).into(), ..order(7) };
    let commands = [
        Command::Connect(Box::default()),
        Command::Consume(ConsumerId { session, number: 1 }, Box::new(Consume::new(queue, 1000))),
        Command::Send { session, transaction: None, message: Arc::new(message) },
    ];
    let [login, consume, send] = commands.map(|command| {
        let mut output = Output::default();
        client.encode(Request { receipt: Some(Receipt(1)), command }, &mut output);
        output.copy_to_bytes(output.remaining()).to_vec()
    });
    (Connection::open(new(), &[greeting.bytes, login, consume]), send)
}

pub fn bench(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("codecs");
    for (size, bytes, count) in SIZES {
        let mut random = fastrand::Rng::with_seed(1);
        let body = Bytes::from_iter(iter::repeat_with(|| random.u8(..)).take(bytes));
        group.throughput(Throughput::Elements(count as u64));
        for (from, dial) in PROTOCOLS {
            let (mut sender, frame) = dial(&body);
            let frames = frame.repeat(count);
            group.bench_function(format!("decode/{from}/{size}"), |bencher| {
                bencher.iter(|| assert_eq!(sender.send(black_box(&frames)).len(), count));
            });
            let messages = sender.send(&frames);
            for message in messages {
                assert!(message.body.decode(0) == Ok(Content::Bytes(body.clone())), "{from}");
                assert_eq!(message.properties.get("team"), Some("team-7".into()), "{from}");
            }

            for (to, dial) in PROTOCOLS {
                let name = match [from, to] {
                    _ if from == to => format!("encode/{to}/{size}"),
                    // Its messages are in OpenWire's encodings, and it passes on any as they are.
                    pair if pair.contains(&"native") => continue,
                    _ => format!("convert/{from}-to-{to}/{size}"),
                };
                let (mut receiver, _) = dial(&[]);
                group.bench_function(&name, |bencher| {
                    bencher.iter(|| {
                        let mut written = 0;
                        receiver.deliver(messages, |chunk| written += chunk.len());
                        assert!(written > count * bytes);
                    });
                });
                let mut written = Vec::new();
                receiver.deliver(messages, |chunk| written.extend_from_slice(chunk));
                for part in [&body[..], b"team-7"] {
                    assert_eq!(memmem::find_iter(&written, part).count(), count, "{name}");
                }
            }
        }
    }
}
