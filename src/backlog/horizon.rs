//! The delivery horizon, which lets dispatch go without a sync.
//!
//! No kept message is handed out until a horizon beyond it is on disk. After a crash, all that
//! lies below the horizon may have been delivered, and comes back flagged.

use crate::{
    faults::Fault,
    message::Timestamp,
    store::{Lanes, Position},
};

const LEAST_LEAD: u64 = 256;
const MOST_LEAD: u64 = 32_768;

/// A lead that is used up sooner than this is doubled.
const BRISK_MILLIS: u64 = 1000;

#[derive(Debug)]
pub struct Horizon {
    /// What the last run left.
    suspect: Lanes,
    stored: Lanes,
    wanted: Lanes,
    storing: Option<Lanes>,
    lead: u64,
    raised_at: Timestamp,
}

impl Horizon {
    pub fn new(stored: Lanes) -> Self {
        let (suspect, wanted) = (stored, stored);
        Self { suspect, stored, wanted, storing: None, lead: LEAST_LEAD, raised_at: 0 }
    }

    pub fn is_suspect(&self, position: Position) -> bool {
        position.number() < self.suspect[position.lane()] && !Fault::UnflaggedRepeat.is_planted()
    }

    /// Whether this may be handed out now. It raises the horizon well before that is needed.
    pub fn admits(&mut self, position: Position, now: Timestamp) -> bool {
        let (lane, number) = (position.lane(), position.number());
        if number + self.lead / 2 >= self.wanted[lane] {
            let brisk = now < self.raised_at + BRISK_MILLIS;
            self.lead = if brisk { MOST_LEAD.min(self.lead * 2) } else { LEAST_LEAD };
            self.wanted[lane] = self.wanted[lane].max(number + self.lead);
            self.raised_at = now;
        }
        number < self.stored[lane]
    }

    pub fn start_storing(&mut self) -> Option<Lanes> {
        (self.storing.is_none() && self.wanted != self.stored)
            .then(|| *self.storing.insert(self.wanted))
    }

    pub fn now_stored(&mut self) {
        self.stored = self.storing.take().unwrap_or(self.stored);
    }

    pub fn is_settled(&self) -> bool {
        self.wanted == self.stored
    }

    pub fn can_lower(&self) -> bool {
        self.storing.is_none() && self.stored != self.suspect
    }

    /// For when nothing is out, and every delivery so far is recorded message by message.
    pub fn lower(&mut self) -> Lanes {
        (self.stored, self.wanted) = (self.suspect, self.suspect);
        self.suspect
    }
}
