//! Says how a broker is to run, and checks that it can.

use std::{
    fmt,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    sync::Arc,
};

use super::{Broker, StartError, runtime};
use crate::{
    broker::{Settings, check_name},
    command::Link,
    config::{Clock, Limits, Policy},
    message::Destination,
};

/// Offsets and sizes in the store have 32 bits, and OpenWire's frames 31.
const LARGEST_MESSAGE_BYTES: usize = 1 << 30;
const LARGEST_TRANSACTION_BYTES: usize = 2 << 30;

#[derive(Clone, Debug)]
pub(super) enum Folder {
    At(PathBuf),
    Temporary,
}

/// Made by [`Broker::builder`]. It needs [`data`](Self::data) or [`temporary`](Self::temporary).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BrokerBuilder {
    pub(super) folder: Option<Folder>,
    pub(super) listen: Vec<String>,
    #[cfg(feature = "admin")]
    pub(super) admin: Option<String>,
    pub(super) settings: Settings,
    pub(super) tap: Tap,
}

/// What each socket's link passes through on its way to the broker.
#[derive(Clone)]
pub(super) struct Tap(pub Arc<dyn Fn(Link) -> Link + Send + Sync>);

impl Default for Tap {
    fn default() -> Self {
        Self(Arc::new(|link| link))
    }
}

impl fmt::Debug for Tap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tap")
    }
}

impl BrokerBuilder {
    /// Keeps messages in this folder, which is made if need be.
    pub fn data(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(Folder::At(folder.into())), ..self }
    }

    /// Keeps messages in a new folder that is deleted when the broker stops.
    pub fn temporary(self) -> Self {
        Self { folder: Some(Folder::Temporary), ..self }
    }

    /// Accepts Java and remote Rust clients at `host:port`. Port 0 takes a free one.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen.push(address.to_string());
        self
    }

    /// Serves health checks and counters over HTTP at `host:port`.
    #[cfg(feature = "admin")]
    pub fn admin(self, address: impl ToString) -> Self {
        Self { admin: Some(address.to_string()), ..self }
    }

    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the policy of the queues, or the topics' subscriptions, that the pattern covers.
    /// Where patterns overlap, the one that spells out most of the name wins.
    pub fn policy(mut self, pattern: Destination, policy: Policy) -> Self {
        self.settings.policies.add(&pattern, policy);
        self
    }

    pub(crate) fn tap(self, tap: impl Fn(Link) -> Link + Send + Sync + 'static) -> Self {
        Self { tap: Tap(Arc::new(tap)), ..self }
    }

    /// Clones of a builder share it.
    pub(crate) fn clock(&self) -> &Clock {
        &self.settings.clock
    }

    /// Returns once the store is open and clients can connect.
    pub async fn start(self) -> Result<Broker, StartError> {
        self.check().map_err(StartError::BadSetting)?;
        runtime::start(self).await
    }

    fn check(&self) -> Result<(), String> {
        check_limits(&self.settings.limits)?;
        self.settings.policies.iter().try_for_each(|(pattern, policy)| {
            check_policy(policy)
                .map_err(|problem| format!("the policy for {pattern} cannot work: {problem}"))
        })
    }
}

pub fn check_limits(limits: &Limits) -> Result<(), String> {
    if !(1..=LARGEST_MESSAGE_BYTES).contains(&limits.message_bytes) {
        return Err("message_bytes must be above 0, and 1 GiB at most".into());
    }
    if !(1..=LARGEST_TRANSACTION_BYTES).contains(&limits.transaction_bytes) {
        return Err("transaction_bytes must be above 0, and 2 GiB at most".into());
    }
    if limits.slow_subscriber_bytes == 0 {
        return Err("slow_subscriber_bytes must be above 0".into());
    }
    Ok(())
}

pub fn check_policy(policy: &Policy) -> Result<(), String> {
    if policy.redelivery.attempts == 0 {
        return Err("attempts counts the first delivery too, so it must be at least 1".into());
    }
    if !(1.0..).contains(&policy.redelivery.back_off) {
        return Err("back_off multiplies each wait, so it must be at least 1".into());
    }
    if policy.max_messages == Some(0) || policy.max_bytes == Some(0) {
        return Err("a limit of 0 would refuse every message: leave it out for no limit".into());
    }
    let mut queues = policy.expiry_queue.iter().chain([&policy.dead_letter_queue]);
    queues.try_for_each(|queue| check_name(&Destination::queue(queue)).map_err(|it| it.reason))
}

/// Takes `host:port` or `tcp://host:port`.
pub fn loopback(text: &str) -> Result<SocketAddr, StartError> {
    let addresses = text.trim().trim_start_matches("tcp://").to_socket_addrs();
    // Java tries `localhost` over IPv4 first.
    let address = addresses.ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    let address = address.ok_or_else(|| StartError::BadAddress(text.into()))?;
    if address.ip().is_loopback() { Ok(address) } else { Err(StartError::NotLoopback(address)) }
}
