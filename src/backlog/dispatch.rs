//! Who gets which message.

use smallvec::SmallVec;

use super::{Backlog, Handout, Pull, Reason, stock::Held};
use crate::{
    message::Timestamp,
    store::{Marks, Position, Shelf},
};

/// What a consumer would get next.
enum Next {
    Cached(Position),
    /// The gap that starts here must be read first.
    OnDisk(Position),
    /// A message that is beyond the stored horizon.
    Later,
    Nothing,
}

impl Backlog {
    /// Serves consumers by priority, and in turn within one. Returns where one needs a read.
    pub(super) fn dispatch(&mut self, now: Timestamp) -> Option<Position> {
        let takers = self.consumers.iter().enumerate().filter(|(_, it)| !it.terms.browse);
        let exclusive = self.exclusive();
        let ready = takers.filter(|(_, consumer)| consumer.has_room());
        let mut ready: SmallVec<[_; 8]> = ready.map(|(place, it)| (it.key, place)).collect();
        let mut wanted = SmallVec::<[Position; 2]>::new();
        for tier in ready.chunk_by_mut(|one, other| one.0.priority == other.0.priority) {
            tier.rotate_left(tier.partition_point(|(key, _)| key.number <= self.last_served));
            let mut tier: SmallVec<[usize; 8]> = tier.iter().map(|&(_, place)| place).collect();
            while !tier.is_empty() {
                tier.retain(|&mut place| {
                    let excluded = exclusive.is_some_and(|only| only != place);
                    match if excluded { Next::Nothing } else { self.next_for(place, now) } {
                        Next::Cached(position) => {
                            self.hand_out(place, position);
                            return self.consumers[place].has_room();
                        }
                        Next::OnDisk(position) => wanted.push(position),
                        Next::Later => {}
                        Next::Nothing => self.report_drained(place),
                    }
                    false
                });
            }
        }
        // Taking turns, so that one consumer's long search does not starve the others.
        wanted.get(self.paging.window_reads % wanted.len().max(1)).copied()
    }

    fn next_for(&mut self, place: usize, now: Timestamp) -> Next {
        let mut from = Position::START;
        loop {
            let consumer = &mut self.consumers[place];
            let cached = self.stock.cache().range(from..).next();
            let gap = self.stock.gaps().from(from).next().map(|gap| gap.start);
            let Some(position) = cached.map(|(&position, _)| position).into_iter().chain(gap).min()
            else {
                return Next::Nothing;
            };
            if let Some(end) = consumer.passed.end_of(position) {
                from = end;
                // Or it would come back to holes whose messages have gone, whenever gaps join.
                consumer.passed.insert(Position::new(position.lane(), 0)..from);
                continue;
            }
            let Some((_, entry)) = cached.filter(|(cached, _)| **cached == position) else {
                return Next::OnDisk(position);
            };
            if entry.message.is_expired(now) {
                self.discard_waiting(position, Reason::Expired);
                continue;
            }
            let flagged = entry.marks.flagged || self.horizon.is_suspect(position);
            let group = entry.message.group.as_ref();
            if entry.marks.not_before > now {
                self.delayed.insert((entry.marks.not_before, position));
            } else if consumer.wants(entry, Marks { flagged, ..entry.marks }.redeliveries())
                && group.is_none_or(|name| self.groups.admits(name, consumer.key, position))
            {
                let admitted = entry.shelf != Shelf::Kept || self.horizon.admits(position, now);
                return if admitted { Next::Cached(position) } else { Next::Later };
            }
            from = position.next();
            // Whatever comes back into this span is offered again.
            consumer.passed.insert(Position::new(position.lane(), 0)..from);
        }
    }

    fn hand_out(&mut self, place: usize, position: Position) {
        let mut entry = self.stock.take(position).expect("it was just found in the cache");
        entry.marks.flagged |= self.horizon.is_suspect(position);
        let consumer = &mut self.consumers[place];
        let (message, ticket) = (entry.message.clone(), entry.ticket());
        let mut held =
            Held { consumer: Some((consumer.key, consumer.handed_out)), ..Held::of(entry) };
        let mut first_of_group = false;
        if let Some(name) = &message.group {
            let (name, first) = self.groups.handed(name, consumer.key, message.group_sequence < 0);
            (held.group, first_of_group) = (Some(name), first);
        }
        if held.shelf != Shelf::Memory && self.stock.held_bytes() > self.room {
            held.message = None;
        }
        let redeliveries = held.marks.redeliveries();
        consumer.hand(Handout { ticket, message, redeliveries, first_of_group });
        self.stock.hold(position, held);
        self.last_served = consumer.key.number;
    }

    fn report_drained(&mut self, place: usize) {
        let consumer = &mut self.consumers[place];
        if let Some(Pull::Drain(number)) = consumer.pull {
            consumer.pull = None;
            self.effects.drained.push((consumer.key, number));
        }
    }
}
