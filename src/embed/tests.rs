//! Well-formed commands in no sensible order, with extreme values, never stop the broker.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use tokio::time::timeout;

use super::Broker;
use crate::{
    command::*,
    config::Policy,
    message::{Body, Destination, DestinationKind, Message, MessageId, Properties, Text, Value},
};

const LAST: Receipt = Receipt(u64::MAX);
const NUMBERS: [i64; 7] = [0, 0, 1, 2, -1, i64::MIN, i64::MAX];
const TIMES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(1), Duration::MAX];

struct Monkey {
    random: Rng,
    /// Deliveries that it has had.
    held: Vec<(ConsumerId, Tag)>,
}

impl Monkey {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn rarely(&mut self) -> bool {
        self.random.u8(..5) == 0
    }

    fn name(&mut self) -> Option<Text> {
        self.pick(&[None, Some("a"), Some("b"), Some("")]).map(Text::from)
    }

    fn destination(&mut self) -> Destination {
        let kind = if self.random.bool() {
            DestinationKind::Queue
        } else {
            self.pick(&DestinationKind::ALL)
        };
        let odd = [
            "",
            ">",
            "*.a",
            "a1,topic://a1,temp-queue://a1",
            "VirtualTopic.a",
            "Consumer.a.VirtualTopic.>",
            "ActiveMQ.DLQ",
            "ActiveMQ.Advisory.>",
        ];
        Destination::new(kind, if self.random.bool() { "a1" } else { self.pick(&odd) })
    }

    fn consumer(&mut self) -> ConsumerId {
        ConsumerId { session: SessionId(self.random.i64(..) & 1), number: self.random.i64(0..3) }
    }

    fn xid(&mut self) -> Xid {
        Xid::new(self.random.i32(0..2), "global", "")
    }

    fn transaction(&mut self) -> TransactionId {
        if self.random.bool() { TransactionId::Local(1) } else { TransactionId::Xa(self.xid()) }
    }

    fn delivery(&mut self) -> (ConsumerId, Tag) {
        match self.held.is_empty() || self.rarely() {
            true => (self.consumer(), Tag(self.pick(&NUMBERS) as u64)),
            false => {
                self.held[self.random.usize(self.held.len().saturating_sub(5)..self.held.len())]
            }
        }
    }

    fn seen(&mut self) -> Seen {
        let tag = self.delivery().1;
        self.pick(&[Seen::Nothing, Seen::Unknown, Seen::UpTo(tag)])
    }

    fn message(&mut self) -> Message {
        let id = MessageId { sequence: self.random.i64(..), ..MessageId::default() };
        let mut message = Message::new(id, self.destination());
        (message.persistent, message.body) = (self.random.bool(), Body::text("text"));
        if self.random.bool() {
            let [expiration, delivery_time, timestamp] =
                [(); 3].map(|()| self.pick(&NUMBERS) as u64);
            let name =
                self.pick(&["AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT"]);
            let properties = [
                (name.into(), Value::Long(self.pick(&NUMBERS))),
                ("ActiveMQ.Retain".into(), true.into()),
            ];
            message.properties = Properties::new(&properties[self.random.usize(..3)..]);
            (message.id.sequence, message.priority) = (self.pick(&NUMBERS), self.random.u8(..11));
            (message.group, message.group_sequence) = (self.name(), self.random.i32(-1..2));
            message = Message { expiration, delivery_time, timestamp, ..message };
        }
        message
    }

    fn consume(&mut self) -> Consume {
        Consume {
            selector: self.pick(&[None, None, Some("JMSPriority > 3"), Some("(")]).map(Text::from),
            no_local: self.rarely(),
            subscription: self.name(),
            durable: self.rarely(),
            shared: self.rarely(),
            browse: self.rarely(),
            exclusive: self.rarely(),
            priority: self.random.i8(..),
            retroactive: self.random.bool(),
            retries_itself: self.random.bool(),
            ..Consume::new(self.destination(), self.pick(&[0, 1, 10, u32::MAX]))
        }
    }

    fn ack(&mut self) -> Ack {
        use Outcome::*;
        let ((consumer, last), first) = (self.delivery(), self.delivery().1);
        let failed = Failed(Some(self.pick(&TIMES)));
        Ack {
            consumer,
            transaction: self.random.bool().then(|| self.transaction()),
            first: self.pick(&[None, Some(DeliveryRef::Tag(first)), Some(DeliveryRef::Message(0))]),
            last: DeliveryRef::Tag(last),
            count: self.pick(&[None, Some(0), Some(2), Some(u32::MAX)]),
            outcome: self.pick(&[
                Seen,
                Consumed,
                Consumed,
                Retrying,
                failed,
                Unseen,
                Poison("why".into()),
                Expired,
            ]),
        }
    }

    fn login(&mut self, name: &str) -> Command {
        let login = Login {
            name: name.into(),
            client_id: Some(name.into()),
            resends: self.random.bool(),
            replays: true,
            ..Login::default()
        };
        Command::Connect(Box::new(login))
    }

    fn command(&mut self) -> Command {
        match self.random.u8(..40) {
            0 if self.rarely() => Command::Disconnect(self.seen()),
            0 => Command::CloseSession(self.consumer().session, self.seen()),
            1 => Command::CreateDestination(self.destination()),
            2 => Command::DeleteDestination(self.destination()),
            3..7 => Command::Consume(self.consumer(), Box::new(self.consume())),
            7 | 8 => Command::CloseConsumer(self.consumer(), self.seen()),
            9 => Command::SetPrefetch(self.consumer(), self.pick(&[0, 1, u32::MAX])),
            10 => Command::Pull(self.consumer(), Wait::AtMost(self.pick(&TIMES))),
            11 => Command::Pull(self.consumer(), Wait::Forever),
            12 => Command::Unsubscribe(self.name().unwrap_or_default()),
            13..16 => Command::Begin(self.transaction()),
            16 => Command::Commit(self.transaction()),
            17 => Command::Rollback(self.transaction()),
            18 => Command::End(self.xid()),
            19 => Command::Prepare(self.xid()),
            20 => Command::CommitPrepared(self.xid()),
            21 => Command::Recover,
            22..31 => Command::Ack(self.ack()),
            _ => Command::Send {
                session: self.consumer().session,
                transaction: self.rarely().then(|| self.transaction()),
                message: Arc::new(self.message()),
            },
        }
    }

    /// Sends a few commands, and waits until they have been dealt with.
    async fn play(&mut self, name: &str, link: &mut Link) {
        let commands = [self.login(name)].into_iter().chain((0..8).map(|_| self.command()));
        let numbered = |(command, number)| Request {
            receipt: (number % 2 == 0).then_some(Receipt(number)),
            command,
        };
        let mut requests: Vec<_> = commands.zip(0..).map(numbered).collect();
        requests.push(Request { receipt: Some(LAST), command: Command::Flush });
        link.requests.submit(requests, link.requests.room(1).await);
        let mut is_done = false;
        while !is_done {
            for event in link.events.next().await.0 {
                match event {
                    Event::Reply(LAST, _) => is_done = true,
                    Event::Deliveries(to, all) => {
                        self.held.extend(all.iter().map(|it| (to, it.tag)))
                    }
                    Event::Closed(reason) => panic!("{reason}"),
                    _ => {}
                }
            }
        }
    }
}

#[tokio::test]
async fn no_sequence_of_commands_stops_the_broker() {
    for seed in 0..4 {
        let folder = tempfile::tempdir().unwrap();
        let mut monkey = Monkey { random: Rng::with_seed(seed), held: Vec::new() };
        // The second broker starts on whatever the first has stored.
        for _ in 0..2 {
            let small = Policy {
                max_messages: Some(20),
                expiry_queue: Some("a1".into()),
                ..Policy::default()
            };
            let builder =
                Broker::builder().data(folder.path()).policy(Destination::topic(">"), small);
            let broker = builder.start().await.unwrap();
            let mut links = [("a", broker.link()), ("b", broker.link())];
            for _ in 0..200 {
                let (name, link) = &mut links[monkey.random.usize(..2)];
                if monkey.random.u8(..50) == 0 {
                    *link = broker.link();
                    broker.advance_clock(Duration::from_secs(60));
                }
                timeout(Duration::from_secs(30), monkey.play(name, link)).await.expect("it hung");
            }
            assert!(broker.counters().iter().any(|(_, counters)| counters.enqueued > 0));
            broker.stop().await;
        }
    }
}
