//! Reads messages back.

use std::{iter, ops::Range, sync::Arc};

use rocksdb::{DBPinnableSlice, ReadOptions, Snapshot};

use super::{
    database::{Database, scan},
    keys,
    page::{self, PackId, Slot},
};
use crate::{
    message::Message,
    store::{Due, DueSchedules, Entry, Found, Position, Read, Schedule, Shelf, StoreError},
};

/// A search for expired messages pauses after this many others, to let other reads through.
const PASSED_SLOTS: u64 = 100_000;

const DUE_BYTES: usize = 4 << 20;

type Located = Result<(Position, Shelf, Slot), StoreError>;

pub fn read(database: &Database, read: &Read) -> Result<Found, StoreError> {
    let snapshot = database.0.snapshot();
    let mut packs = Packs { database, snapshot: &snapshot, last: None };
    let mut found = Found::NOTHING;
    let mut bytes = 0;
    for span in &read.spans {
        let shelf = |shelf| slots(database, &snapshot, read, shelf, span);
        for located in merged(shelf(Shelf::Kept), shelf(Shelf::Spilled)) {
            let (position, shelf, slot) = located?;
            if bytes >= read.max_bytes || found.passed >= PASSED_SLOTS {
                return Ok(Found { end: position, ..found });
            }
            let expiry = (slot.expiration != 0).then_some(slot.expiration);
            if read.expired_by.is_some_and(|now| expiry.is_none_or(|expiry| expiry > now)) {
                found.pass(slot.size, expiry);
                continue;
            }
            let (size, marks) = (slot.size, slot.marks.unwrap_or_default());
            let message = packs.message(shelf, &slot)?;
            found.entries.push(Entry { position, shelf, size, marks, message });
            bytes += size as usize;
        }
    }
    Ok(found)
}

fn slots<'a>(
    database: &Database,
    snapshot: &'a Snapshot,
    read: &Read,
    shelf: Shelf,
    span: &'a Range<Position>,
) -> impl Iterator<Item = Located> + use<'a> {
    page::pages(database, snapshot, (shelf, read.backlog), span).flat_map(move |page| match page {
        Ok((first, slots)) => slots
            .into_iter()
            .map(|slot| (Position(first.0 + u64::from(slot.step)), shelf, slot))
            .filter(|(position, ..)| span.contains(position))
            .map(Ok)
            .collect(),
        Err(error) => vec![Err(error)],
    })
}

fn merged(
    one: impl Iterator<Item = Located>,
    other: impl Iterator<Item = Located>,
) -> impl Iterator<Item = Located> {
    let (mut one, mut other) = (one.peekable(), other.peekable());
    iter::from_fn(move || match (one.peek(), other.peek()) {
        (Some(Ok((first, ..))), Some(Ok((second, ..)))) if second < first => other.next(),
        (None, _) | (_, Some(Err(_))) => other.next(),
        _ => one.next(),
    })
}

/// Neighbouring messages mostly share a pack, so the last one is kept at hand.
struct Packs<'a> {
    database: &'a Database,
    snapshot: &'a Snapshot<'a>,
    last: Option<(PackId, DBPinnableSlice<'a>)>,
}

impl Packs<'_> {
    fn message(&mut self, shelf: Shelf, slot: &Slot) -> Result<Arc<Message>, StoreError> {
        if self.last.as_ref().is_none_or(|(id, _)| *id != slot.pack) {
            let mut options = ReadOptions::default();
            options.fill_cache(false);
            let key = keys::pack(shelf, slot.pack.number());
            let pack = self.snapshot.get_pinned_cf_opt(self.database.bodies(), key, options)?;
            self.last = pack.map(|bytes| (slot.pack, bytes));
        }
        let pack = self.last.as_ref().map_or(&[][..], |(_, bytes)| bytes);
        Ok(Arc::new(page::record(pack, slot.offset as usize)?.0))
    }
}

pub fn due(database: &Database, within: Range<Due>) -> Result<DueSchedules, StoreError> {
    let snapshot = database.0.snapshot();
    let from = keys::schedule(within.start);
    let (mut schedules, mut bytes) = (Vec::new(), 0);
    for found in scan::<Schedule>(&snapshot, database.bodies(), from..keys::all(keys::SCHEDULE).end)
    {
        let (key, schedule) = found?;
        let due = Due { time: keys::number(&key, 0)?, id: keys::number(&key, 1)? };
        if due >= within.end || bytes >= DUE_BYTES {
            return Ok((schedules, Some(due)));
        }
        bytes += schedule.message.size();
        schedules.push((due, schedule));
    }
    Ok((schedules, None))
}
