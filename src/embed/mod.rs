//! A broker inside your program: puts the parts together, and starts and stops them.

mod address;
mod builder;
mod connect;
mod descriptors;
mod error;
mod runtime;
mod storage;
#[cfg(test)]
mod tests;

use std::{
    fmt,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
    time::Duration,
};

use tokio::sync::{oneshot, watch};

#[cfg(feature = "cli")]
pub(crate) use self::{
    address::Address,
    builder::{check_limits, check_policy},
};
pub use self::{builder::BrokerBuilder, error::StartError};
#[cfg(feature = "cli")]
pub(crate) use crate::broker::{check_declared, check_declared_subscription};
use crate::{
    broker::Core,
    command::{Counters, Link},
    config::Clock,
    message::Destination,
    server::tls::Keyring,
};

/// A running broker, on threads of its own. It installs no logger and no signal handler.
///
/// Dropping it stops it, and blocks until then; [`stop`](Self::stop) does not block.
pub struct Broker {
    core: Core,
    clock: Clock,
    folder: Option<PathBuf>,
    addresses: Vec<SocketAddr>,
    admin_address: Option<SocketAddr>,
    keyring: Option<Arc<Keyring>>,
    /// Dropped to stop it.
    running: Option<oneshot::Sender<()>>,
    /// Closes once it has stopped.
    stopped: watch::Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl Broker {
    /// Begins a broker, which [`start`](BrokerBuilder::start) runs.
    pub fn builder() -> BrokerBuilder {
        BrokerBuilder::default()
    }

    pub(crate) fn link(&self) -> Link {
        self.core.link(None, None)
    }

    /// Where its data is, unless that is in a database.
    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    /// Where it listens, in the order in which that was asked for, with the ports that it got.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Where its HTTP port is, if it has one.
    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.admin_address
    }

    /// Of every queue and topic, and of each pattern or list that is subscribed to.
    pub fn counters(&self) -> Vec<(Destination, Counters)> {
        self.core.counters()
    }

    /// Puts this builder's users, roles, policies, declarations and certificates in force, and
    /// closes the connections that they would not admit. Its folder, addresses and limits are not
    /// used. After an error nothing has changed.
    pub fn reload(&self, builder: BrokerBuilder) -> Result<(), StartError> {
        let certificates = builder.check()?;
        // A file that was caught half written must not open the broker to everyone.
        if builder.reloadable.access.is_open() && !self.core.is_open() {
            let problem = "with no users left everyone could do everything: restart to allow that";
            return Err(StartError::BadSetting(problem.into()));
        }
        self.keyring.iter().zip(certificates).for_each(|(keyring, new)| keyring.replace(new));
        self.core.reload(builder.reloadable);
        Ok(())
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

    /// Whether its failure is that it has lost its database's lease. To stand by for the broker
    /// that takes over, stop this one and start another.
    pub fn is_deposed(&self) -> bool {
        self.core.is_deposed()
    }

    /// Closes all connections, waits for the store, and frees the data folder and the ports.
    pub async fn stop(mut self) {
        self.running = None;
        let _ = self.stopped.changed().await;
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut broker = f.debug_struct("Broker");
        broker
            .field("folder", &self.folder)
            .field("addresses", &self.addresses)
            .finish_non_exhaustive()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.running = None;
        self.thread.take().map(JoinHandle::join);
    }
}
