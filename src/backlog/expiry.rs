//! Sweeps out expired messages that no consumer comes for.

use super::{Backlog, Reason};
use crate::{
    message::Timestamp,
    store::{Found, Position},
};

/// The least time between two sweeps.
const PAUSE_MILLIS: u64 = 1000;

/// A sweep of a deep backlog is followed by a pause this many times as long.
const PAUSE_FACTOR: u64 = 10;

#[derive(Debug)]
pub struct Expiry {
    /// No waiting message expires earlier, except for those that the sweep has yet to reach.
    first: Option<Timestamp>,
    not_before: Timestamp,
    /// When the sweep under way began, and how far it has come on disk.
    sweep: Option<(Timestamp, Position)>,
    now: Timestamp,
}

impl Expiry {
    pub fn new(first: Option<Timestamp>) -> Self {
        Self { first, not_before: 0, sweep: None, now: 0 }
    }

    pub fn note(&mut self, expiry: Option<Timestamp>) {
        self.first = self.first.into_iter().chain(expiry).min();
    }

    /// Returns whether the clock has been set back, by more than the pause.
    pub fn note_time(&mut self, now: Timestamp) -> bool {
        let is_set_back = now + PAUSE_MILLIS < std::mem::replace(&mut self.now, now);
        if is_set_back {
            self.not_before = 0;
        }
        is_set_back
    }

    pub fn next_sweep(&self) -> Option<Timestamp> {
        self.first.filter(|_| self.sweep.is_none()).map(|first| first.max(self.not_before))
    }

    pub fn cursor(&self) -> Position {
        self.sweep.map_or(Position::END, |(_, cursor)| cursor)
    }
}

impl Backlog {
    pub(super) fn expire(&mut self, now: Timestamp) {
        if self.expiry.next_sweep().is_none_or(|time| time > now) {
            return;
        }
        (self.expiry.first, self.expiry.sweep) = (None, Some((now, Position::START)));
        let mut expired = Vec::new();
        for (&position, entry) in self.stock.cache() {
            if entry.message.is_expired(now) {
                expired.push(position);
            } else {
                self.expiry.note(entry.message.expiry());
            }
        }
        expired.into_iter().for_each(|position| self.discard_waiting(position, Reason::Expired));
    }

    /// The time to sweep the disk by, while any of it is left to sweep.
    pub(super) fn sweep_time(&mut self) -> Option<Timestamp> {
        let (began, cursor) = self.expiry.sweep?;
        let now = self.expiry.now;
        if self.stock.gaps().from(cursor).next().is_some() {
            return Some(now);
        }
        self.expiry.sweep = None;
        self.expiry.not_before = now + PAUSE_MILLIS.max(now.saturating_sub(began) * PAUSE_FACTOR);
        None
    }

    pub(super) fn swept(&mut self, end: Position, found: Found) {
        self.expiry.note(found.next_expiry);
        self.expiry.sweep = self.expiry.sweep.map(|(began, _)| (began, end));
        for entry in found.entries {
            let position = entry.position;
            self.stock.leave_gaps([position.alone()], 1);
            self.stock.add(entry);
            self.discard_waiting(position, Reason::Expired);
        }
    }
}
