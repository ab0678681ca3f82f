//! How a queue, or each subscription of a topic, treats its messages.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The rules for the destinations that match a pattern.
///
/// ```
/// use std::time::Duration;
///
/// use postino::{Broker, Destination, Policy, Redelivery, WhenFull};
///
/// let retries = Redelivery::new().attempts(5).delay(Duration::from_millis(500)).back_off(2.0);
/// let policy = Policy::new().redelivery(retries).max_messages(100_000).when_full(WhenFull::Refuse);
/// let builder = Broker::builder().policy(Destination::queue("orders.>"), policy);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Policy {
    pub(crate) redelivery: Redelivery,
    pub(crate) dead_letter_queue: String,
    pub(crate) expiry_queue: Option<String>,
    pub(crate) max_messages: Option<u64>,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) when_full: WhenFull,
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
    /// The rules of a destination that no policy covers: no limit, and the default [`Redelivery`].
    pub fn new() -> Self {
        Self::default()
    }

    /// How a message that a consumer failed on is tried again.
    pub fn redelivery(self, redelivery: Redelivery) -> Self {
        Self { redelivery, ..self }
    }

    /// The queue for messages that have used up their attempts: `ActiveMQ.DLQ` by default.
    pub fn dead_letter_queue(self, name: impl Into<String>) -> Self {
        Self { dead_letter_queue: name.into(), ..self }
    }

    /// The queue for expired messages. Without one they are removed and counted.
    pub fn expiry_queue(self, name: impl Into<String>) -> Self {
        Self { expiry_queue: Some(name.into()), ..self }
    }

    /// How many messages it holds, waiting or in flight, before it is full.
    pub fn max_messages(self, messages: u64) -> Self {
        Self { max_messages: Some(messages), ..self }
    }

    /// How many bytes it holds before it is full.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// What becomes of a send once it is full: by default its producer waits.
    pub fn when_full(self, when_full: WhenFull) -> Self {
        Self { when_full, ..self }
    }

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
#[non_exhaustive]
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
#[must_use]
pub struct Redelivery {
    pub(crate) attempts: u32,
    pub(crate) delay: Duration,
    pub(crate) back_off: f64,
    pub(crate) max_delay: Duration,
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
    /// Seven attempts, a second apart.
    pub fn new() -> Self {
        Self::default()
    }

    /// Deliveries in all, the first included, before the message is dead-lettered.
    pub fn attempts(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    /// The wait before the first redelivery.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Each further wait is this many times the one before.
    pub fn back_off(self, factor: f64) -> Self {
        Self { back_off: factor, ..self }
    }

    /// The longest that the back-off makes a wait: an hour by default.
    pub fn max_delay(self, max_delay: Duration) -> Self {
        Self { max_delay, ..self }
    }

    pub(crate) fn delay_after(&self, failures: u32) -> Duration {
        if self.delay.is_zero() {
            return Duration::ZERO;
        }
        let factor = self.back_off.powf(failures.saturating_sub(1).into());
        let delay = Duration::try_from_secs_f64(self.delay.as_secs_f64() * factor);
        delay.unwrap_or(Duration::MAX).min(self.max_delay.max(self.delay))
    }
}
