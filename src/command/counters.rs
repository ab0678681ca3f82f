//! What a destination has seen since the broker started, and holds now.

use serde::{Deserialize, Serialize};

/// For a queue, `enqueued` is the sum of `dequeued`, `expired`, `waiting` and `in_flight`.
/// For a topic it counts publishes, and the others are summed over its subscriptions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
    /// Includes what a queue held when the broker started.
    pub enqueued: u64,
    /// Consumed or dead-lettered.
    pub dequeued: u64,
    pub waiting: u64,
    /// Delivered and not yet acknowledged for good.
    pub in_flight: u64,
    pub expired: u64,
    pub consumers: u64,
}
