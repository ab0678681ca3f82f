//! What the broker says of itself to an operator.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Counters;
use crate::message::Timestamp;

/// The body of every answer whose status is 400 or above.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// What went wrong, and what to do.
    pub error: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub version: String,
    pub broker_id: String,
    #[schema(value_type = u64)]
    pub started: Timestamp,
    /// By the broker's clock.
    #[schema(value_type = u64)]
    pub now: Timestamp,
    /// Who is asking; null if nobody has to log in.
    pub user: Option<String>,
    /// Where clients connect, as `tcp://host:port` or `ssl://host:port`.
    pub listeners: Vec<String>,
    pub queues: u64,
    pub topics: u64,
    /// The durable and the shared ones.
    pub subscriptions: u64,
    pub connections: u64,
    /// Prepared XA branches.
    pub in_doubt: u64,
    /// Summed over the destinations that the user may see.
    pub totals: Counters,
    /// Of the messages in memory.
    pub memory_bytes: u64,
    pub memory_limit_bytes: u64,
    /// Producers are refused until some of the disk is freed.
    pub disk_is_full: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DestinationRow {
    /// `queue`, `topic`, `temp-queue` or `temp-topic`. Its target is `kind://name`.
    pub kind: String,
    pub name: String,
    #[serde(flatten)]
    pub counters: Counters,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SubscriptionRow {
    /// `subscription://id`
    pub target: String,
    /// The topic, pattern or list, as `topic://name`.
    pub topic: String,
    /// Null for a plain subscription, which ends with its consumer.
    pub name: Option<String>,
    pub client_id: Option<String>,
    pub selector: Option<String>,
    pub durable: bool,
    pub shared: bool,
    /// It leaves out what its own connection publishes.
    pub no_local: bool,
    #[serde(flatten)]
    pub counters: Counters,
}

/// One queue, topic or subscription.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Details {
    pub target: String,
    /// Only for a subscription.
    pub subscription: Option<SubscriptionRow>,
    #[serde(flatten)]
    pub counters: Counters,
    /// Of its messages, waiting or in flight.
    pub bytes: u64,
    /// When its oldest message arrived.
    #[schema(value_type = Option<u64>)]
    pub oldest: Option<Timestamp>,
    /// The first thousand.
    pub consumer_list: Vec<ConsumerRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConsumerRow {
    /// The name of its connection.
    pub connection: String,
    pub client_id: Option<String>,
    pub user: Option<String>,
    pub address: Option<String>,
    pub selector: Option<String>,
    pub prefetch: u32,
    pub exclusive: bool,
    pub in_flight: u64,
    /// When it got the last message that it had room for, if it has no room now.
    #[schema(value_type = Option<u64>)]
    pub full_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ConnectionRow {
    /// The name that the client gave it.
    pub name: String,
    pub client_id: Option<String>,
    pub user: Option<String>,
    /// The client's `host:port`; null for a connection inside the broker's process.
    pub address: Option<String>,
    #[schema(value_type = u64)]
    pub since: Timestamp,
    pub consumers: u64,
}

/// A prepared XA branch.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BranchRow {
    /// `format:global:branch`, the last two in hexadecimal.
    pub xid: String,
    pub sends: u64,
    pub acks: u64,
    /// The first ten that it sends to or consumes from.
    pub destinations: Vec<String>,
}

/// One reason why messages are not moving, or that they are.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// `no-consumer`, `no-selector-matches`, `window-full`, `group-stalled`, `exclusive-stalled`,
    /// `unacknowledged`, `open-transaction`, `prepared-transaction`, `retry`, `scheduled`,
    /// `paused` or `limit`; or, where nothing is wrong, `moving`, `empty` or `not-found`.
    pub cause: String,
    /// Whole sentences.
    pub text: String,
}

/// How far a count, a purge, a move, a retry or a cancellation has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// The messages that this call has counted or acted on.
    pub count: u64,
    /// Those that a retry has left, because they have no origin that still takes them.
    pub skipped: u64,
    /// Pass it as `cursor` to go on; null at the end.
    pub next: Option<String>,
    /// Only from a count. Pass its first one as `cursor` to spare what has arrived since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
}
