//! Says how a broker is to run, and checks that it can.

use std::{fmt, num::NonZeroU8, path::PathBuf, sync::Arc};

use super::{Broker, StartError, address::Address, runtime, storage::Storage};
use crate::{
    broker::{Settings, check_declared, check_declared_subscription, check_name},
    command::Link,
    config::{Clock, DurableSubscription, Limits, Origins, Policy, Reloadable, Role, Tls, User},
    message::Destination,
    server::tls::Certificates,
};

/// Offsets and sizes in the store have 32 bits, and OpenWire's frames 31.
const LARGEST_MESSAGE_BYTES: usize = 1 << 30;
const LARGEST_TRANSACTION_BYTES: usize = 2 << 30;

/// Made by [`Broker::builder`]. It needs a store, such as [`data`](Self::data).
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let broker = postino::Broker::builder().data(folder.path()).listen("127.0.0.1:0").start().await?;
/// println!("Java clients can connect to tcp://{}", broker.addresses()[0]);
/// broker.stop().await;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BrokerBuilder {
    pub(super) storage: Option<Storage>,
    pub(super) listen: Vec<String>,
    #[cfg(feature = "admin")]
    pub(super) admin: Option<String>,
    #[cfg(feature = "admin")]
    pub(super) admin_hosts: Vec<String>,
    pub(super) settings: Settings,
    pub(super) reloadable: Reloadable,
    pub(super) tls: Option<Tls>,
    pub(super) threads: Option<NonZeroU8>,
    websocket_origins: Option<Vec<String>>,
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
        Self { storage: Some(Storage::At(folder.into())), ..self }
    }

    /// Keeps messages in a new folder that is deleted when the broker stops.
    pub fn temporary(self) -> Self {
        Self { storage: Some(Storage::Temporary), ..self }
    }

    /// Keeps messages in the database at `postgres://user:password@host/database`. While another
    /// broker serves from there, or the database is away, [`start`](Self::start) waits.
    #[cfg(feature = "postgres")]
    pub fn postgres(self, url: impl Into<String>) -> Self {
        Self { storage: Some(Storage::Postgres(url.into().into())), ..self }
    }

    /// Accepts clients of every protocol at `host:port`, or over TLS at `ssl://host:port`.
    /// Port 0 takes a free one. Without users, the host must be a loopback address.
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen.push(address.to_string());
        self
    }

    /// Serves the console, the HTTP API and metrics at `host:port`, or at `https://host:port`.
    #[cfg(feature = "admin")]
    pub fn admin(self, address: impl ToString) -> Self {
        Self { admin: Some(address.to_string()), ..self }
    }

    /// Lets the admin port answer to this host name too, beside `localhost` and its addresses.
    #[cfg(feature = "admin")]
    pub fn admin_host(mut self, name: impl ToString) -> Self {
        self.admin_hosts.push(name.to_string());
        self
    }

    /// Sets the sizes and counts past which it refuses, spills to disk or disconnects.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets the policy of the queues, or the topics' subscriptions, that the pattern covers.
    /// Where patterns overlap, the one that spells out most of the name wins.
    pub fn policy(mut self, pattern: Destination, policy: Policy) -> Self {
        self.reloadable.policies.add(&pattern, policy);
        self
    }

    /// With a user, clients must log in, and are denied what their roles are not granted.
    /// [`Broker::connect`] needs no user, and may do everything.
    pub fn user(mut self, name: impl AsRef<str>, user: User) -> Self {
        self.reloadable.access.users.insert(name.as_ref().into(), user);
        self
    }

    /// Defines a role. `admin` is built in, and is granted everything.
    pub fn role(mut self, name: impl Into<String>, role: Role) -> Self {
        self.reloadable.access.roles.insert(name.into(), role);
        self
    }

    /// Lets clients in that do not log in, and gives them this role.
    pub fn anonymous(mut self, role: impl Into<String>) -> Self {
        self.reloadable.access.anonymous.push(role.into());
        self
    }

    /// Names the certificate of its `ssl://` and `https://` addresses.
    pub fn tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Lets only these web pages connect, in place of those that are served from loopback.
    /// Each is written like `https://shop.example.com`, and `*` is any.
    pub fn websocket_origins(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { websocket_origins: Some(origins.into_iter().map(Into::into).collect()), ..self }
    }

    pub(super) fn origins(&self) -> Result<Origins, StartError> {
        let listed = self.websocket_origins.as_ref().map(Origins::only).transpose();
        listed.map(Option::unwrap_or_default).map_err(StartError::BadSetting)
    }

    /// Makes this queue or topic unless it exists.
    pub fn declare(mut self, destination: Destination) -> Self {
        self.reloadable.destinations.push(destination);
        self
    }

    /// Makes this subscription unless one of its name and client id exists.
    pub fn declare_subscription(mut self, subscription: DurableSubscription) -> Self {
        self.reloadable.subscriptions.push(subscription);
        self
    }

    /// Whether a queue or topic comes into being on first use, as it does by default.
    pub fn auto_create(mut self, is_on: bool) -> Self {
        self.reloadable.auto_create = is_on;
        self
    }

    /// How many threads serve sockets and destinations, in place of one for every two cores.
    pub fn threads(self, threads: NonZeroU8) -> Self {
        Self { threads: Some(threads), ..self }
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
        runtime::start(self).await
    }

    /// Finds every mistake that can be found without a port or the store, and reads the
    /// certificates.
    pub(crate) fn check(&self) -> Result<Option<Certificates>, StartError> {
        self.check_settings().map_err(StartError::BadSetting)?;
        self.origins()?;
        let addresses = self.listen.iter();
        #[cfg(feature = "admin")]
        let addresses = addresses.chain(&self.admin);
        for text in addresses {
            Address::parse(text)?.check(&self.reloadable.access, self.tls.is_some())?;
        }
        self.tls.as_ref().map(Certificates::read).transpose().map_err(StartError::BadSetting)
    }

    fn check_settings(&self) -> Result<(), String> {
        let Reloadable { access, policies, destinations, subscriptions, .. } = &self.reloadable;
        check_limits(&self.settings.limits)?;
        if let Some(Storage::At(folder)) = &self.storage {
            crate::store::check_folder(folder).map_err(|error| error.to_string())?;
        }
        #[cfg(feature = "postgres")]
        if let Some(Storage::Postgres(url)) = &self.storage {
            url.check().map_err(|problem| crate::store::StoreError::BadUrl(problem).to_string())?;
            crate::store::postgres::check_limits(&self.settings.limits)?;
        }
        access.check()?;
        destinations.iter().try_for_each(check_declared)?;
        subscriptions.iter().try_for_each(check_declared_subscription)?;
        policies.iter().try_for_each(|(pattern, policy)| {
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
