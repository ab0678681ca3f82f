//! What a destination has seen since the broker started, and holds now.

use serde::{Deserialize, Serialize};

/// For a queue, `enqueued` is the sum of `dequeued`, `expired`, `dropped`, `waiting` and `in_flight`.
/// For a topic it counts publishes, and the others are summed over its subscriptions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "admin", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Counters {
    /// Includes what a queue held when the broker started.
    pub enqueued: u64,
    /// Consumed, dead-lettered, purged or moved.
    pub dequeued: u64,
    /// Ready for a consumer, or waiting for a retry.
    pub waiting: u64,
    /// Delivered and not yet acknowledged for good.
    pub in_flight: u64,
    /// Removed because their time to live was over.
    pub expired: u64,
    /// By a policy that keeps only the newest.
    pub dropped: u64,
    /// Open consumers, not counting browsers.
    pub consumers: u64,
    /// 1 for a paused queue; for a topic, its paused subscriptions.
    pub paused: u64,
}

impl Counters {
    /// Combines the two, counter by counter.
    pub(crate) fn zip(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            enqueued: with(self.enqueued, other.enqueued),
            dequeued: with(self.dequeued, other.dequeued),
            waiting: with(self.waiting, other.waiting),
            in_flight: with(self.in_flight, other.in_flight),
            expired: with(self.expired, other.expired),
            dropped: with(self.dropped, other.dropped),
            consumers: with(self.consumers, other.consumers),
            paused: with(self.paused, other.paused),
        }
    }
}
