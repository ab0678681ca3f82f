//! What every engine must do, and the words to test it with.

#[cfg(feature = "cli")]
mod copy;
#[cfg(feature = "postgres")]
#[path = "../../../tests/support/postgres.rs"]
pub mod server;
pub mod suite;

use std::{ops::Range, sync::Arc};

use futures::executor::block_on;
use smallvec::smallvec;

use super::{
    BacklogId, Branch, Change, Definition, Due, Entry, Marks, Opened, Position, Read, Recurrence,
    Schedule, Shelf, Subscription, Ticket,
};
use crate::{
    command::Xid,
    message::{Body, BodyKind, Destination, Message, MessageId, ProducerId, Properties},
};

/// A place for one store.
pub trait Engine {
    fn open(&self) -> Opened;

    /// What the closed store holds, apart from its own bookkeeping.
    fn leftovers(&self) -> Vec<String>;
}

pub const ONE: BacklogId = BacklogId(1);
pub const TWO: BacklogId = BacklogId(2);

pub fn message(sequence: i64, bytes: usize) -> Arc<Message> {
    let producer = ProducerId { connection: "ID:c".into(), session: 1, number: 2 };
    let content = Some(vec![sequence as u8; bytes].into());
    Arc::new(Message {
        body: Body::OpenWire { kind: BodyKind::Bytes, compressed: false, content },
        ..Message::new(MessageId { producer, sequence, text: None }, Destination::queue("q"))
    })
}

pub fn create(id: BacklogId) -> Change {
    Change::Create(id, Box::new(Definition::Queue(Destination::queue(format!("q{}", id.0)))))
}

pub fn read(
    opened: &Opened,
    backlog: BacklogId,
    span: Range<Position>,
    max_bytes: usize,
) -> (Vec<Entry>, Position) {
    let found = block_on(opened.store.read(Read {
        backlog,
        spans: vec![span],
        max_bytes,
        expired_by: None,
    }));
    (found.entries, found.end)
}

pub fn all(opened: &Opened, backlog: BacklogId) -> Vec<Entry> {
    let (mut entries, mut from) = (Vec::new(), Position::START);
    while from < Position::END {
        let (page, end) = read(opened, backlog, from..Position::END, 50_000);
        entries.extend(page);
        from = end;
    }
    entries
}

pub fn close(opened: Opened) {
    block_on(opened.store.close());
}

/// Waits until it is confirmed.
pub fn commit(opened: &mut Opened, changes: Vec<Change>) {
    let number = opened.store.commit(changes);
    while block_on(opened.progress.recv()).unwrap().unwrap() < number {}
}

pub fn append(id: BacklogId, number: u64, bytes: usize) -> Change {
    Change::Append(message(number as i64, bytes), smallvec![(id, Position::new(5, number))])
}

/// One record of each kind.
pub fn one_of_each() -> Vec<Change> {
    let full = Arc::new(Message {
        original_destination: Some(Destination::topic("t")),
        reply_to: Some(Destination::queue("r")),
        correlation_id: Some("c".into()),
        jms_type: Some("t".into()),
        group: Some("g".into()),
        group_sequence: -1,
        user: Some("u".into()),
        timestamp: 1,
        expiration: 2,
        delivery_time: 3,
        arrival: 4,
        properties: Properties::new(&[("p".into(), 5.into())]),
        ..Message::clone(&message(1, 3))
    });
    let (first, second) = (Position::new(5, 0), Position::new(5, 1));
    let subscription = Subscription {
        client_id: Some("c".into()),
        name: "n".into(),
        topic: Destination::topic("t"),
        selector: Some("p = 5".into()),
        no_local: true,
        shared: false,
        owner: Some("o".into()),
    };
    let xid = Xid { format: 1, global: "g".into(), branch: "b".into() };
    let ticket = Ticket { position: first, shelf: Shelf::Kept, size: 800, attempts: 1 };
    let branch = Branch {
        sends: vec![message(3, 1)],
        acks: vec![(ONE, ticket)],
        resends: true,
        owner: Some("o".into()),
    };
    let recurrence = Recurrence {
        cron: Some("* * * * *".into()),
        delay_millis: 1,
        period_millis: 2,
        repeats: Some(3),
        fired: 4,
    };
    let schedule = Schedule { message: message(4, 1), recurrence: Some(recurrence) };
    vec![
        create(ONE),
        Change::Create(TWO, Box::new(Definition::Subscription(subscription))),
        Change::Append(full.clone(), smallvec![(ONE, first), (TWO, first)]),
        Change::Append(message(2, 1), smallvec![(ONE, second)]),
        Change::Mark(ONE, Shelf::Kept, second, Marks { attempts: 2, flagged: true, not_before: 9 }),
        Change::Horizon(ONE, Box::new([0, 0, 0, 0, 0, 1, 0, 0, 0, 0])),
        Change::Branch(Box::new(xid), Some(Box::new(branch))),
        Change::Producer(Box::new(full.id.producer.clone()), vec![1..3, 5..6]),
        Change::Schedule(Due { time: 7, id: 8 }, Some(Box::new(schedule))),
    ]
}
