//! How much the broker takes, from all clients and from each.

const MIB: usize = 1 << 20;

/// Sizes and counts past which the broker refuses, spills to disk or disconnects.
///
/// ```
/// let mut limits = postino::Limits::default();
/// limits.memory_bytes = 512 << 20;
/// let builder = postino::Broker::builder().limits(limits);
/// ```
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
    /// The messages that topics retain.
    pub retained_bytes: usize,
    /// The compiled selectors of all subscriptions.
    pub selector_bytes: usize,
    /// The messages of all XA branches that have been ended or prepared.
    pub xa_bytes: usize,
    /// XA branches that are not finished.
    pub xa_branches: usize,
    /// Clients' sockets. There are fewer if the process may not open so many files.
    pub connections: usize,
    /// The transactions that are not stored yet, sessions, consumers and unread answers of all connections.
    pub connection_bytes: usize,
    /// The frames and messages that all connections have begun to send, and not finished.
    pub incoming_bytes: usize,
    /// Queues and topics, temporary ones too.
    pub destinations: usize,
    /// Subscriptions of all kinds.
    pub subscriptions: usize,
    /// A connection's sessions that consume or transact.
    pub sessions_per_connection: usize,
    /// A connection's consumers.
    pub consumers_per_connection: usize,
    /// Its consumers' compiled selectors, and their links to the destinations that they cover.
    pub consumer_bytes_per_connection: usize,
    /// A connection's open transactions, and its XA branches that are not finished.
    pub transactions_per_connection: usize,
    /// The messages of its open transactions together.
    pub transaction_bytes_per_connection: usize,
    /// A connection's temporary queues and topics.
    pub temporary_destinations_per_connection: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 100 * MIB,
            transaction_bytes: 512 * MIB,
            memory_bytes: 128 * MIB,
            slow_subscriber_bytes: 4 << 30,
            retained_bytes: 256 * MIB,
            selector_bytes: 1024 * MIB,
            xa_bytes: 2048 * MIB,
            xa_branches: 100_000,
            connections: 100_000,
            connection_bytes: 4096 * MIB,
            incoming_bytes: 2048 * MIB,
            destinations: 500_000,
            subscriptions: 500_000,
            sessions_per_connection: 50_000,
            consumers_per_connection: 250_000,
            consumer_bytes_per_connection: 512 * MIB,
            transactions_per_connection: 50_000,
            transaction_bytes_per_connection: 2048 * MIB,
            temporary_destinations_per_connection: 100_000,
        }
    }
}
