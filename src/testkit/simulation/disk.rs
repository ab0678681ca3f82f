//! A store in memory that keeps the contract of a real one, and no more: a crash loses any tail
//! of the writes since the last sync.

use std::{collections::BTreeMap, ops::Range};

use fastrand::Rng;

use crate::{
    command::Xid,
    message::ProducerId,
    store::{BacklogId, Branch, Change, Entry, Found, Lanes, Marks, Position, Read, Shelf, Tally},
};

#[derive(Clone, Default)]
pub struct Image {
    entries: BTreeMap<(BacklogId, Position), Entry>,
    tails: BTreeMap<BacklogId, Lanes>,
    horizons: BTreeMap<BacklogId, Lanes>,
    pub branches: Vec<(Xid, Branch)>,
    pub producers: Vec<(ProducerId, Vec<Range<i64>>)>,
}

impl Image {
    pub fn entries(&self, id: BacklogId) -> impl Iterator<Item = &Entry> {
        self.entries.range((id, Position::START)..(id, Position::END)).map(|(_, entry)| entry)
    }

    pub fn tally(&self, id: BacklogId) -> Tally {
        let lanes = |of: &BTreeMap<_, Lanes>| of.get(&id).copied().unwrap_or_default();
        let (tails, horizon) = (lanes(&self.tails), lanes(&self.horizons));
        let mut tally = Tally { tails, horizon, ..Tally::default() };
        for entry in self.entries(id) {
            tally.counts[entry.position.lane()] += 1;
            tally.bytes += u64::from(entry.size);
            tally.first_expiry = tally.first_expiry.into_iter().chain(entry.message.expiry()).min();
        }
        tally
    }

    pub fn read(&self, Read { backlog, spans, max_bytes, expired_by }: &Read) -> Found {
        let mut found = Found::NOTHING;
        let within = |it: &Range<_>| self.entries.range((*backlog, it.start)..(*backlog, it.end));
        let mut bytes = 0;
        for (_, entry) in spans.iter().flat_map(within) {
            if bytes >= *max_bytes {
                return Found { end: entry.position, ..found };
            }
            if expired_by.is_none_or(|now| entry.message.is_expired(now)) {
                bytes += entry.size as usize;
                found.entries.push(entry.clone());
            } else {
                found.pass(entry.size, entry.message.expiry());
            }
        }
        found
    }

    fn apply(&mut self, change: &Change) {
        match change {
            Change::Append(message, places) => {
                for &(id, position) in places {
                    self.tails.entry(id).or_default()[position.lane()] = position.number() + 1;
                    let (size, marks) = (message.size() as u32, Marks::default());
                    let (shelf, message) = (Shelf::Kept, message.clone());
                    self.entries
                        .insert((id, position), Entry { position, shelf, size, marks, message });
                }
            }
            Change::Spill(id, entry) => {
                let spilled = Entry { shelf: Shelf::Spilled, ..entry.clone() };
                self.entries.insert((*id, entry.position), spilled);
            }
            &Change::Mark(id, shelf, position, marks) => {
                let entry = self.entries.get_mut(&(id, position)).filter(|it| it.shelf == shelf);
                entry.into_iter().for_each(|entry| entry.marks = marks);
            }
            &Change::Remove(id, shelf, position) => {
                if self.entries.get(&(id, position)).is_some_and(|entry| entry.shelf == shelf) {
                    self.entries.remove(&(id, position));
                }
            }
            Change::Horizon(id, lanes) => _ = self.horizons.insert(*id, **lanes),
            Change::Branch(xid, branch) => {
                self.branches.retain(|(other, _)| *other != **xid);
                self.branches.extend(branch.as_deref().map(|it| (Xid::clone(xid), it.clone())));
            }
            Change::Producer(producer, runs) => {
                self.producers.retain(|(other, _)| *other != **producer);
                self.producers.push((ProducerId::clone(producer), runs.clone()));
            }
            _ => unreachable!("the simulation never writes {change:?}"),
        }
    }
}

#[derive(Default)]
pub struct Disk {
    /// What a read sees.
    pub written: Image,
    synced: Image,
    unsynced: Vec<Vec<Change>>,
}

impl Disk {
    pub fn write(&mut self, changes: Vec<Change>) {
        changes.iter().for_each(|change| self.written.apply(change));
        self.unsynced.push(changes);
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).flatten().for_each(|change| self.synced.apply(&change));
    }

    /// Loses power, and then tidies up as a start does.
    pub fn crash(&mut self, rng: &mut Rng) {
        self.unsynced.truncate(rng.u32(..=self.unsynced.len() as u32) as usize);
        self.sync();
        let Image { entries, tails, horizons, .. } = &mut self.synced;
        entries.retain(|_, entry| entry.shelf == Shelf::Kept);
        for (id, horizon) in horizons {
            let tails = tails.get(id).copied().unwrap_or_default();
            *horizon = std::array::from_fn(|lane| horizon[lane].min(tails[lane]));
        }
        self.written = self.synced.clone();
    }
}
