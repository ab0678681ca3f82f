//! What an operator can see of a backlog. Looking changes nothing.

use std::ops::Range;

use super::{Backlog, ConsumerKey, Ranges};
use crate::{
    message::Timestamp,
    store::{Entry, Found, LANES, Position},
};

/// A message, and what stands between it and a consumer.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub entry: Entry,
    pub whereabouts: Whereabouts,
    /// The consumer that its group goes to.
    pub group_owner: Option<ConsumerKey>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Waiting,
    /// It was handed to this consumer, which may have closed since.
    With(ConsumerKey),
    /// A branch from before the start holds it, or it is on its way to another queue.
    Held,
}

#[derive(Clone, Debug)]
pub struct ConsumerState {
    pub key: ConsumerKey,
    /// It gets all the messages, and the others none.
    pub is_exclusive: bool,
    pub has_room: bool,
    /// What was sent to it has not left the broker.
    pub is_not_reading: bool,
    /// When it last got a message; 0 if never.
    pub last_served: Timestamp,
    pub in_flight: u64,
}

impl Backlog {
    /// In the order in which they are served, without browsers.
    pub fn consumer_states(&self) -> Vec<ConsumerState> {
        let mut in_flight = vec![0; self.consumers.len()];
        let holders = self.stock.held().values().filter_map(|held| held.consumer);
        holders.flat_map(|(key, _)| self.place_of(key)).for_each(|place| in_flight[place] += 1);
        let exclusive = self.exclusive();
        let takers = self.consumers.iter().enumerate().filter(|(_, it)| !it.terms.browse);
        let states = takers.map(|(place, consumer)| ConsumerState {
            key: consumer.key,
            is_exclusive: exclusive == Some(place),
            has_room: consumer.has_room(),
            is_not_reading: consumer.is_not_reading(),
            last_served: consumer.last_served,
            in_flight: in_flight[place],
        });
        states.collect()
    }

    /// The messages that are out, and where.
    pub fn in_flight(&self) -> impl Iterator<Item = (Position, Whereabouts)> {
        self.stock.held().keys().filter_map(|&at| Some((at, self.whereabouts(at)?)))
    }

    /// Covers every message that is here now, and none that comes later.
    pub fn extent(&self) -> Ranges<Position> {
        let span = |lane| {
            let end = Position::new(lane, self.tails[lane]);
            let held = self.stock.held().range(Position::new(lane, 0)..end).next();
            let first = self.first_waiting(lane).into_iter().chain(held.map(|(&at, _)| at)).min();
            Some(first?..end)
        };
        (0..LANES).filter_map(span).collect()
    }

    /// As [`extent`](Self::extent), but without what is in flight at the head of each lane.
    pub fn waiting_extent(&self) -> Ranges<Position> {
        let span = |lane| Some(self.first_waiting(lane)?..Position::new(lane, self.tails[lane]));
        (0..LANES).filter_map(span).collect()
    }

    /// What is in these spans, given what the store `found` in them, and how far that reaches.
    pub fn sight(
        &self,
        spans: &[Range<Position>],
        found: Found,
        max_bytes: usize,
    ) -> (Vec<Sighting>, Position) {
        let (entries, end) = self.with_memory(spans, found, max_bytes);
        let sight = |mut entry: Entry| {
            entry.marks.flagged |= self.horizon.is_suspect(entry.position);
            let group_owner = entry.message.group.as_ref().and_then(|it| self.groups.owner(it));
            Some(Sighting { whereabouts: self.whereabouts(entry.position)?, entry, group_owner })
        };
        (entries.into_iter().filter_map(sight).collect(), end)
    }

    /// `None` if it has gone.
    fn whereabouts(&self, position: Position) -> Option<Whereabouts> {
        match self.stock.held().get(&position) {
            Some(held) => {
                Some(held.consumer.map_or(Whereabouts::Held, |it| Whereabouts::With(it.0)))
            }
            None => self.stock.may_wait(position).then_some(Whereabouts::Waiting),
        }
    }
}
