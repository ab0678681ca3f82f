//! A broker inside your program: puts the parts together, and starts and stops them.

mod builder;
mod connect;
mod descriptors;
mod error;
mod runtime;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, path::Path, path::PathBuf, thread::JoinHandle, time::Duration};

use tokio::sync::{oneshot, watch};

#[cfg(feature = "cli")]
pub(crate) use self::builder::{check_limits, check_policy, loopback};
pub use self::{builder::BrokerBuilder, error::StartError};
use crate::{
    broker::Core,
    command::{Counters, Link},
    config::Clock,
    message::Destination,
};

/// A running broker, on threads of its own. It installs no logger and no signal handler.
///
/// Dropping it stops it, and blocks until then; [`stop`](Self::stop) does not block.
pub struct Broker {
    core: Core,
    clock: Clock,
    folder: PathBuf,
    addresses: Vec<SocketAddr>,
    admin_address: Option<SocketAddr>,
    /// Dropped to stop it.
    running: Option<oneshot::Sender<()>>,
    /// Closes once it has stopped.
    stopped: watch::Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl Broker {
    pub fn builder() -> BrokerBuilder {
        BrokerBuilder::default()
    }

    pub(crate) fn link(&self) -> Link {
        self.core.link(None, None)
    }

    /// Where its data is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where it listens, in the order in which that was asked for, with the ports that it got.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin_address
    }

    /// Of every queue and topic, and of each pattern or list that is subscribed to.
    pub fn counters(&self) -> Vec<(Destination, Counters)> {
        self.core.counters()
    }

    /// For tests: expiry, retries and schedules act as if this time had passed.
    pub fn advance_clock(&self, by: Duration) {
        self.clock.advance(by);
        self.core.clock_changed();
    }

    /// Returns the cause if the broker stops by itself, as it does when its disk fails.
    pub async fn failure(&self) -> String {
        self.core.failure().await
    }

    /// Closes all connections, waits for the store, and frees the data folder and the ports.
    pub async fn stop(mut self) {
        self.running = None;
        let _ = self.stopped.changed().await;
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.running = None;
        self.thread.take().map(JoinHandle::join);
    }
}
