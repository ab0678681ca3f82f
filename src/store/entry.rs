//! A message's place in a backlog.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::message::{HIGHEST_PRIORITY, Message, Timestamp};

/// A queue or a subscription. An id is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BacklogId(pub u64);

impl BacklogId {
    const SUBSCRIPTION: &str = "subscription://";

    /// How operators name the subscription that this is.
    pub fn as_subscription(self) -> String {
        format!("{}{}", Self::SUBSCRIPTION, self.0)
    }

    #[cfg(feature = "admin")]
    pub fn of_subscription(name: &str) -> Option<Self> {
        name.strip_prefix(Self::SUBSCRIPTION)?.parse().ok().map(Self)
    }
}

/// A backlog has a lane for each priority. Lane 0 is the most urgent.
pub const LANES: usize = HIGHEST_PRIORITY as usize + 1;

/// A lane, and a number in it. Positions sort in the order of delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub u64);

impl Position {
    const LANE_SHIFT: u32 = 60;
    pub const START: Self = Self(0);
    pub const END: Self = Self((LANES as u64) << Self::LANE_SHIFT);

    pub fn new(lane: usize, number: u64) -> Self {
        Self((lane as u64) << Self::LANE_SHIFT | number)
    }

    pub fn lane_of(message: &Message) -> usize {
        HIGHEST_PRIORITY.saturating_sub(message.priority).into()
    }

    pub fn lane(self) -> usize {
        (self.0 >> Self::LANE_SHIFT) as usize
    }

    pub fn number(self) -> u64 {
        self.0 & ((1 << Self::LANE_SHIFT) - 1)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn alone(self) -> Range<Self> {
        self..self.next()
    }
}

/// Where a message is, besides any copy in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Shelf {
    /// On disk, for good.
    Kept,
    /// On disk for want of memory, until the broker stops.
    Spilled,
    Memory,
}

/// What has befallen a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks {
    /// Deliveries that are known to have failed.
    pub attempts: u32,
    /// It may have been delivered.
    pub flagged: bool,
    pub not_before: Timestamp,
}

impl Marks {
    pub fn redeliveries(self) -> u32 {
        self.attempts.max(self.flagged.into())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub position: Position,
    pub shelf: Shelf,
    pub size: u32,
    pub marks: Marks,
    pub message: Arc<Message>,
}

impl Entry {
    pub fn ticket(&self) -> Ticket {
        let Self { position, shelf, size, .. } = *self;
        Ticket { position, shelf, size, attempts: self.marks.attempts }
    }
}

/// Stands for a message that is out of its backlog's hands. Only its holder may log the removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub position: Position,
    pub shelf: Shelf,
    pub size: u32,
    pub attempts: u32,
}
