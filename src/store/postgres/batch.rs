//! Turns changes into the arguments of `postino.write`: an array for each column.
//!
//! That function takes one kind of change after another, in the order of a message's life. Of the
//! changes that set one record, the last counts.

use std::{collections::BTreeMap, iter::once};

use tokio_postgres::types::ToSql;

use super::columns::{by_lane, join, signed, split, text};
use crate::{
    message::Message,
    store::{
        BacklogId, Change, Definition, Position, Shelf,
        encoding::{encode, encode_into},
    },
};

/// A shared body is numbered after its write, which has fewer messages than these bits can count.
const BODY_BITS: u32 = 20;

/// What a row is taken to weigh, besides any message in it.
const ROW_BYTES: usize = 64;

type Record = Vec<u8>;

/// The epoch in which it was spilled or else 0, its backlog, and its position.
type Key = (i64, i64, Position);

#[derive(Default)]
pub struct Batch {
    link: i64,
    number: i64,
    untidy: bool,
    identity: (Option<String>, Option<i64>),
    created: (Vec<i64>, Vec<&'static str>, Vec<String>, Vec<Record>),
    bodies: (Vec<i64>, Vec<i64>, Vec<Record>),
    added_keys: Keys,
    added: Added,
    marked_keys: Keys,
    marks: Vec<Record>,
    /// The first of each run of removals, and the number of its last.
    cut_keys: Keys,
    cut_lasts: Vec<i64>,
    horizons: (Vec<i64>, Vec<Record>),
    pauses: (Vec<i64>, Vec<bool>),
    branches: (Vec<Record>, Vec<String>, Vec<Option<Record>>),
    schedules: (Vec<i64>, Vec<i64>, Vec<String>, Vec<Option<Record>>),
    producers: (Vec<Record>, Vec<Option<Record>>),
    deleted: Vec<i64>,
}

#[derive(Default)]
struct Keys {
    spills: Vec<i64>,
    backlogs: Vec<i64>,
    lanes: Vec<i16>,
    numbers: Vec<i64>,
}

impl Keys {
    fn push(&mut self, (spill, backlog, position): Key) {
        let (lane, number) = split(position);
        self.spills.push(spill);
        self.backlogs.push(backlog);
        self.lanes.push(lane);
        self.numbers.push(number);
    }
}

#[derive(Default)]
struct Added {
    sizes: Vec<i32>,
    expirations: Vec<Option<i64>>,
    bodies: Vec<Option<i64>>,
    records: Vec<Option<Record>>,
}

/// About how many bytes a change adds to a batch.
pub fn weight(change: &Change) -> usize {
    ROW_BYTES
        + match change {
            Change::Append(message, places) => message.size() + places.len() * ROW_BYTES,
            Change::Schedule(_, Some(schedule)) => schedule.message.size(),
            Change::Branch(_, Some(branch)) => branch.sends.iter().map(|it| it.size()).sum(),
            _ => change.message_bytes(),
        }
}

impl Batch {
    pub fn new(changes: &[Change], epoch: i64, link: i64, number: i64, untidy: bool) -> Self {
        let mut batch = Self { link, number, untidy, ..Self::default() };
        let key = |shelf, backlog: BacklogId, position| {
            (if shelf == Shelf::Kept { 0 } else { epoch }, signed(backlog.0), position)
        };
        let (mut removed, mut branches) = (Vec::new(), BTreeMap::new());
        let (mut schedules, mut producers) = (BTreeMap::new(), BTreeMap::new());
        for change in changes {
            match *change {
                Change::Create(id, ref definition) => batch.create(id, definition),
                Change::Delete(id) => batch.deleted.push(signed(id.0)),
                Change::Append(ref message, ref places) => {
                    batch.add(message, places.iter().map(|&(id, at)| key(Shelf::Kept, id, at)));
                }
                Change::Spill(id, ref entry) => {
                    batch.add(&entry.message, once(key(Shelf::Spilled, id, entry.position)));
                }
                Change::Mark(id, shelf, position, marks) => {
                    batch.marked_keys.push(key(shelf, id, position));
                    batch.marks.push(encode(&marks));
                }
                Change::Remove(id, shelf, position) => removed.push(key(shelf, id, position)),
                Change::Clear(id, ref spans) => {
                    for (lane, start, end) in spans.iter().flat_map(by_lane) {
                        for shelf in [Shelf::Kept, Shelf::Spilled] {
                            batch.cut_keys.push(key(shelf, id, join(lane, start)));
                            batch.cut_lasts.push(end - 1);
                        }
                    }
                }
                #[cfg(any(feature = "admin", test))]
                Change::Pause(id, paused) => batch.pauses.extend([(signed(id.0), paused)]),
                Change::Horizon(id, ref lanes) => {
                    batch.horizons.extend([(signed(id.0), encode(lanes))])
                }
                Change::Branch(ref xid, ref branch) => {
                    _ = branches.insert(encode(xid), (xid, branch))
                }
                Change::Producer(ref id, ref stored) => {
                    _ = producers.insert(encode(id), (id, stored))
                }
                Change::Schedule(due, ref schedule) => _ = schedules.insert(due, schedule),
                #[cfg(feature = "cli")]
                Change::Identity(ref broker_id, last_id) => {
                    batch.identity = (
                        Some(broker_id.to_string()),
                        Some(signed(last_id >> crate::store::RUN_BITS)),
                    );
                }
            }
        }
        batch.cut(removed);
        batch.branches.extend(branches.into_iter().map(|(name, (xid, branch))| {
            (name, xid.to_string(), branch.as_ref().map(|branch| encode(&(xid, branch))))
        }));
        batch.producers.extend(producers.into_iter().map(|(name, (id, stored))| {
            (name, (!stored.is_empty()).then(|| encode(&(id, stored))))
        }));
        batch.schedules.extend(schedules.into_iter().map(|(due, schedule)| {
            let to = schedule.as_ref().map(|it| text(&it.message.destination)).unwrap_or_default();
            let record = schedule.as_ref().map(|schedule| encode(&(due.time, schedule)));
            (signed(due.time), signed(due.id), to, record)
        }));
        batch
    }

    fn create(&mut self, id: BacklogId, definition: &Definition) {
        let (kind, name) = match definition {
            Definition::Queue(queue) => ("queue", text(queue.name())),
            Definition::Subscription(it) => {
                let client = it.client_id.as_ref().map(|id| format!("{id}:")).unwrap_or_default();
                ("subscription", text(format_args!("{client}{}", it.name)))
            }
        };
        self.created.extend([(signed(id.0), kind, name, encode(definition))]);
    }

    fn add(&mut self, message: &Message, keys: impl ExactSizeIterator<Item = Key>) {
        let size = message.size();
        let mut record = Vec::with_capacity(size);
        encode_into(&mut record, message);
        let (mut own, mut body) = (None, None);
        if keys.len() > 1 {
            let id = *body.insert(self.number << BODY_BITS | self.bodies.0.len() as i64);
            self.bodies.extend([(id, keys.len() as i64, record)]);
        } else {
            own = Some(record);
        }
        for key in keys {
            self.added_keys.push(key);
            self.added.sizes.push(size as i32);
            self.added.expirations.push(message.expiry().map(signed));
            self.added.bodies.push(body);
            self.added.records.push(own.take());
        }
    }

    fn cut(&mut self, mut removed: Vec<Key>) {
        removed.sort_unstable();
        removed.dedup();
        for run in removed.chunk_by(|one, next| (one.0, one.1, one.2.next()) == *next) {
            self.cut_keys.push(run[0]);
            self.cut_lasts.push(split(run[run.len() - 1].2).1);
        }
    }

    /// In the order and the lines of the function's own.
    #[rustfmt::skip]
    pub fn arguments(&self) -> Vec<&(dyn ToSql + Sync)> {
        let Self { identity, created, bodies, added, horizons, branches, schedules, .. } = self;
        let (add, mark, cut) = (&self.added_keys, &self.marked_keys, &self.cut_keys);
        vec![
            &self.link, &self.number, &self.untidy, &identity.0, &identity.1,
            &created.0, &created.1, &created.2, &created.3,
            &bodies.0, &bodies.1, &bodies.2,
            &add.spills, &add.backlogs, &add.lanes, &add.numbers,
                &added.sizes, &added.expirations, &added.bodies, &added.records,
            &mark.spills, &mark.backlogs, &mark.lanes, &mark.numbers, &self.marks,
            &cut.spills, &cut.backlogs, &cut.lanes, &cut.numbers, &self.cut_lasts,
            &horizons.0, &horizons.1,
            &self.pauses.0, &self.pauses.1,
            &branches.0, &branches.1, &branches.2,
            &schedules.0, &schedules.1, &schedules.2, &schedules.3,
            &self.producers.0, &self.producers.1,
            &self.deleted,
        ]
    }

    pub fn statement() -> String {
        let numbers = (1..=Self::default().arguments().len()).map(|number| format!("${number}"));
        format!("select postino.write({})", numbers.collect::<Vec<_>>().join(", "))
    }
}
