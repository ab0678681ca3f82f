//! How a queue, or each subscription of a topic, treats its messages.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The rules for the destinations that match a pattern.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub redelivery: Redelivery,
    /// The queue for messages that have used up their attempts.
    pub dead_letter_queue: String,
    /// The queue for expired messages. Without one they are removed and counted.
    pub expiry_queue: Option<String>,
    /// How many messages it holds before it is full.
    pub max_messages: Option<u64>,
    /// How many bytes it holds before it is full.
    pub max_bytes: Option<u64>,
    pub when_full: WhenFull,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            redelivery: Redelivery::default(),
            dead_letter_queue: "ActiveMQ.DLQ".into(),
            expiry_queue: None,
            max_messages: None,
            max_bytes: None,
            when_full: WhenFull::Wait,
        }
    }
}

impl Policy {
    /// Whether it can hold a send back, or refuse it.
    pub(crate) fn has_limit(&self) -> bool {
        self.when_full != WhenFull::DropOldest
            && (self.max_messages.is_some() || self.max_bytes.is_some())
    }

    /// Whether this is more than so many `times` the limit.
    pub(crate) fn is_exceeded(&self, messages: u64, bytes: u64, times: u64) -> bool {
        let over =
            |amount, limit: Option<u64>| limit.is_some_and(|it| amount > it.saturating_mul(times));
        self.has_limit() && (over(messages, self.max_messages) || over(bytes, self.max_bytes))
    }
}

/// What becomes of a send to a full destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WhenFull {
    /// The message is kept, and its producer waits for the receipt until there is room again.
    /// Past twice the limit every send is refused, also that of a producer that waits for it.
    Wait,
    /// The send, or the commit, is refused.
    Refuse,
    /// Only the newest messages are kept waiting. The others are dropped, and counted.
    DropOldest,
}

/// How often, and how soon, a message that a consumer failed on is delivered again.
#[derive(Clone, Debug, PartialEq)]
pub struct Redelivery {
    /// Deliveries in all, the first included, before the message is dead-lettered.
    pub attempts: u32,
    /// The wait before the first redelivery.
    pub delay: Duration,
    /// Each further wait is this many times the one before.
    pub back_off: f64,
    pub max_delay: Duration,
}

impl Default for Redelivery {
    fn default() -> Self {
        Self {
            attempts: 7,
            delay: Duration::from_secs(1),
            back_off: 1.0,
            max_delay: Duration::from_secs(3600),
        }
    }
}

impl Redelivery {
    pub(crate) fn delay_after(&self, failures: u32) -> Duration {
        if self.delay.is_zero() {
            return Duration::ZERO;
        }
        let factor = self.back_off.powf(failures.saturating_sub(1).into());
        let delay = Duration::try_from_secs_f64(self.delay.as_secs_f64() * factor);
        delay.unwrap_or(Duration::MAX).min(self.max_delay.max(self.delay))
    }
}
