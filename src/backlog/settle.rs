//! What becomes of a message that was handed out: it goes, comes back, or is discarded.

use std::time::Duration;

use super::{Backlog, Reason, Verdict, stock::Held};
use crate::{
    faults::Fault,
    message::Timestamp,
    store::{Change, Entry, Marks, Position, Shelf},
};

/// The least that a message waits after it has been rejected in the dead-letter queue itself.
const LAST_RESORT_DELAY: Duration = Duration::from_secs(1);

impl Backlog {
    pub(super) fn settle(&mut self, position: Position, verdict: &Verdict, now: Timestamp) {
        if *verdict == Verdict::Consumed {
            if let Some(shelf) = self.forget(position).filter(|&shelf| shelf != Shelf::Memory)
                && !Fault::LostAck.is_planted()
            {
                self.effects.changes.push(Change::Remove(self.id, shelf, position));
            }
            return;
        }
        let Some(held) = self.stock.held().get(&position) else { return };
        let marks = held.marks;
        let attempts = marks.attempts.saturating_add((!Fault::DroppedCount.is_planted()).into());
        let failed = Marks { attempts, flagged: true, not_before: 0 };
        match verdict {
            Verdict::Consumed | Verdict::Unseen => self.put_back(position),
            Verdict::Discarded(reason) => self.discard(position, reason.clone(), now),
            Verdict::Retrying => self.mark(position, failed),
            Verdict::MaybeSeen => {
                self.mark(position, Marks { flagged: true, ..marks });
                self.put_back(position);
            }
            Verdict::Failed(_) if attempts >= self.rules.redelivery.attempts => {
                // If the broker dies before the move is stored, the count still stands.
                self.mark(position, failed);
                let cause = format!("delivery failed {attempts} times");
                self.discard(position, Reason::Poison(cause.into()), now);
            }
            Verdict::Failed(delay) => {
                let delay = delay.unwrap_or_else(|| self.rules.redelivery.delay_after(attempts));
                self.mark(position, Marks { not_before: after(now, delay), ..failed });
                self.put_back(position);
            }
        }
    }

    /// For a message whose removal is logged, or is about to be.
    pub(super) fn forget(&mut self, position: Position) -> Option<Shelf> {
        let held = self.release(position)?;
        *if held.expired { &mut self.counted.expired } else { &mut self.counted.dequeued } += 1;
        self.note_gone(position, held.size);
        Some(held.shelf)
    }

    /// The caller counts it.
    pub(super) fn remove_cached(&mut self, position: Position) {
        let Some(Entry { shelf, size, .. }) = self.stock.take(position) else { return };
        self.effects
            .changes
            .extend((shelf != Shelf::Memory).then_some(Change::Remove(self.id, shelf, position)));
        #[cfg(any(feature = "admin", test))]
        self.chores.stir(position.alone());
        self.note_gone(position, size);
    }

    fn note_gone(&mut self, position: Position, size: u32) {
        self.bytes -= u64::from(size);
        self.bytes_gone += u64::from(size);
        self.stock.join_gaps(position);
        self.replies.forget(position);
        if self.bytes == 0 {
            self.replies = Default::default();
        }
    }

    pub(super) fn discard_waiting(&mut self, position: Position, reason: Reason) {
        let entry = self.stock.take(position).expect("the caller found it in the cache");
        self.stock.hold(position, Held::of(entry));
        self.send_away(position, reason);
    }

    fn discard(&mut self, position: Position, reason: Reason, now: Timestamp) {
        if self.rules.last_resort && reason != Reason::Expired {
            // A count past the client's own limit would get it rejected again unseen.
            let not_before = after(now, self.rules.redelivery.delay.max(LAST_RESORT_DELAY));
            self.mark(position, Marks { attempts: 0, flagged: true, not_before });
            self.put_back(position);
        } else {
            self.send_away(position, reason);
        }
    }

    fn send_away(&mut self, position: Position, reason: Reason) {
        let Some(held) = self.stock.held_mut(position) else { return };
        (held.expired, held.consumer) = (reason == Reason::Expired, None);
        match held.entry(position) {
            Some(entry) => self.effects.discards.push((entry, reason)),
            None => drop(self.doomed.insert(position, reason)),
        }
    }

    fn mark(&mut self, position: Position, marks: Marks) {
        let Some(held) = self.stock.held_mut(position) else { return };
        held.marks = marks;
        if held.shelf != Shelf::Memory {
            self.effects.changes.push(Change::Mark(self.id, held.shelf, position, marks));
        }
    }

    fn put_back(&mut self, position: Position) {
        let Some(held) = self.release(position) else { return };
        let fits = held.shelf == Shelf::Memory || self.stock.cached_bytes() <= self.room;
        match held.entry(position).filter(|_| fits) {
            Some(entry) => self.stock.add(entry),
            None => self.stock.leave_on_disk(position),
        }
        self.expiry.note(held.expiry);
        self.offer_again(position.alone());
    }

    fn release(&mut self, position: Position) -> Option<Held> {
        let held = self.stock.release(position)?;
        #[cfg(any(feature = "admin", test))]
        self.chores.stir(position.alone());
        if let Some(freed) = held.group.as_ref().and_then(|name| self.groups.landed(name)) {
            self.offer_again(freed);
        }
        Some(held)
    }
}

fn after(now: Timestamp, delay: Duration) -> Timestamp {
    match delay.as_millis().try_into() {
        Ok(0) => 0,
        millis => now.saturating_add(millis.unwrap_or(u64::MAX)),
    }
}
