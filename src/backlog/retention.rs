//! Drops the oldest waiting messages of a backlog that keeps only the newest.

use std::{cmp::Reverse, collections::BTreeMap};

use super::Backlog;
use crate::{
    message::Timestamp,
    store::{LANES, Position},
};

/// How much may wait.
#[derive(Clone, Copy, Debug)]
pub struct Keep {
    pub messages: u64,
    pub bytes: u64,
}

/// When the first message of each lane arrived, so that comparing lanes needs room for none.
pub type Heads = BTreeMap<Position, Timestamp>;

impl Backlog {
    /// Returns where it needs a read to go on.
    pub(super) fn drop_oldest(&mut self) -> Option<Position> {
        // Consumers that wait for the horizon get their turn first.
        let keep = self.rules.keep.filter(|_| self.horizon.is_settled())?;
        // The newest stays, however large.
        while self.stock.waiting() > keep.messages
            || (self.stock.waiting() > 1 && self.bytes - self.stock.held_size() > keep.bytes)
        {
            let (mut heads, mut unknown) = (Heads::new(), None);
            for head in (0..LANES).filter_map(|lane| self.first_waiting(lane)) {
                match self.arrival(head).or(self.heads.get(&head).copied()) {
                    Some(arrival) => _ = heads.insert(head, arrival),
                    None => unknown = Some(head),
                }
            }
            self.heads = heads;
            // Of two that came in the same millisecond, the less urgent goes.
            let oldest = self.heads.iter().min_by_key(|&(&head, &time)| (time, Reverse(head)));
            let oldest = unknown.or(oldest.map(|(&head, _)| head))?;
            if !self.stock.cache().contains_key(&oldest) {
                return Some(oldest);
            }
            self.remove_cached(oldest);
            self.counted.dropped += 1;
        }
        None
    }
}
