//! A connection to a broker, embedded or remote.

use std::{sync::Arc, time::Duration};

use super::{
    AckMode, Result, Session, XaSession,
    driver::{Driver, log_in},
    socket::Remote,
    state::{Mode, Shared, State},
    tls::Trust,
};
use crate::{
    command::{Link, Login, Password},
    config::Clock,
    message::Text,
    protocol::native::{LONGEST_SILENCE, SHORTEST_SILENCE},
};

/// Connects to the broker at `tcp://host:port` or `ssl://host:port`, or at any of several such
/// addresses with commas between them. If the connection breaks later, it reconnects by itself.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> postino::Result<()> {
/// # let broker = postino::testkit::TestBroker::start().await;
/// # let url = broker.url();
/// let connection = postino::connect(url).await?; // Such as "tcp://localhost:61616".
/// let session = connection.session(postino::AckMode::Client).await?;
/// session.queue("orders").send("two espressos").await?;
/// connection.close().await
/// # }
/// ```
pub async fn connect(url: impl AsRef<str>) -> Result<Connection> {
    ConnectOptions::new().connect(url).await
}

/// The optional parts of connecting.
#[derive(Clone, Debug)]
#[must_use]
pub struct ConnectOptions {
    client_id: Option<Text>,
    user: Option<(Text, Password)>,
    trust: Trust,
    reconnect_for: Duration,
    silence: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self {
            client_id: None,
            user: None,
            trust: Trust::default(),
            reconnect_for: Duration::MAX,
            silence: Duration::from_secs(30),
        }
    }
}

impl ConnectOptions {
    /// No user and no client id; it reconnects for as long as it takes.
    pub fn new() -> Self {
        Self::default()
    }

    /// The name under which durable subscriptions are kept. One connection at a time can have it.
    pub fn client_id(self, id: impl AsRef<str>) -> Self {
        Self { client_id: Some(id.as_ref().into()), ..self }
    }

    /// Logs in as this user.
    pub fn user(self, name: impl AsRef<str>, password: impl AsRef<str>) -> Self {
        Self { user: Some((name.as_ref().into(), Text::from(password.as_ref()).into())), ..self }
    }

    /// At `ssl://` addresses, trusts the authorities in this PEM text instead of the system's.
    pub fn trust(mut self, authorities: impl Into<Vec<u8>>) -> Self {
        self.trust.authorities = Some(authorities.into());
        self
    }

    /// At `ssl://` addresses, shows this certificate. Both are PEM text. Without a
    /// [`user`](Self::user), the client logs in as the one that the certificate names.
    pub fn certificate(mut self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.trust.certificate_and_key = Some((chain.into(), key.into()));
        self
    }

    /// How long to keep trying after a break, while calls wait. By default there is no limit;
    /// zero turns reconnecting off.
    pub fn reconnect_for(self, time: Duration) -> Self {
        Self { reconnect_for: time, ..self }
    }

    /// How long a silence, heartbeats included, counts as a break: 30 seconds by default, and
    /// from 100 milliseconds to 10 minutes.
    pub fn silence_limit(self, time: Duration) -> Self {
        Self { silence: time.clamp(SHORTEST_SILENCE, LONGEST_SILENCE), ..self }
    }

    /// As [`connect`]. Each address is tried once.
    pub async fn connect(&self, url: impl AsRef<str>) -> Result<Connection> {
        self.connect_by(url.as_ref(), Clock::default()).await
    }

    pub(crate) async fn connect_by(&self, url: &str, clock: Clock) -> Result<Connection> {
        let mut remote = Remote::new(url, &self.trust, self.silence, self.reconnect_for)?;
        let login = self.login(!self.reconnect_for.is_zero());
        let link = remote.connect(&login).await?;
        let remote = login.resends.then_some(remote);
        Ok(Connection::start(login, link, remote, clock))
    }

    /// Connects over a link to a broker in this process, and tells the time by its clock.
    pub(crate) async fn connect_over(&self, link: Link, clock: Clock) -> Result<Connection> {
        let login = self.login(false);
        let link = log_in(link, login.clone()).await?;
        Ok(Connection::start(login, link, None, clock))
    }

    fn login(&self, resends: bool) -> Login {
        let name = Login::new_name();
        let (user, password) = self.user.clone().unzip();
        let client_id = self.client_id.clone();
        Login { name, client_id, user, password, resends, ..Login::default() }
    }
}

/// A connection to a broker. Clones are cheap and share it.
///
/// It closes when the last clone is dropped, with all sessions, endpoints and consumers made from
/// it. It lives on the tokio or actix runtime that it was made on, and can be used from any other.
#[derive(Clone, Debug)]
pub struct Connection(Arc<Open>);

#[derive(Debug)]
struct Open {
    shared: Shared,
    clock: Clock,
}

impl Connection {
    fn start(login: Login, link: Link, remote: Option<Remote>, clock: Clock) -> Self {
        let shared = Shared::new(login, clock.clone());
        Driver::spawn(shared.clone(), link, remote);
        Self(Arc::new(Open { shared, clock }))
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.0.shared
    }

    pub(super) fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Opens a session, whose deliveries count as consumed as `mode` says.
    pub async fn session(&self, mode: AckMode) -> Result<Session> {
        Session::open(self, Mode::Plain(mode))
    }

    /// A session whose work belongs to branches of distributed transactions.
    pub async fn xa_session(&self) -> Result<XaSession> {
        Session::open(self, Mode::Xa).map(XaSession)
    }

    /// Rolls back open transactions, returns what consumers hold, and waits until the broker has
    /// stored every send and acknowledgement. Call it before the program exits.
    ///
    /// Reports a failed send whose receipt was dropped, unless a flush has.
    pub async fn close(&self) -> Result<()> {
        self.shared().call(State::disconnect).await?;
        self.shared().with(|state| state.failed_send.take()).map_or(Ok(()), Err)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        drop(self.shared.with(State::disconnect).map(|ticket| self.shared.reply(ticket)));
    }
}
