//! Settings, with the defaults that a broker runs on.

mod clock;
mod policies;
mod policy;

pub use clock::Clock;
pub use policies::Policies;
pub use policy::{Policy, Redelivery, WhenFull};

const MIB: usize = 1 << 20;

/// Sizes past which the broker refuses, spills to disk or disconnects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// One message, as it is sent.
    pub message_bytes: usize,
    /// All the messages of one transaction.
    pub transaction_bytes: usize,
    /// Messages kept in memory, across all queues and subscriptions. The rest wait on disk.
    pub memory_bytes: usize,
    /// How far a subscriber that is not durable may fall behind before it is disconnected.
    pub slow_subscriber_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 100 * MIB,
            transaction_bytes: 512 * MIB,
            memory_bytes: 128 * MIB,
            slow_subscriber_bytes: 4 << 30,
        }
    }
}
